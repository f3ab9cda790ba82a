package upstream_test

import (
	"errors"
	"io"
	"net/netip"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	k8scloud "k8s.io/cloud-provider"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance"
	"github.com/isobar-k8s/isobar/cloudprovider/upstream"
)

// Upstream's test provider answers for any Node at all, refuses to repeat a
// change of routes, and has no lock on its load balancers. So it cannot pass
// these. The peer tests run the suite on a production provider.
var beyondUpstreamsFake = []string{
	"Instances/Foreign", "Instances/BadMembers", "LoadBalancers/Concurrency", "Routes/Create", "Routes/Delete",
}

func init() {
	k8scloud.RegisterCloudProvider("upstream-fake", func(file io.Reader) (k8scloud.Interface, error) {
		if file != nil {
			return nil, errors.New("there is no config file, so the reader should be nil")
		}
		cloud := newFake(true)
		cloud.ProviderID = map[types.NodeName]string{"a": "fake://a", "b": "fake://b"}
		return cloud, nil
	})
	upstream.Register("upstream-fake", upstream.ImportOptions{})
}

func TestConformanceOfUpstreamsFake(t *testing.T) {
	registered := cloudprovider.Registered()
	factory := registered[slices.IndexFunc(registered, func(p cloudprovider.Provider) bool { return p.Name == "upstream-fake" })].Setup(nil)

	passed, ip := 0, netip.MustParseAddr("10.0.0.2")
	for _, check := range conformance.Checks() {
		if slices.Contains(beyondUpstreamsFake, check.Name) {
			continue
		}
		provider, err := factory(t.Context(), offline())
		if err != nil {
			t.Fatal(err)
		}
		err = check.Run(t.Context(), conformance.Harness{Provider: provider, Instances: []conformance.Instance{
			{NodeName: "a", ProviderID: "fake://a", Zone: "north-a", InternalIP: ip},
			{NodeName: "b", ProviderID: "fake://b", Zone: "north-a", InternalIP: ip},
		}})
		if err == nil {
			passed++
		} else if !errors.Is(err, conformance.ErrSkipped) {
			t.Errorf("%s: %v", check.Name, err)
		}
	}
	if passed != 9 {
		t.Errorf("%d checks passed, want 9", passed)
	}
}
