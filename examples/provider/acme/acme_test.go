package acme_test

import (
	"testing"

	"github.com/isobar-k8s/isobar/cloudprovider/conformance"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance/simulated"
	"github.com/isobar-k8s/isobar/e2e"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"example.com/provider/acmesim"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, simulated.Cloud{
		Driver:     acmesim.New,
		ProviderID: func(instance sim.Instance) string { return "acme://" + instance.ID },
		MissingID:  "srv-0",
		Refusal:    "Conflict",
	}.Harness)
}

var _ = e2e.Specs("acme", e2e.Target{
	Options:  []cluster.Option{cluster.WithCloud(acmesim.New)},
	Provider: "acme", LateCreate: "PutBalancer", Refusal: "Conflict",
})

func TestEndToEnd(t *testing.T) {
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "acme")
}
