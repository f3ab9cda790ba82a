package scheduler

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func spreadGroup(pod *resident, constraint v1.TopologySpreadConstraint) group {
	return group{
		selector:   selectorFor(pod.Pod, constraint.LabelSelector, constraint.MatchLabelKeys, nil),
		namespaces: []string{pod.Namespace},
	}
}

// spreadLimit is the most Pods that a domain may hold before it takes another.
type spreadLimit struct {
	domains
	most int
}

func keepsTopologySpread(c *cluster, pod *resident) test {
	var required []v1.TopologySpreadConstraint
	var keys []string
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == v1.DoNotSchedule {
			required, keys = append(required, constraint), append(keys, constraint.TopologyKey)
		}
	}
	if len(required) == 0 {
		return nil
	}
	limits := make([]spreadLimit, len(required))
	for i, constraint := range required {
		limits[i] = c.limitOf(pod, constraint, keys)
	}
	return func(n *node) string {
		for _, limit := range limits {
			if pods, inside := limit.around(n); !inside {
				return "without the label " + limit.topologyKey
			} else if pods > limit.most {
				return "beyond the skew that its topology spread allows"
			}
		}
		return ""
	}
}

// limitOf counts on the Nodes that have the labels of all the Pod's constraints
// and that this one's inclusion policies admit.
func (c *cluster) limitOf(pod *resident, constraint v1.TopologySpreadConstraint, keys []string) spreadLimit {
	var eligible []test
	if ptr.Deref(constraint.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor {
		eligible = append(eligible, matchesNodeAffinity(c, pod))
	}
	if ptr.Deref(constraint.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor {
		eligible = append(eligible, toleratesTaints(c, pod))
	}
	eligible = slices.DeleteFunc(eligible, func(t test) bool { return t == nil })

	peers := c.censuses.of(spreadGroup(pod, constraint))
	counts := map[string]int{}
	for _, n := range c.nodes {
		if labelled(n, keys, false) && refusal(n, eligible) == "" {
			counts[n.object.Labels[constraint.TopologyKey]] += peers.onNode[n]
		}
	}
	fewest := 0
	if len(counts) >= int(ptr.Deref(constraint.MinDomains, 1)) {
		fewest = math.MaxInt32
		for _, pods := range counts {
			fewest = min(fewest, pods)
		}
	}
	most := fewest + int(constraint.MaxSkew)
	if c.censuses.admits(peers.group, pod.Pod) {
		most--
	}
	return spreadLimit{domains{constraint.TopologyKey, counts}, most}
}
