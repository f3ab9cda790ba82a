// Package kubeproxy plays the part of kube-proxy on simulated Nodes: it answers
// health checks and takes a traced packet on from the Node.
package kubeproxy

import (
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	healthPort = 10256
	healthPath = "/healthz"
	byNodePort = "nodePort"
)

// Proxy answers for the kube-proxy of every Node.
type Proxy struct {
	nodes    corelisters.NodeLister
	services cache.TypedIndexer[*v1.Service]
}

// New returns a proxy that reads the factory's caches.
func New(factory informers.SharedInformerFactory) (*Proxy, error) {
	services := factory.Core().V1().Services().TypedInformer()
	err := services.AddTypedIndexers(coreinformers.ServiceIndexers{byNodePort: func(svc *v1.Service) ([]string, error) {
		ports := []string{strconv.Itoa(int(svc.Spec.HealthCheckNodePort))}
		for _, port := range svc.Spec.Ports {
			ports = append(ports, strconv.Itoa(int(port.NodePort)))
		}
		return ports, nil
	}})
	return &Proxy{nodes: factory.Core().V1().Nodes().Lister(), services: services.GetTypedIndexer()}, err
}

// Probe answers a health check that has reached a Node.
func (p *Proxy) Probe(nodeName string, probe sim.Probe) bool {
	if _, err := p.nodes.Get(nodeName); err != nil {
		return false
	}
	if probe.Port == healthPort {
		return probe.Path == "" || probe.Path == healthPath
	}
	services, err := p.services.ByTypedIndex(byNodePort, strconv.Itoa(int(probe.Port)))
	return err == nil && len(services) > 0
}

// Continue takes a packet for a Service on from the Nodes that it has reached.
func (p *Proxy) Continue(trace sim.Trace, svc *v1.Service, packet sim.Packet) sim.Trace {
	for _, arrival := range trace.Arrivals {
		served := slices.ContainsFunc(svc.Spec.Ports, func(port v1.ServicePort) bool {
			listening := port.NodePort
			if arrival.Passthrough {
				listening = port.Port
			}
			return port.Protocol == packet.Protocol && port.Port == packet.Port && listening == arrival.Port
		})
		if !served {
			return trace.Drop(sim.StageNodePort, "%s has no rule for %s %d that leads to port %d of the Service", arrival.NodeName, packet.Protocol, arrival.Port, packet.Port)
		}
	}
	trace.Pass(sim.StageNodePort, "%s %d on %d Nodes", packet.Protocol, trace.Arrivals[0].Port, len(trace.Arrivals))
	return trace
}
