package node

import (
	"strings"

	v1 "k8s.io/api/core/v1"
)

// twin is a standard label and its older name, which is still set.
type twin struct{ stable, beta string }

func standardLabels() (instanceType, zone, region twin) {
	return twin{v1.LabelInstanceTypeStable, v1.LabelInstanceType},
		twin{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone},
		twin{v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion}
}

// initialLabels gives the labels to set on a new Node.
func initialLabels(node *v1.Node, found observed) map[string]string {
	set := map[string]string{}
	for _, extra := range []map[string]string{found.zone.Labels, found.instance.Labels} {
		for key, value := range extra {
			if _, taken := node.Labels[key]; !taken && !reserved(key) {
				set[key] = value
			}
		}
	}
	instanceType, zone, region := standardLabels()
	for label, value := range map[twin]string{instanceType: found.instance.Type, zone: found.zone.Name, region: found.zone.Region} {
		if value != "" {
			set[label.stable], set[label.beta] = value, value
		}
	}
	return set
}

// reserved reports whether a label's prefix belongs to Kubernetes.
func reserved(key string) bool {
	prefix, _, prefixed := strings.Cut(key, "/")
	return prefixed && (strings.HasSuffix("."+prefix, ".kubernetes.io") || strings.HasSuffix("."+prefix, ".k8s.io"))
}

// staleTwins gives the stable labels that must follow their beta twins.
func staleTwins(labels map[string]string) map[string]string {
	var set map[string]string
	instanceType, zone, region := standardLabels()
	for _, label := range []twin{instanceType, zone, region} {
		beta, hasBeta := labels[label.beta]
		if stable, hasStable := labels[label.stable]; hasBeta && (!hasStable || stable != beta) {
			if set == nil {
				set = map[string]string{}
			}
			set[label.stable] = beta
		}
	}
	return set
}
