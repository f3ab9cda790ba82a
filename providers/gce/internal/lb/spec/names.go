package spec

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// Names are the names of a load balancer's parts. Resources are adopted by
// them, so none can ever change.
type Names struct {
	// LB names the address, the first rule, its target and its own health check.
	LB        string
	ClusterID string
}

// UDP names the second rule and backend service of a Service with both protocols.
func (n Names) UDP() string { return n.LB + "-udp" }

// Rules names the forwarding rules that the load balancer can have.
func (n Names) Rules() []string { return []string{n.LB, n.UDP()} }

// Firewall names the firewall that admits the Service's clients.
func (n Names) Firewall() string { return "k8s-fw-" + n.LB }

// FormerFirewalls names firewalls that upstream may have left: the old name of
// the one for clients, and the deny rule, which would outrank ours.
func (n Names) FormerFirewalls() []string { return []string{n.LB, n.Firewall() + "-deny"} }

// SharedCheck names the health check of all Services with the policy Cluster.
func (n Names) SharedCheck() string { return "k8s-" + n.ClusterID + "-node" }

// CheckFirewall names the firewall that admits the probes of the named check.
func (n Names) CheckFirewall(scheme Scheme, check string) string {
	switch {
	case scheme == Internal:
		return check + "-hc"
	case check == n.LB:
		return "k8s-" + check + "-http-hc"
	default:
		return check + "-http-hc"
	}
}

// Firewalls names every firewall that the load balancer can have or share.
func (n Names) Firewalls() []string {
	names := append(n.FormerFirewalls(), n.Firewall())
	for _, scheme := range Schemes() {
		names = append(names, n.CheckFirewall(scheme, n.LB), n.CheckFirewall(scheme, n.SharedCheck()))
	}
	return names
}

// Group names the instance group that internal load balancers share in each zone.
func (n Names) Group() string {
	if n.ClusterID == "" {
		return "k8s-ig"
	}
	return "k8s-ig--" + n.ClusterID
}

// SharedBackend names the backend service of the Services that ask to share one.
func (n Names) SharedBackend(protocol string, affinity Affinity) string {
	// These are the first digits of the SHA-1 of "None" and "ClientIP".
	hash := "6eef6648406c333a"
	if affinity == ClientIP {
		hash = "1668fd70f588116e"
	}
	return fmt.Sprintf("k8s-%s-internal-%s-nmv1-%s", n.ClusterID, strings.ToLower(protocol), hash)
}

// Description is the mark of a resource that was made for the named owner.
// Upstream compares descriptions byte for byte.
func Description(owner string) string {
	return fmt.Sprintf(`{"kubernetes.io/service-name":%q}`, owner)
}

// FirewallDescription is the mark of a firewall for one Service's IP.
func FirewallDescription(service, ip string) string {
	return fmt.Sprintf(`{"kubernetes.io/service-name":%q, "kubernetes.io/service-ip":%q}`, service, ip)
}

// ClusterDescription is the mark of a firewall that the cluster shares.
func ClusterDescription(clusterID string) string {
	return fmt.Sprintf(`{"kubernetes.io/cluster-id":%q}`, clusterID)
}

// RemnantDescription is the mark of a check whose orphan is being deleted.
func RemnantDescription(service, clusterID string) string {
	return fmt.Sprintf(`{"kubernetes.io/service-name":%q, "kubernetes.io/cluster-id":%q}`, service, clusterID)
}

// ServiceIn gives the Service that a description names, if any.
func ServiceIn(description string) (types.NamespacedName, bool) {
	var mark struct {
		Service string `json:"kubernetes.io/service-name"`
	}
	if json.Unmarshal([]byte(description), &mark) != nil {
		return types.NamespacedName{}, false
	}
	service := naming.ParseService(mark.Service)
	return service, service.Name != ""
}
