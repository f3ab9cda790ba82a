package fake_test

import (
	"testing"

	"github.com/isobar-k8s/isobar/cloudprovider/conformance"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance/simulated"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, simulated.Fake().Harness)
}
