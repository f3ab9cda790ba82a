package scheduler

import (
	"math"
	"reflect"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

func spreadGroup(pod *resident, constraint v1.TopologySpreadConstraint) group {
	selector := selectorFor(pod.Pod, constraint.LabelSelector, constraint.MatchLabelKeys, nil)
	if selector.Empty() {
		selector = labels.Nothing() // As in kube-scheduler, and unlike in an affinity term.
	}
	return group{selector: selector, namespaces: []string{pod.Namespace}}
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

func (c *cluster) limitOf(pod *resident, constraint v1.TopologySpreadConstraint, keys []string) spreadLimit {
	peers := c.censuses.of(spreadGroup(pod, constraint))
	t := c.territoryOf(peers, constraint.TopologyKey, c.bordersOf(pod, constraint, keys))
	fewest := 0
	if len(t.pods) == t.size && t.size >= int(ptr.Deref(constraint.MinDomains, 1)) {
		fewest = math.MaxInt32
		for _, pods := range t.pods {
			fewest = min(fewest, pods)
		}
	}
	most := fewest + int(constraint.MaxSkew)
	if c.censuses.admits(peers.group, pod.Pod) {
		most--
	}
	return spreadLimit{t.domains, most}
}

// borders are all that decides on which Nodes a constraint counts: those that have
// the labels of all the Pod's constraints, and that its inclusion policies admit.
type borders struct {
	nodesVersion int
	keys         []string
	// pod has only the fields that the policies honour.
	pod           v1.PodSpec
	honoursTaints bool
}

func (c *cluster) bordersOf(pod *resident, constraint v1.TopologySpreadConstraint, keys []string) borders {
	b := borders{nodesVersion: c.nodesVersion, keys: keys}
	if ptr.Deref(constraint.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor {
		b.pod.NodeSelector, b.pod.Affinity = pod.Spec.NodeSelector, pod.Spec.Affinity
	}
	if ptr.Deref(constraint.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor {
		b.pod.Tolerations, b.honoursTaints = pod.Spec.Tolerations, true
	}
	return b
}

// territory counts a group's Pods within some borders. Its census keeps it up to
// date, so that a Pod like the last one costs no pass over the Nodes.
type territory struct {
	domains
	borders borders
	tests   []test
	// size is the number of domains, the empty ones included.
	size int
}

func (c *cluster) territoryOf(peers *census, topologyKey string, b borders) *territory {
	if last := peers.territories[topologyKey]; last != nil && reflect.DeepEqual(last.borders, b) {
		return last
	}
	t, pod := &territory{domains: domains{topologyKey, map[string]int{}}, borders: b}, &resident{Pod: &v1.Pod{Spec: b.pod}}
	if selected := matchesNodeAffinity(c, pod); selected != nil {
		t.tests = append(t.tests, selected)
	}
	if b.honoursTaints {
		t.tests = append(t.tests, toleratesTaints(c, pod))
	}
	all := sets.New[string]()
	for _, n := range c.nodes {
		if domain, inside := t.domainOf(n); inside {
			all.Insert(domain)
			tally(t.pods, domain, peers.onNode[n])
		}
	}
	t.size, peers.territories[topologyKey] = all.Len(), t
	return t
}

func (t *territory) domainOf(n *node) (domain string, inside bool) {
	return n.labels()[t.topologyKey], n.object != nil && labelled(n, t.borders.keys, false) && refusal(n, t.tests) == ""
}
