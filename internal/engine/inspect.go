package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Status shows the cloud beside the cluster.
type Status struct {
	Cloud         string               `json:"cloud"`
	Zones         []string             `json:"zones"`
	Instances     []InstanceStatus     `json:"instances"`
	LoadBalancers []LoadBalancerStatus `json:"loadBalancers"`
}

// InstanceStatus is an instance and its Node.
type InstanceStatus struct {
	sim.Instance
	// NodeStatus is Ready, NotReady, Uninitialized, or Absent.
	NodeStatus string `json:"nodeStatus"`
}

// LoadBalancerStatus is a load balancer and its Service.
type LoadBalancerStatus struct {
	sim.LoadBalancer
	// Service is NAMESPACE/NAME, or empty if there is none.
	Service string `json:"service"`
}

// live asks the API server, so that it is never behind a caller's own writes.
func (c *Cluster) live(ctx context.Context) (sim.Live, error) {
	var live sim.Live
	nodes, err := c.observer.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return live, fmt.Errorf("list Nodes: %w", err)
	}
	services, err := c.observer.Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return live, fmt.Errorf("list Services: %w", err)
	}
	for i := range nodes.Items {
		live.Nodes = append(live.Nodes, &nodes.Items[i])
	}
	for i := range services.Items {
		if svc := &services.Items[i]; svc.Spec.Type == v1.ServiceTypeLoadBalancer {
			live.Services = append(live.Services, svc)
		}
	}
	return live, nil
}

// Leaks gives the cloud resources that no Service or Node accounts for.
func (c *Cluster) Leaks(ctx context.Context) ([]sim.Resource, error) {
	live, err := c.live(ctx)
	if err != nil {
		return nil, err
	}
	return append([]sim.Resource{}, c.Cloud.Leaks(live)...), nil
}

// Releasing reports whether a Service still waits for its load balancer to go.
func (c *Cluster) Releasing(ctx context.Context) (bool, error) {
	services, err := c.observer.Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, fmt.Errorf("list Services: %w", err)
	}
	return slices.ContainsFunc(services.Items, func(svc v1.Service) bool {
		return slices.Contains(svc.Finalizers, service.Finalizer) && (svc.DeletionTimestamp != nil || svc.Spec.Type != v1.ServiceTypeLoadBalancer)
	}), nil
}

// Status gives the zones, the instances and the load balancers.
func (c *Cluster) Status(ctx context.Context) (Status, error) {
	status := Status{Cloud: c.Cloud.Access().Provider, Zones: c.Cloud.Zones(), Instances: []InstanceStatus{}, LoadBalancers: []LoadBalancerStatus{}}
	live, err := c.live(ctx)
	if err != nil {
		return status, err
	}
	nodes, services := map[string]string{}, map[string]string{}
	for _, node := range live.Nodes {
		nodes[node.Name] = nodeStatus(node)
	}
	for _, svc := range live.Services {
		for _, key := range append(service.Addresses(svc.Status.LoadBalancer), cloudprovider.LoadBalancerName(svc)) {
			services[key] = svc.Namespace + "/" + svc.Name
		}
	}
	for _, instance := range c.Fleet.List() {
		status.Instances = append(status.Instances, InstanceStatus{instance, cmp.Or(nodes[instance.NodeName], "Absent")})
	}
	for _, lb := range c.Cloud.LoadBalancers() {
		status.LoadBalancers = append(status.LoadBalancers, LoadBalancerStatus{lb, cmp.Or(services[lb.Name], services[lb.Address])})
	}
	return status, nil
}

func nodeStatus(node *v1.Node) string {
	ready := slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady && c.Status == v1.ConditionTrue })
	switch {
	case !initialized(node):
		return "Uninitialized"
	case ready:
		return "Ready"
	default:
		return "NotReady"
	}
}

