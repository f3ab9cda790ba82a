package inspect_test

import (
	"slices"
	"testing"

	"github.com/isobar-k8s/isobar/fake/internal/inspect"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestABackendMustPassEveryCheck(t *testing.T) {
	passes := func(node string) sim.Backend { return sim.Backend{NodeName: node, Healthy: true} }
	fails := func(node string) sim.Backend { return sim.Backend{NodeName: node} }
	got := inspect.Backends([]sim.Backend{passes("c"), fails("b"), passes("a"), passes("b"), fails("c"), passes("a")})
	if want := []sim.Backend{passes("a"), fails("b"), fails("c")}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
