// Package aws_test runs the end-to-end specs on the simulated AWS.
package aws_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/e2e"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
)

const prefix = "service.beta.kubernetes.io/aws-load-balancer-"

func TestAWS(t *testing.T) {
	RegisterFailHandler(Fail)
	for name, mode := range map[string][]cluster.Option{"AWS": nil, "realistic AWS": {cluster.Realistic()}} {
		// Each kind runs under one of the policies that existing clusters have.
		e2e.Specs(name+" with CLBs", e2e.Target{
			Options:  append(mode, cluster.WithCloud(aws.Cloud(aws.WithKOps()))),
			Provider: "aws", LateCreate: "CreateLoadBalancer", Refusal: "TooManyLoadBalancers",
		})
		e2e.Specs(name+" with NLBs", e2e.Target{
			Options:  append(mode, cluster.WithCloud(aws.Cloud(aws.WithPolicy(aws.UpstreamPolicy())))),
			Provider: "aws", LateCreate: "CreateListener", Refusal: "TooManyListeners",
			Annotations: map[string]string{prefix + "type": "nlb"},
		})
		Context(name, func() { ownSpecs(mode) })
	}
	RunSpecs(t, "AWS")
}
