// Package annotation declares the Service annotations that the provider knows,
// reads them, and writes their reference page.
package annotation

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
)

// The annotations that the provider writes.
const (
	TargetPool     = "networking.gke.io/target-pool"
	BackendService = "networking.gke.io/backend-service"
)

// annotation is one setting of a Service.
type annotation struct {
	// keys are its spellings, the preferred one first.
	keys []string
	// values are those allowed besides the empty one. If there are none, it takes
	// what form describes.
	values []string
	form   string
	// standard is the default, for the reference page.
	standard string
	meaning  string
}

//nolint:gochecknoglobals // Declarations that never change.
var (
	scheme = annotation{
		keys:   []string{"networking.gke.io/load-balancer-type", "cloud.google.com/load-balancer-type"},
		values: []string{"Internal", "internal", "External", "external"}, standard: "`External`",
		meaning: "Whether the IP is public or lies in the cluster's network. The first key present decides, and a class overrides both. A change gives a new IP.",
	}
	tier = annotation{
		keys:   []string{"cloud.google.com/network-tier"},
		values: []string{"Premium", "Standard"}, standard: "The present tier, else `Premium`",
		meaning: "The network tier of an external IP. A change gives a new IP.",
	}
	rbs = annotation{
		keys: []string{"cloud.google.com/l4-rbs"},
		form: "`enabled`", standard: "Absent",
		meaning: "Leaves an external Service to ingress-gce, unless it has the finalizer `gke.networking.io/l4-netlb-v1`.",
	}
	subnet = annotation{
		keys: []string{SubnetKey},
		form: "The name of a subnet", standard: "The cluster's subnet",
		meaning: "Where an internal IP comes from, in the cluster's region and network. A change gives a new IP.",
	}
	globalAccess = annotation{
		keys:   []string{"networking.gke.io/internal-load-balancer-allow-global-access"},
		values: []string{"true", "false"}, standard: "`false`",
		meaning: "Lets clients in other regions reach an internal IP.",
	}
	shareBackend = annotation{
		keys:   []string{"cloud.google.com/load-balancer-backend-share", "alpha.cloud.google.com/load-balancer-backend-share"},
		values: []string{"true", "false"}, standard: "`false`",
		meaning: "With `true` on either key, internal Services of the same protocol and affinity share one backend service. The policy `Local` overrides it.",
	}
	sourceRanges = annotation{
		keys: []string{v1.AnnotationLoadBalancerSourceRangesKey},
		form: "CIDRs, with commas between them", standard: "`0.0.0.0/0`",
		meaning: "The clients that the firewall admits. `spec.loadBalancerSourceRanges` overrides it.",
	}
	outputs = annotation{
		keys: []string{TargetPool, BackendService},
		form: "A resource's name", standard: "Not written",
		meaning: "Written by the provider under `--enable-l4-lb-annotations`.",
	}

	all = []annotation{scheme, tier, rbs, subnet, globalAccess, shareBackend, sourceRanges, outputs}
)

// read gives the values of the keys that are present, in the order of the keys.
func (a annotation) read(svc *v1.Service) ([]string, error) {
	var values []string
	for _, key := range a.keys {
		value, present := svc.Annotations[key]
		if value != "" && !slices.Contains(a.values, value) {
			return nil, cloudprovider.Invalid("annotation %s: %q is not one of %s", key, value, strings.Join(a.values, ", "))
		}
		if present {
			values = append(values, value)
		}
	}
	return values, nil
}

// first gives the value of the first key that is present, or "". It reads no other.
func (a annotation) first(svc *v1.Service) (string, error) {
	if at := slices.IndexFunc(a.keys, func(key string) bool { return metav1.HasAnnotation(svc.ObjectMeta, key) }); at >= 0 {
		a.keys = a.keys[at : at+1]
	}
	values, err := a.read(svc)
	return append(values, "")[0], err
}

// Internal reports whether the Service asks for an internal load balancer. A
// value that is not known is an error, since a typo must not make one public.
func Internal(svc *v1.Service) (bool, error) {
	value, err := scheme.first(svc)
	return strings.EqualFold(value, "internal"), err
}

// Tier gives the network tier as the API spells it, or "" if none is named.
func Tier(svc *v1.Service) (string, error) {
	value, err := tier.first(svc)
	return strings.ToUpper(value), err
}

// RBS reports whether the Service asks for ingress-gce.
func RBS(svc *v1.Service) bool { return svc.Annotations[rbs.keys[0]] == "enabled" }

// SubnetKey is the key that [Subnet] reads.
const SubnetKey = "networking.gke.io/internal-load-balancer-subnet"

// Subnet gives the name of the subnet for an internal IP, or "".
func Subnet(svc *v1.Service) (string, error) {
	name := strings.TrimSpace(svc.Annotations[subnet.keys[0]])
	if name != "" && !api.ValidName(name) {
		return "", cloudprovider.Invalid("annotation %s: %q is not a subnet's name of lowercase letters, digits and dashes", subnet.keys[0], name)
	}
	return name, nil
}

// GlobalAccess reports whether other regions may reach an internal IP.
func GlobalAccess(svc *v1.Service) (bool, error) {
	value, err := globalAccess.first(svc)
	return value == "true", err
}

// ShareBackend reports whether the Service asks to share its backend service.
func ShareBackend(svc *v1.Service) (bool, error) {
	values, err := shareBackend.read(svc)
	return slices.Contains(values, "true"), err
}
