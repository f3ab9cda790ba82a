package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Policy chooses the scheduler's filters, and chooses and weights its scores.
type Policy struct {
	// Filters must all pass for a Node to take a Pod.
	Filters []Filter `yaml:"filters"`
	// Scores rate each such Node from 0 to 1. The highest weighted sum wins.
	Scores []Score `yaml:"scores"`
}

// Filter is a rule that a Node must pass.
type Filter struct {
	// Name is one of resources, hostPorts, diskConflicts, taints, nodeAffinity,
	// podAffinity, podAntiAffinity, topologySpread, nodeLabel and serviceAffinity.
	Name string `yaml:"name"`
	// Labels are the Node labels that nodeLabel and serviceAffinity look at.
	Labels []string `yaml:"labels"`
	// Absent makes nodeLabel demand that the labels are missing.
	Absent bool `yaml:"absent"`
}

// Score is a rule that ranks Nodes.
type Score struct {
	// Name is one of leastRequested, serviceSpreading, zoneSpreading,
	// podPreferences and nodeLabel.
	Name string `yaml:"name"`
	// Weight is from 1 to 1000.
	Weight int `yaml:"weight"`
	// Labels are the Node labels that nodeLabel prefers.
	Labels []string `yaml:"labels"`
	// Absent makes nodeLabel prefer that the labels are missing.
	Absent bool `yaml:"absent"`
}

const (
	nodeLabel       = "nodeLabel"
	serviceAffinity = "serviceAffinity"
	maxWeight       = 1000
)

// DefaultPolicy honours all that a Pod asks for, and spreads Pods evenly.
func DefaultPolicy() Policy {
	return Policy{
		Filters: []Filter{
			{Name: "taints"}, {Name: "nodeAffinity"}, {Name: "resources"}, {Name: "hostPorts"}, {Name: "diskConflicts"},
			{Name: "podAffinity"}, {Name: "podAntiAffinity"}, {Name: "topologySpread"},
		},
		Scores: spreadingScores(1),
	}
}

// AffinityPolicy is like [DefaultPolicy], but uses only Nodes with a region,
// keeps each Service in one region, and tries harder to spread it over zones.
func AffinityPolicy() Policy {
	region := []string{v1.LabelTopologyRegion}
	return Policy{
		Filters: append(DefaultPolicy().Filters, Filter{Name: nodeLabel, Labels: region}, Filter{Name: serviceAffinity, Labels: region}),
		Scores:  append(spreadingScores(2), Score{Name: nodeLabel, Weight: 1, Labels: []string{v1.LabelTopologyZone}}),
	}
}

func spreadingScores(zoneWeight int) []Score {
	return []Score{
		{Name: "leastRequested", Weight: 1},
		{Name: "serviceSpreading", Weight: 1},
		{Name: "zoneSpreading", Weight: zoneWeight},
		{Name: "podPreferences", Weight: 4},
	}
}

func (f Filter) build() (filter, error) {
	return pick("filter", f.Name, f.Labels, f.Absent, map[string]filter{
		"resources":       hasResources,
		"hostPorts":       hasFreePorts,
		"diskConflicts":   hasFreeDisks,
		"taints":          toleratesTaints,
		"nodeAffinity":    matchesNodeAffinity,
		"podAffinity":     satisfiesPodAffinity,
		"podAntiAffinity": satisfiesPodAntiAffinity,
		"topologySpread":  keepsTopologySpread,
		nodeLabel:         hasLabels(f.Labels, f.Absent),
		serviceAffinity:   staysWithService(f.Labels),
	})
}

func (s Score) build() (score, error) {
	built, err := pick("score", s.Name, s.Labels, s.Absent, map[string]score{
		"leastRequested":   leastRequested,
		"serviceSpreading": spreadsOverNodes,
		"zoneSpreading":    spreadsOverZones,
		"podPreferences":   followsPreferences,
		nodeLabel:          prefersLabels(s.Labels, s.Absent),
	})
	if err == nil && (s.Weight < 1 || s.Weight > maxWeight) {
		return nil, fmt.Errorf("the score %s needs a weight from 1 to %d, not %d", s.Name, maxWeight, s.Weight)
	}
	return built, err
}

// pick gives the rule of that name, if the arguments suit it.
func pick[R filter | score](kind, name string, keys []string, absent bool, rules map[string]R) (R, error) {
	rule, found := rules[name]
	takesLabels := name == nodeLabel || name == serviceAffinity
	switch {
	case !found:
		return nil, fmt.Errorf("no %s %q; the %[1]ss are: %[3]s", kind, name, strings.Join(slices.Sorted(maps.Keys(rules)), ", "))
	case takesLabels && len(keys) == 0:
		return nil, fmt.Errorf("the %s %s needs labels", kind, name)
	case !takesLabels && len(keys) > 0:
		return nil, fmt.Errorf("the %s %s takes no labels", kind, name)
	case absent && name != nodeLabel:
		return nil, fmt.Errorf("the %s %s does not take absent", kind, name)
	}
	for _, key := range keys {
		if problems := content.IsLabelKey(key); len(problems) > 0 {
			return nil, fmt.Errorf("%q is not a label key: %s", key, problems[0])
		}
	}
	return rule, nil
}
