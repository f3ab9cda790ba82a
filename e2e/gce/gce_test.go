// Package gce_test runs the shared specs, and GCE's own, on the GCE simulator.
package gce_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/e2e"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/gce"
)

func TestGCE(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "GCE")
}

func target(options ...cluster.Option) e2e.Target {
	return e2e.Target{
		Options:  append(options, cluster.WithCloud(gce.Cloud())),
		Start:    launch,
		Provider: "gce", LateCreate: "forwardingRules.insert", Refusal: "QUOTA_EXCEEDED",
	}
}

func internal(target e2e.Target) e2e.Target {
	target.Annotations, target.Internal = map[string]string{typeAnnotation: "Internal"}, true
	return target
}

var (
	_ = e2e.Specs("GCE", target())
	_ = e2e.Specs("GCE, internal", internal(target()))
	_ = e2e.Specs("realistic GCE, internal", internal(target(cluster.Realistic())))
	_ = e2e.Specs("realistic GCE", target(cluster.Realistic()))
)
