package api

import (
	"strings"
	"testing"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

func TestARefusalThatNoRoleCuresHasItsOwnRemedy(t *testing.T) {
	t.Parallel()
	for remedy, failure := range map[string]*Error{
		"compute-rw":             {403, "insufficientPermissions", "Request had insufficient authentication scopes."},
		"compute.googleapis.com": {403, "accessNotConfigured", "Compute Engine API has not been used in project 1 before or it is disabled."},
		"organization policy":    {412, "conditionNotMet", "Constraint constraints/compute.restrictLoadBalancerCreationForTypes violated for projects/shop."},
		"deploy/iam/gce.yaml":    {403, "forbidden", "Required 'compute.zones.list' permission for 'projects/shop'"},
	} {
		if got := cloudprovider.Remedy(advise(failure)); !strings.Contains(got, remedy) {
			t.Errorf("%v: the remedy %q does not name %s", failure, got, remedy)
		}
	}
}
