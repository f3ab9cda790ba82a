// Package aws_test runs the end-to-end specs on the simulated AWS.
package aws_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/e2e"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
)

const prefix = "service.beta.kubernetes.io/aws-load-balancer-"

// A hurried clock makes a realistic cloud's minutes take a moment.
const clockStep, poll = 500 * time.Millisecond, 5 * time.Millisecond

func startCluster(options ...cluster.Option) *cluster.Cluster {
	c := cluster.Start(GinkgoT(), append(options, cluster.ExternalCCM())...)
	defer c.Hurry(clockStep, poll)()
	c.StartManager(GinkgoT())
	Eventually(func() []v1.Node {
		return must(c.Client().CoreV1().Nodes().List(context.Background(), metav1.ListOptions{})).Items
	}, time.Minute, poll).Should(HaveEach(initialized()))
	return c
}

func TestAWS(t *testing.T) {
	RegisterFailHandler(Fail)
	for name, mode := range map[string][]cluster.Option{"AWS": nil, "realistic AWS": {cluster.Realistic()}} {
		// Each kind runs under one of the policies that existing clusters have.
		e2e.Specs(name+" with CLBs", e2e.Target{
			Start:    startCluster,
			Options:  append(mode, cluster.WithCloud(aws.Cloud(aws.WithKOps()))),
			Provider: "aws", LateCreate: "CreateLoadBalancer", Refusal: "TooManyLoadBalancers",
		})
		e2e.Specs(name+" with NLBs", e2e.Target{
			Start:    startCluster,
			Options:  append(mode, cluster.WithCloud(aws.Cloud(aws.WithPolicy(aws.UpstreamPolicy())))),
			Provider: "aws", LateCreate: "CreateListener", Refusal: "TooManyListeners",
			Annotations: map[string]string{prefix + "type": "nlb"},
		})
		Context(name, func() { ownSpecs(mode) })
	}
	RunSpecs(t, "AWS")
}
