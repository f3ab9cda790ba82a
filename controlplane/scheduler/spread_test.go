package scheduler

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func emptyCluster() *cluster {
	return &cluster{byName: map[string]*node{}, residents: map[types.UID]*resident{}, repellers: repellers{}, censuses: newCensuses(nil)}
}

func zonalNode(name, zone int) *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name), Labels: map[string]string{v1.LabelTopologyZone: fmt.Sprint(zone)}}}
}

func spreadPod(uid int) *v1.Pod {
	app := map[string]string{"app": "web"}
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(uid)), Labels: app},
		Spec: v1.PodSpec{TopologySpreadConstraints: []v1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: app},
		}}},
	}
}

// withinSkew applies the rule from its definition, to a Pod that may select a pool and honour taints.
func withinSkew(c *cluster, pod *v1.Pod, candidate *node) bool {
	constraint, counts := pod.Spec.TopologySpreadConstraints[0], map[string]int{}
	for _, n := range c.nodes {
		selected := pod.Spec.NodeSelector == nil || n.object.Labels["pool"] == pod.Spec.NodeSelector["pool"]
		if selected && (constraint.NodeTaintsPolicy == nil || len(n.object.Spec.Taints) == 0) {
			counts[n.zone] += int(n.requested.pods)
		}
	}
	fewest := 0
	if len(counts) >= int(*constraint.MinDomains) {
		fewest = slices.Min(slices.Collect(maps.Values(counts)))
	}
	return counts[candidate.zone]+1-fewest <= int(constraint.MaxSkew)
}

func TestSpreadFollowsEveryChange(t *testing.T) {
	for seed := range uint64(50) {
		c, random, pod := emptyCluster(), rand.New(rand.NewPCG(seed, 0)), spreadPod(-1)
		constraint := &pod.Spec.TopologySpreadConstraints[0]
		constraint.MinDomains = new(int32(1))
		for step := range 300 {
			switch name, pool := random.IntN(8), fmt.Sprint(random.IntN(2)); random.IntN(12) {
			case 0, 1:
				n := zonalNode(name, random.IntN(3))
				n.Labels["pool"], n.Spec.Taints = pool, slices.Repeat([]v1.Taint{{Key: "k", Effect: v1.TaintEffectNoSchedule}}, random.IntN(4)/3)
				c.setNode(n)
			case 2:
				c.removeNode(fmt.Sprint(name))
			case 3:
				pod.Spec.NodeSelector = []map[string]string{nil, {"pool": pool}}[random.IntN(2)]
			case 4:
				constraint.NodeTaintsPolicy = []*v1.NodeInclusionPolicy{nil, new(v1.NodeInclusionPolicyHonor)}[random.IntN(2)]
				constraint.MinDomains = new(1 + random.Int32N(3))
			case 5, 6:
				c.remove(spreadPod(random.IntN(20)).UID)
			default:
				c.add(newResident(spreadPod(random.IntN(20))), fmt.Sprint(name))
			}
			test := keepsTopologySpread(c, newResident(pod))
			for _, n := range c.nodes {
				if got, want := test(n) == "", withinSkew(c, pod, n); got != want {
					t.Fatalf("seed %d, step %d: Node %s fits: %t, want %t", seed, step, n.name, got, want)
				}
			}
		}
	}
}

func BenchmarkSpread(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, " Nodes"), func(b *testing.B) {
			c := emptyCluster()
			for i := range nodes {
				c.setNode(zonalNode(i, i%3))
				c.add(newResident(spreadPod(i)), fmt.Sprint(i))
			}
			pod := newResident(spreadPod(-1))
			for b.Loop() {
				keepsTopologySpread(c, pod)
			}
		})
	}
}
