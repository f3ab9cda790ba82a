// Package endpoints lists the Pods behind each Service, as EndpointSlices and
// as Endpoints.
package endpoints

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"
	netutils "k8s.io/utils/net"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// source follows Services and their Pods, for either form of list.
type source struct {
	*loop.Queue[cache.ObjectName]
	env      component.Env
	services *component.Cache[*v1.Service]
	selected func(namespace string, selector labels.Selector) []*v1.Pod
}

func newSource(env component.Env, name string, sync func(context.Context, cache.ObjectName) error) source {
	s, pods := source{Queue: component.NewQueue(env, name, sync), env: env, services: env.Services()}, env.Pods()
	selectors := component.FollowSelectors(s.services, component.ServiceSelector, s.Add)
	s.selected = selectors.Pods(pods)
	pods.OnEach(func(pod *v1.Pod) {
		if pod.Status.PodIP != "" {
			selectors.Each(pod, s.Add)
		}
	})
	return s
}

// rest ends the sync of a Service with so many Pods. Each sync reads them all,
// so that of a large one lets changes gather before the next.
func (s source) rest(ctx context.Context, pods int) {
	const few, perPod = 200, 100 * time.Microsecond
	_ = loop.Sleep(ctx, s.env.Clock, time.Duration(pods-few)*perPod) // It fails only at the end.
}

func selects(svc *v1.Service) bool { return !labels.MatchesNothing(component.ServiceSelector(svc)) }

// cohort is those of a Service's Pods that resolve its ports alike.
type cohort struct {
	ports     []discoveryv1.EndpointPort
	endpoints []discoveryv1.Endpoint
}

// podsOf gives the Pods that a Service selects, by name.
func (s source) podsOf(svc *v1.Service) []*v1.Pod {
	pods := s.selected(svc.Namespace, component.ServiceSelector(svc))
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// cohortsOf groups those of a Service's Pods that have an address of the family.
func cohortsOf(svc *v1.Service, pods []*v1.Pod, family v1.IPFamily) []*cohort {
	byPorts := map[string]*cohort{}
	for _, pod := range pods {
		i := slices.IndexFunc(pod.Status.PodIPs, func(ip v1.PodIP) bool { return netutils.IsIPv6String(ip.IP) == (family == v1.IPv6Protocol) })
		ports := resolvePorts(svc, pod)
		if i < 0 || podstate.Finished(pod) || (len(ports) == 0 && len(svc.Spec.Ports) > 0) {
			continue
		}
		key := portsKey(ports)
		if byPorts[key] == nil {
			byPorts[key] = &cohort{ports: ports}
		}
		byPorts[key].endpoints = append(byPorts[key].endpoints, endpointOf(svc, pod, pod.Status.PodIPs[i].IP))
	}
	var sorted []*cohort
	for _, key := range slices.Sorted(maps.Keys(byPorts)) {
		sorted = append(sorted, byPorts[key])
	}
	return sorted
}

func portsKey(ports []discoveryv1.EndpointPort) string {
	var key []byte
	for _, port := range ports {
		encoded, _ := port.Marshal() // Generated code that cannot fail.
		key = fmt.Appendf(key, "%x,", encoded)
	}
	return string(key)
}

func endpointOf(svc *v1.Service, pod *v1.Pod, ip string) discoveryv1.Endpoint {
	serving, terminating := podstate.Ready(pod), pod.DeletionTimestamp != nil
	endpoint := discoveryv1.Endpoint{
		Addresses: []string{ip},
		Conditions: discoveryv1.EndpointConditions{
			Ready: new(svc.Spec.PublishNotReadyAddresses || (serving && !terminating)), Serving: &serving, Terminating: &terminating,
		},
		TargetRef: &v1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	}
	if pod.Spec.NodeName != "" {
		endpoint.NodeName = &pod.Spec.NodeName
	}
	if pod.Spec.Hostname != "" && pod.Spec.Subdomain == svc.Name {
		endpoint.Hostname = &pod.Spec.Hostname
	}
	return endpoint
}

// resolvePorts leaves out a named port that the Pod does not have.
func resolvePorts(svc *v1.Service, pod *v1.Pod) []discoveryv1.EndpointPort {
	var ports []discoveryv1.EndpointPort
	for i := range svc.Spec.Ports {
		port := &svc.Spec.Ports[i]
		if number := targetPort(port, pod); number != 0 {
			ports = append(ports, discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, Port: &number, AppProtocol: port.AppProtocol})
		}
	}
	return ports
}

func targetPort(port *v1.ServicePort, pod *v1.Pod) int32 {
	if port.TargetPort.Type == intstr.Int {
		return port.TargetPort.IntVal
	}
	for _, candidate := range podstate.Ports(pod) {
		if candidate.Name == port.TargetPort.StrVal && candidate.Protocol == port.Protocol {
			return candidate.ContainerPort
		}
	}
	return 0
}

// listLabels gives the labels of a Service's lists.
func listLabels(svc *v1.Service, managerKey, manager string) map[string]string {
	set := component.With(svc.Labels, managerKey, manager)
	if svc.Spec.ClusterIP == v1.ClusterIPNone {
		set[v1.IsHeadlessService] = ""
	}
	return set
}
