package instances

import (
	"errors"
	"strings"
	"testing"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

func FuzzParseProviderID(f *testing.F) {
	for _, id := range []string{"gce://p/us-central1-a/n1", "gce://example.com:p/z-a/n1.c.p.internal", "gce:///z/n", "gce://p/z/n/", "gce://p/../n", "aws:///i-1"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		ref, err := parseProviderID(id)
		switch {
		case errors.Is(err, cloudprovider.InstanceNotFound):
			t.Fatalf("%q counts as a VM that is gone", id)
		case err == nil && (!strings.HasPrefix(id, ref.providerID()) || strings.ContainsAny(ref.Zone+ref.Name, "./|* ")):
			t.Fatalf("%q became %+v", id, ref)
		}
	})
}
