package aws_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider/conformance"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance/simulated"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestConformance(t *testing.T) {
	network := func(svc *v1.Service) { svc.Annotations["service.beta.kubernetes.io/aws-load-balancer-type"] = "nlb" }
	for name, cloud := range map[string]simulated.Cloud{
		"classic":        {Driver: aws.Cloud()},
		"network":        {Driver: aws.Cloud(), Service: network},
		"network, group": {Driver: aws.Cloud(aws.WithConfig("NLBSecurityGroupMode = Managed")), Service: network},
	} {
		cloud.ProviderID = func(instance sim.Instance) string { return "aws:///" + instance.Zone + "/" + instance.ID }
		cloud.MissingID, cloud.Refusal = "i-0fffffffffffffff0", "AuthFailure"
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conformance.Run(t, cloud.Harness)
		})
	}
}