// Trace follows a packet to NAMESPACE/NAME:PORT. The port is a number or a name,
// with /UDP after it if need be. The zero source stands for a client on the
// internet. A dropped packet is no error: see [sim.Trace.Err].
func (c *Cluster) Trace(ctx context.Context, target string, from netip.Addr) (sim.Trace, error) {
	namespace, rest, _ := strings.Cut(target, "/")
	name, port, _ := strings.Cut(rest, ":")
	if namespace == "" || name == "" || port == "" {
		return sim.Trace{}, fmt.Errorf("%q is not of the form NAMESPACE/NAME:PORT", target)
	}
	svc, err := c.observer.Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return sim.Trace{}, fmt.Errorf("%w in the namespace %s; the Services are: %s", err, namespace, c.serviceNames(ctx))
	} else if err != nil {
		return sim.Trace{}, err
	}
	packet, err := packetTo(svc, port)
	if err != nil {
		return sim.Trace{}, err
	}
	addresses := service.Addresses(svc.Status.LoadBalancer)
	if len(addresses) == 0 {
		return new(sim.Trace).Drop(sim.StageLoadBalancer, "the Service, of type %s, has no load balancer address", svc.Spec.Type), nil
	}
	// This address is set aside for documentation.
	packet.Address, packet.From = addresses[0], cmp.Or(from.Unmap(), netip.MustParseAddr("203.0.113.7"))
	trace := c.Cloud.Trace(packet)
	if trace.Err() == nil {
		trace = c.proxy.Continue(trace, svc, packet)
	}
	return trace, nil
}

// serviceNames lists the first Services of type LoadBalancer, for an error message.
func (c *Cluster) serviceNames(ctx context.Context) string {
	const shown = 20
	live, _ := c.live(ctx) // The message does without them.
	var names []string
	for _, svc := range live.Services {
		names = append(names, svc.Namespace+"/"+svc.Name)
	}
	if len(names) > shown {
		names = append(names[:shown], "...")
	}
	return cmp.Or(strings.Join(names, ", "), "(none of type LoadBalancer)")
}

// packetTo takes any number, so that a port that should be closed can be tried.
func packetTo(svc *v1.Service, text string) (sim.Packet, error) {
	text, protocol, _ := strings.Cut(text, "/")
	packet := sim.Packet{Protocol: v1.Protocol(strings.ToUpper(protocol))}
	if !slices.Contains([]v1.Protocol{"", v1.ProtocolTCP, v1.ProtocolUDP, v1.ProtocolSCTP}, packet.Protocol) {
		return packet, fmt.Errorf("no protocol %q; the protocols are TCP, UDP and SCTP", protocol)
	}
	var valid []string
	for _, port := range svc.Spec.Ports {
		number := strconv.Itoa(int(port.Port))
		if (text == number || text == port.Name) && cmp.Or(packet.Protocol, port.Protocol) == port.Protocol {
			return sim.Packet{Port: port.Port, Protocol: port.Protocol}, nil
		}
		valid = append(valid, cmp.Or(port.Name, number))
	}
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return packet, fmt.Errorf("no port %q; the Service's ports are: %s", text, strings.Join(valid, ", "))
	}
	return sim.Packet{Port: int32(number), Protocol: cmp.Or(packet.Protocol, v1.ProtocolTCP)}, nil
}

// Events gives the cluster's Events as lines of text, oldest first.
func (c *Cluster) Events(ctx context.Context) ([]string, error) {
	list, err := c.observer.Events("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list Events: %w", err)
	}
	// Timestamps have only seconds; resource versions, as numbers, tell the order.
	slices.SortFunc(list.Items, func(a, b v1.Event) int {
		return cmp.Or(cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	lines := make([]string, len(list.Items))
	for i, event := range list.Items {
		about := event.InvolvedObject
		lines[i] = fmt.Sprintf("%s %-7s %s %s %s (x%d): %s", event.LastTimestamp.Format("15:04:05"), event.Type,
			about.Kind, strings.TrimPrefix(about.Namespace+"/"+about.Name, "/"), event.Reason, max(event.Count, 1), event.Message)
	}
	return lines, nil
}
