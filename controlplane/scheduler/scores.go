package scheduler

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/isobar-k8s/isobar/internal/podstate"
)

// leastRequested rates a Node by the share of it that would be left free.
// Counting Pod slots spreads the Pods that request nothing.
func leastRequested(_ *cluster, pod *resident, nodes []*node, ratings []float64) {
	free := func(requested, allocatable int64) float64 {
		return max(0, float64(allocatable-requested)) / float64(max(1, allocatable))
	}
	for i, n := range nodes {
		ratings[i] = (free(n.requested.cpu+pod.requests.cpu, n.allocatable.cpu) +
			free(n.requested.memory+pod.requests.memory, n.allocatable.memory) +
			free(n.requested.pods+1, n.allocatable.pods)) / 3
	}
}

// spreadsOverNodes prefers the Nodes with the fewest Pods of the Pod's Services.
func spreadsOverNodes(c *cluster, pod *resident, nodes []*node, ratings []float64) {
	for _, peers := range c.peersOf(pod) {
		for i, n := range nodes {
			ratings[i] -= float64(peers.onNode[n])
		}
	}
	normalize(ratings)
}

// spreadsOverZones prefers the zones with the fewest Pods of the Pod's Services.
// A Node in no zone comes last.
func spreadsOverZones(c *cluster, pod *resident, nodes []*node, ratings []float64) {
	for _, peers := range c.peersOf(pod) {
		inZone := peers.by(v1.LabelTopologyZone)
		for i, n := range nodes {
			if n.zone == "" {
				ratings[i] -= float64(peers.total)
			} else {
				ratings[i] -= float64(inZone[n.zone])
			}
		}
	}
	normalize(ratings)
}

// prefersLabels prefers the Nodes that have all the labels or, if absent, none.
func prefersLabels(keys []string, absent bool) score {
	return func(_ *cluster, _ *resident, nodes []*node, ratings []float64) {
		for i, n := range nodes {
			if labelled(n, keys, absent) {
				ratings[i] = 1
			}
		}
	}
}

// followsPreferences adds up the soft rules in a Pod's own spec. A taint or a
// spread constraint has no weight of its own, and counts as the heaviest.
func followsPreferences(c *cluster, pod *resident, nodes []*node, ratings []float64) {
	const heaviest = 100
	attract := func(term podTerm, weight int32) {
		d := c.domainsOf(term)
		for i, n := range nodes {
			pods, _ := d.around(n)
			ratings[i] += float64(weight) * float64(pods)
		}
	}
	if affinity := pod.Spec.Affinity; affinity != nil {
		rateNodeAffinity(affinity.NodeAffinity, nodes, ratings)
		for _, preferred := range preferredPodTerms(affinity) {
			attract(newPodTerm(pod.Pod, preferred.PodAffinityTerm), preferred.Weight)
		}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == v1.ScheduleAnyway {
			attract(podTerm{spreadGroup(pod, constraint), constraint.TopologyKey}, -heaviest)
		}
	}
	for i, n := range nodes {
		for _, taint := range n.object.Spec.Taints {
			if taint.Effect == v1.TaintEffectPreferNoSchedule && !podstate.Tolerates(pod.Spec.Tolerations, &taint) {
				ratings[i] -= heaviest
			}
		}
	}
	normalize(ratings)
}

func rateNodeAffinity(affinity *v1.NodeAffinity, nodes []*node, ratings []float64) {
	if affinity == nil {
		return
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return // A malformed preference prefers nothing.
	}
	for i, n := range nodes {
		ratings[i] += float64(terms.Score(n.object))
	}
}

// preferredPodTerms gives the terms of anti-affinity a negative weight.
func preferredPodTerms(affinity *v1.Affinity) []v1.WeightedPodAffinityTerm {
	var terms []v1.WeightedPodAffinityTerm
	if affinity.PodAffinity != nil {
		terms = append(terms, affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution...)
	}
	if affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			term.Weight = -term.Weight
			terms = append(terms, term)
		}
	}
	return terms
}

// normalize stretches ratings so that the worst is 0 and the best is 1.
func normalize(ratings []float64) {
	worst := slices.Min(ratings)
	span := max(1, slices.Max(ratings)-worst)
	for i := range ratings {
		ratings[i] = (ratings[i] - worst) / span
	}
}
