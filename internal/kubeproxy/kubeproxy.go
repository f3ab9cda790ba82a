// Package kubeproxy plays the part of kube-proxy on simulated Nodes: it answers
// health checks, and takes a traced packet on from the Node to a Pod.
package kubeproxy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/component"
)

const (
	healthPort = 10256
	healthPath = "/healthz"
)

// Proxy answers for the kube-proxy of every Node.
type Proxy struct {
	nodes      *component.Cache[*v1.Node]
	byNodePort func(port string) []*v1.Service
	slicesOf   func(service cache.ObjectName) []*discoveryv1.EndpointSlice
	// slicesOn takes a Service's name followed by a space and a Node's.
	slicesOn func(key string) []*discoveryv1.EndpointSlice
}

// New returns a proxy that reads the factory's caches.
func New(factory informers.SharedInformerFactory) *Proxy {
	env := component.Env{Informers: factory}
	lists := env.EndpointSlices()
	return &Proxy{
		nodes:    env.Nodes(),
		slicesOf: component.SlicesByService(lists),
		slicesOn: lists.Index("service and node", func(slice *discoveryv1.EndpointSlice) []string {
			keys := make([]string, len(slice.Endpoints))
			for i, endpoint := range slice.Endpoints {
				keys[i] = localKey(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName], ptr.Deref(endpoint.NodeName, ""))
			}
			return keys
		}),
		byNodePort: env.Services().Index("nodePort", func(svc *v1.Service) []string {
			ports := []string{strconv.Itoa(int(svc.Spec.HealthCheckNodePort))}
			for _, port := range svc.Spec.Ports {
				ports = append(ports, strconv.Itoa(int(port.NodePort)))
			}
			return ports
		}),
	}
}

func localKey(namespace, service, nodeName string) string {
	return namespace + "/" + service + " " + nodeName
}

func local(svc *v1.Service) bool {
	return svc.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal
}

// Probe answers a health check that has reached a Node. A Service's health check
// port passes where it has a ready Pod, and a node port if it leads to a Pod.
func (p *Proxy) Probe(nodeName string, probe sim.Probe) bool {
	if _, registered := p.nodes.Get("", nodeName); !registered {
		return false
	}
	if probe.Port == healthPort {
		return probe.Path == "" || probe.Path == healthPath
	}
	return slices.ContainsFunc(p.byNodePort(strconv.Itoa(int(probe.Port))), func(svc *v1.Service) bool {
		checksHealth := probe.Port == svc.Spec.HealthCheckNodePort
		if checksHealth && probe.Path == "" {
			return true // The port is open whatever its answer would be.
		}
		return slices.ContainsFunc(svc.Spec.Ports, func(port v1.ServicePort) bool {
			if !checksHealth && (port.NodePort != probe.Port || port.Protocol != v1.ProtocolTCP) {
				return false
			}
			to, found := p.pick(svc, port, nodeName)
			return found && (to.ready || !checksHealth)
		})
	})
}

// Continue takes a packet for a Service on from the Nodes that it has reached.
func (p *Proxy) Continue(trace sim.Trace, svc *v1.Service, packet sim.Packet) sim.Trace {
	i := slices.IndexFunc(svc.Spec.Ports, func(port v1.ServicePort) bool { return port.Protocol == packet.Protocol && port.Port == packet.Port })
	for _, arrival := range trace.Arrivals {
		if i < 0 || (arrival.Passthrough && arrival.Port != packet.Port) || (!arrival.Passthrough && arrival.Port != svc.Spec.Ports[i].NodePort) {
			return trace.Drop(sim.StageNodePort, "%s has no rule for %s %d that leads to port %d of the Service", arrival.NodeName, packet.Protocol, arrival.Port, packet.Port)
		}
	}
	trace.Pass(sim.StageNodePort, "%s %d on %d Nodes", packet.Protocol, trace.Arrivals[0].Port, len(trace.Arrivals))
	var to target
	for _, arrival := range slices.Backward(trace.Arrivals) {
		var found bool
		switch to, found = p.pick(svc, svc.Spec.Ports[i], arrival.NodeName); {
		case !found && local(svc):
			return trace.Drop(sim.StagePod, "externalTrafficPolicy is Local, and %s has no ready Pod for port %d", arrival.NodeName, packet.Port)
		case !found:
			return trace.Drop(sim.StagePod, "no ready Pod with the labels %q serves port %d", labels.Set(svc.Spec.Selector), packet.Port)
		}
	}
	trace.Pass(sim.StagePod, "%s", to)
	return trace
}

// target is an endpoint that takes a port's traffic.
type target struct {
	*discoveryv1.Endpoint
	port  int32
	ready bool
}

func (t target) String() string {
	pod := cmp.Or(t.TargetRef, &v1.ObjectReference{Name: "an endpoint"}).Name
	return fmt.Sprintf("%s at %s port %d, on %s", pod, t.Addresses[0], t.port, ptr.Deref(t.NodeName, "no Node"))
}

// pick gives an endpoint to which a Node would send a port's traffic: a ready
// one or, failing that, one that still serves while it terminates.
func (p *Proxy) pick(svc *v1.Service, port v1.ServicePort, nodeName string) (to target, found bool) {
	lists := p.slicesOn(localKey(svc.Namespace, svc.Name, nodeName))
	if !local(svc) {
		lists = append(lists, p.slicesOf(cache.MetaObjectToName(svc))...)
	}
	for _, slice := range lists {
		at := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port.Name && p.Port != nil })
		for i := range slice.Endpoints {
			e := &slice.Endpoints[i]
			if at < 0 || (local(svc) && ptr.Deref(e.NodeName, "") != nodeName) {
				continue
			}
			if ptr.Deref(e.Conditions.Ready, true) {
				return target{e, *slice.Ports[at].Port, true}, true
			}
			if ptr.Deref(e.Conditions.Serving, true) && ptr.Deref(e.Conditions.Terminating, false) {
				to, found = target{e, *slice.Ports[at].Port, false}, true
			}
		}
	}
	return to, found
}
