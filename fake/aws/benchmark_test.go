package aws_test

import (
	"testing"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		clock := &sim.Clock{}
		must(aws.Cloud()(sim.World{ClusterName: "isobar", Zones: 3, Clock: clock, Calls: sim.NewCalls(clock)}))
	}
}
