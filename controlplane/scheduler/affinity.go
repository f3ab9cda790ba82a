package scheduler

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/isobar-k8s/isobar/internal/component"
)

// podTerm relates a Pod to a group of Pods, within the Nodes that share the
// value of a label.
type podTerm struct {
	group
	topologyKey string
}

func podTerms(pod *v1.Pod, terms []v1.PodAffinityTerm) []podTerm {
	converted := make([]podTerm, len(terms))
	for i, term := range terms {
		converted[i] = newPodTerm(pod, term)
	}
	return converted
}

func newPodTerm(pod *v1.Pod, term v1.PodAffinityTerm) podTerm {
	g := group{selector: selectorFor(pod, term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys), namespaces: term.Namespaces, withTerminating: true}
	if term.NamespaceSelector != nil {
		g.namespaceSelector = component.Selector(term.NamespaceSelector)
	} else if len(term.Namespaces) == 0 {
		g.namespaces = []string{pod.Namespace}
	}
	return podTerm{g, term.TopologyKey}
}

// selectorFor narrows a selector to the Pods that have the same values as pod
// for some labels, and other values for some more.
func selectorFor(pod *v1.Pod, base *metav1.LabelSelector, same, different []string) labels.Selector {
	selector := component.Selector(base)
	narrow := func(keys []string, operator selection.Operator) {
		for _, key := range keys {
			value, found := pod.Labels[key]
			if requirement, err := labels.NewRequirement(key, operator, []string{value}); found && err == nil {
				selector = selector.Add(*requirement)
			}
		}
	}
	narrow(same, selection.In)
	narrow(different, selection.NotIn)
	return selector
}

// repellers has the anti-affinity terms of the placed Pods, each once.
type repellers map[repellerKey]*repeller

type repellerKey struct{ group, topologyKey string }

type repeller struct {
	podTerm
	onNode map[*node]int
}

func (r repellers) count(pod *resident, sign int) {
	for _, term := range pod.antiAffinity {
		key := repellerKey{term.key(), term.topologyKey}
		if r[key] == nil {
			r[key] = &repeller{term, map[*node]int{}}
		}
		if tally(r[key].onNode, pod.node, sign); len(r[key].onNode) == 0 {
			delete(r, key)
		}
	}
}

// domains has the number of Pods under each value of a Node label.
type domains struct {
	topologyKey string
	pods        map[string]int
}

// around gives the number of Pods in a Node's domain, and whether it is in one.
func (d domains) around(n *node) (int, bool) {
	value, found := n.object.Labels[d.topologyKey]
	if !found {
		return 0, false
	}
	return d.pods[value], true
}

func (c *cluster) domainsOf(term podTerm) domains {
	return domains{term.topologyKey, c.censuses.of(term.group).by(term.topologyKey)}
}

func satisfiesPodAffinity(c *cluster, pod *resident) test {
	if len(pod.affinity) == 0 {
		return nil
	}
	var wanted []domains
	// The first of some Pods that want to be together may go anywhere.
	first := true
	for _, term := range pod.affinity {
		d := c.domainsOf(term)
		wanted = append(wanted, d)
		first = first && len(d.pods) == 0 && c.censuses.admits(term.group, pod.Pod)
	}
	return func(n *node) string {
		for _, d := range wanted {
			if pods, inside := d.around(n); !inside || (pods == 0 && !first) {
				return "without the Pods that its affinity asks for"
			}
		}
		return ""
	}
}

func satisfiesPodAntiAffinity(c *cluster, pod *resident) test {
	var barred []domains
	for _, term := range pod.antiAffinity {
		barred = append(barred, c.domainsOf(term))
	}
	for _, r := range c.repellers {
		if c.censuses.admits(r.group, pod.Pod) {
			barred = append(barred, domains{r.topologyKey, countBy(r.onNode, r.topologyKey)})
		}
	}
	if len(barred) == 0 {
		return nil
	}
	return func(n *node) string {
		for _, d := range barred {
			if pods, _ := d.around(n); pods > 0 {
				return "barred by its own or another Pod's anti-affinity"
			}
		}
		return ""
	}
}

// peersOf gives a census for each Service that selects the Pod.
func (c *cluster) peersOf(pod *resident) []*census {
	var peers []*census
	for _, selector := range pod.services {
		peers = append(peers, c.censuses.of(group{selector: selector, namespaces: []string{pod.Namespace}}))
	}
	return peers
}

// staysWithService keeps the Pods of a Service on Nodes that share the values
// of the labels. The first Pod settles the values.
func staysWithService(keys []string) filter {
	why := "not in the same " + strings.Join(keys, " and ") + " as the other Pods of its Service"
	return func(c *cluster, pod *resident) test {
		var settled []domains
		for _, peers := range c.peersOf(pod) {
			for _, key := range keys {
				settled = append(settled, domains{key, peers.by(key)})
			}
		}
		return func(n *node) string {
			for _, d := range settled {
				if pods, inside := d.around(n); !inside {
					return "without the label " + d.topologyKey
				} else if pods == 0 && len(d.pods) > 0 {
					return why
				}
			}
			return ""
		}
	}
}
