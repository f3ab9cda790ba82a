package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/internal/podstate"
)

// enoughNodes is how many fitting Nodes are compared for one Pod. The search
// starts further on each time, so that a larger cluster is used evenly.
const enoughNodes = 500

// A filter prepares the test of Nodes for one Pod. It gives nil if all pass.
type filter func(c *cluster, pod *resident) test

// A test says why a Node is unfit, and gives "" for one that fits.
type test func(n *node) string

// A score rates each of the Nodes for a Pod, from 0 to 1. The ratings start at 0.
type score func(c *cluster, pod *resident, nodes []*node, ratings []float64)

type weighted struct {
	rate   score
	weight float64
}

// placer applies a policy.
type placer struct {
	cluster *cluster
	filters []filter
	scores  []weighted
	// next is where the next search starts.
	next int

	// These are reused from Pod to Pod.
	fitting         []*node
	ratings, totals []float64
}

func newPlacer(c *cluster, policy Policy) (*placer, error) {
	p := &placer{
		cluster: c,
		// No policy may use a cordoned Node, or part a Pod from its volumes.
		filters: []filter{uncordoned, reachesVolumes},
		ratings: make([]float64, enoughNodes),
		totals:  make([]float64, enoughNodes),
	}
	for _, rule := range policy.Filters {
		built, err := rule.build()
		if err != nil {
			return nil, err
		}
		p.filters = append(p.filters, built)
	}
	for _, rule := range policy.Scores {
		built, err := rule.build()
		if err != nil {
			return nil, err
		}
		p.scores = append(p.scores, weighted{built, float64(rule.Weight)})
	}
	return p, nil
}

// choose gives the best Node for a Pod, or an error that says why none fits.
// If the Pod has held a place, that Node is the best for as long as it fits.
func (p *placer) choose(pod *resident, held string) (*node, error) {
	if len(p.cluster.nodes) == 0 {
		return nil, errors.New("the cluster has no Nodes")
	}
	var tests []test
	for _, prepare := range p.filters {
		if t := prepare(p.cluster, pod); t != nil {
			tests = append(tests, t)
		}
	}
	if n := p.cluster.existing(held); n != nil && refusal(n, tests) == "" {
		return n, nil
	}
	if refusals := p.search(p.candidates(pod), tests); len(p.fitting) == 0 {
		return nil, p.unschedulable(refusals)
	}
	ratings, totals := p.ratings[:len(p.fitting)], p.totals[:len(p.fitting)]
	clear(totals)
	for _, s := range p.scores {
		clear(ratings)
		s.rate(p.cluster, pod, p.fitting, ratings)
		for i, rating := range ratings {
			totals[i] += s.weight * rating
		}
	}
	return p.fitting[slices.Index(totals, slices.Max(totals))], nil
}

// candidates gives all Nodes, but only the one that a DaemonSet's Pod names.
func (p *placer) candidates(pod *resident) []*node {
	if n := p.cluster.existing(podstate.Destination(pod.Pod)); n != nil {
		return []*node{n}
	}
	return p.cluster.nodes
}

// search fills p.fitting, and counts the reasons for which Nodes were refused.
func (p *placer) search(nodes []*node, tests []test) map[string]int {
	refusals := map[string]int{}
	p.fitting = p.fitting[:0]
	at := p.next % len(nodes)
	for range nodes {
		if why := refusal(nodes[at], tests); why != "" {
			refusals[why]++
		} else if p.fitting = append(p.fitting, nodes[at]); len(p.fitting) == enoughNodes {
			p.next = at
			break
		}
		if at++; at == len(nodes) {
			at = 0
		}
	}
	// Starting one further on also makes equal Nodes take turns.
	p.next++
	return refusals
}

func refusal(n *node, tests []test) string {
	for _, t := range tests {
		if why := t(n); why != "" {
			return why
		}
	}
	return ""
}

func (p *placer) unschedulable(refusals map[string]int) error {
	var reasons []string
	untried := len(p.cluster.nodes)
	for _, why := range slices.Sorted(maps.Keys(refusals)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", refusals[why], why))
		untried -= refusals[why]
	}
	if untried > 0 {
		reasons = append(reasons, fmt.Sprintf("%d %s", untried, unselected))
	}
	return fmt.Errorf("0/%d nodes are available: %s", len(p.cluster.nodes), strings.Join(reasons, ", "))
}

// unless gives the reason for a refusal, or "" if the Node fits.
func unless(fits bool, why string) string {
	if fits {
		return ""
	}
	return why
}
