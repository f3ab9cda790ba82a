// Package adapted runs cloud-provider-aws, unmodified, behind Isobar's interface.
package adapted

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance/simulated"
	"github.com/isobar-k8s/isobar/cloudprovider/upstream"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
	k8scloud "k8s.io/cloud-provider"
	_ "k8s.io/cloud-provider-aws/pkg/providers/v1"
)

// harness points upstream's SDK and metadata client at the simulator, which it
// can be only through the environment.
func harness(t *testing.T) conformance.Harness {
	return simulated.Cloud{
		Driver:     aws.Cloud(),
		ProviderID: func(instance sim.Instance) string { return "aws:///" + instance.Zone + "/" + instance.ID },
		MissingID:  "i-0fffffffffffffff0",
		Refusal:    "AuthFailure",
		Factory: func(access sim.Access) cloudprovider.Factory {
			for _, variable := range access.Env {
				if variable.File != nil {
					variable.Value = filepath.Join(t.TempDir(), variable.Value)
					if err := os.WriteFile(variable.Value, variable.File, 0o600); err != nil {
						t.Fatal(err)
					}
				}
				t.Setenv(variable.Name, variable.Value)
			}
			return upstream.Import(func(config io.Reader) (k8scloud.Interface, error) {
				return k8scloud.GetCloudProvider("aws", config)
			}, upstream.ImportOptions{})
		},
	}.Harness(t)
}

// deviations are the checks that cloud-provider-aws fails, with what each says.
var deviations = map[string]string{
	"LoadBalancers/NoWriteWhenConverged": "writes to the cloud",
	"LoadBalancers/DeleteHalfMade":       "left in the cloud: security group",
	"LoadBalancers/Listing":              "skipped",
}

func TestConformance(t *testing.T) {
	for _, check := range conformance.Checks() {
		t.Run(check.Name, func(t *testing.T) {
			err := check.Run(t.Context(), harness(t))
			if says, deviates := deviations[check.Name]; deviates != (err != nil) || (deviates && !strings.Contains(err.Error(), says)) {
				t.Errorf("got %v, and the known deviation is %q", err, says)
			}
		})
	}
}
