package fake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/internal/wire"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

const (
	createWindow = 5 * time.Second
	// kubeProxyPort answers the health checks of the Cluster traffic policy.
	kubeProxyPort = 10256
)

type loadBalancers struct{ *cloud }

func (loadBalancers) Traits() cloudprovider.LoadBalancerTraits {
	return cloudprovider.LoadBalancerTraits{CreateWindow: createWindow}
}

// desired is pure: it gives the parts that a Service asks for.
func (l loadBalancers) desired(svc *v1.Service, backends []cloudprovider.Node) (wire.Parts, error) {
	sources, err := cloudprovider.SourceRanges(svc)
	if err != nil {
		return wire.Parts{}, err
	}
	if ip := svc.Spec.LoadBalancerIP; ip != "" {
		return wire.Parts{}, cloudprovider.Invalid("spec.loadBalancerIP is %q, but the fake cloud chooses all addresses; leave it empty", ip)
	}
	meta := wire.Meta{Name: cloudprovider.LoadBalancerName(svc), Cluster: l.cfg.ClusterName, Service: svc.Namespace + "/" + svc.Name}
	want := wire.Parts{
		Meta:     meta,
		Firewall: &wire.Firewall{Meta: meta, Sources: sources},
		Pool:     &wire.Pool{Meta: meta, Members: members(backends), HealthPort: kubeProxyPort, HealthPath: "/healthz"},
		Balancer: &wire.Balancer{Meta: meta},
	}
	if svc.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		want.Pool.HealthPort = svc.Spec.HealthCheckNodePort
	}
	for _, port := range svc.Spec.Ports {
		if port.NodePort == 0 {
			return wire.Parts{}, cloudprovider.Invalid("port %d has no node port; leave spec.allocateLoadBalancerNodePorts true", port.Port)
		}
		want.Balancer.Listeners = append(want.Balancer.Listeners, wire.Listener{Protocol: port.Protocol, Port: port.Port, InstancePort: port.NodePort})
	}
	return want, nil
}

func members(backends []cloudprovider.Node) []string {
	var ids []string
	for _, node := range backends {
		if id, err := instanceID(node.ProviderID); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (l loadBalancers) Plan(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	want, err := l.desired(svc, backends)
	if err != nil {
		return nil, err
	}
	have, err := call(ctx, l.cloud, wire.DescribeLoadBalancer, want.Name)
	if err != nil {
		return nil, err
	}
	plan := &cloudprovider.Plan{Status: func() v1.LoadBalancerStatus { return status(have.Balancer) }}

	if firewall := "firewall " + want.Name; have.Firewall == nil {
		plan.Add(write(l.cloud, cloudprovider.Create, firewall, fmt.Sprint("from ", want.Firewall.Sources), wire.CreateFirewall, want.Firewall, &have.Firewall))
	} else if !slices.Equal(have.Firewall.Sources, want.Firewall.Sources) {
		plan.Add(write(l.cloud, cloudprovider.Update, firewall, fmt.Sprint("from ", have.Firewall.Sources, " -> ", want.Firewall.Sources), wire.UpdateFirewall, want.Firewall, &have.Firewall))
	}
	pooled := l.planPool(plan, &have, want.Pool)
	if balancer := "load balancer " + want.Name; have.Balancer == nil {
		plan.Add(write(l.cloud, cloudprovider.Create, balancer, listeners(want.Balancer), wire.CreateLoadBalancer, want.Balancer, &have.Balancer), pooled)
	} else if !slices.Equal(have.Balancer.Listeners, want.Balancer.Listeners) {
		change := write(l.cloud, cloudprovider.Update, balancer, listeners(have.Balancer)+" -> "+listeners(want.Balancer), wire.UpdateLoadBalancer, want.Balancer, &have.Balancer)
		change.Disruptive = slices.ContainsFunc(have.Balancer.Listeners, func(old wire.Listener) bool { return !slices.Contains(want.Balancer.Listeners, old) })
		plan.Add(change)
	}
	return plan, nil
}

func (l loadBalancers) planPool(plan *cloudprovider.Plan, have *wire.Parts, want *wire.Pool) *cloudprovider.Change {
	resource, detail := "pool "+want.Name, fmt.Sprintf("%d members, checked on port %d", len(want.Members), want.HealthPort)
	switch {
	case have.Pool == nil:
		return plan.Add(write(l.cloud, cloudprovider.Create, resource, detail, wire.CreatePool, want, &have.Pool))
	case have.Pool.HealthPort != want.HealthPort || !slices.Equal(have.Pool.Members, want.Members):
		return plan.Add(write(l.cloud, cloudprovider.Update, resource, detail, wire.UpdatePool, want, &have.Pool))
	default:
		return nil
	}
}

// write is the change that sends a part, and keeps the cloud's answer.
func write[Part any](c *cloud, verb cloudprovider.Verb, resource, detail string, method rpc.Method[Part, Part], want *Part, result **Part) cloudprovider.Change {
	return cloudprovider.Change{Verb: verb, Resource: resource, Detail: detail, Do: func(ctx context.Context) error {
		written, err := call(ctx, c, method, *want)
		*result = &written
		return err
	}}
}

func listeners(balancer *wire.Balancer) string {
	var texts []string
	for _, listener := range balancer.Listeners {
		texts = append(texts, fmt.Sprintf("%s %d:%d", listener.Protocol, listener.Port, listener.InstancePort))
	}
	return strings.Join(texts, ", ")
}

func status(balancer *wire.Balancer) v1.LoadBalancerStatus {
	if balancer == nil {
		return v1.LoadBalancerStatus{}
	}
	return v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{IP: balancer.Address.String(), IPMode: new(v1.LoadBalancerIPModeProxy)}}}
}

func (l loadBalancers) PlanBackends(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	have, err := call(ctx, l.cloud, wire.DescribeLoadBalancer, cloudprovider.LoadBalancerName(svc))
	if err != nil {
		return nil, err
	}
	if have.Pool == nil {
		return nil, errors.New("the load balancer has no pool")
	}
	plan, want := &cloudprovider.Plan{}, *have.Pool
	want.Members = members(backends)
	l.planPool(plan, &have, &want)
	return plan, nil
}

func (l loadBalancers) PlanDelete(ctx context.Context, svc *v1.Service) (*cloudprovider.Plan, error) {
	return l.PlanDeleteListed(ctx, cloudprovider.LoadBalancer{Name: cloudprovider.LoadBalancerName(svc)})
}

func (l loadBalancers) PlanDeleteListed(ctx context.Context, lb cloudprovider.LoadBalancer) (*cloudprovider.Plan, error) {
	have, err := call(ctx, l.cloud, wire.DescribeLoadBalancer, lb.Name)
	if err != nil {
		return nil, err
	}
	plan := &cloudprovider.Plan{}
	deleteIf := func(exists bool, kind string, method rpc.Method[string, rpc.None], after *cloudprovider.Change) *cloudprovider.Change {
		if !exists {
			return nil
		}
		return plan.Add(cloudprovider.Change{
			Verb: cloudprovider.Delete, Resource: kind + " " + lb.Name, Disruptive: true,
			Do: func(ctx context.Context) error { return remove(ctx, l.cloud, method, lb.Name) },
		}, after)
	}
	unused := deleteIf(have.Balancer != nil, "load balancer", wire.DeleteLoadBalancer, nil)
	deleteIf(have.Pool != nil, "pool", wire.DeletePool, unused)
	deleteIf(have.Firewall != nil, "firewall", wire.DeleteFirewall, nil)
	return plan, nil
}

func (l loadBalancers) List(ctx context.Context) ([]cloudprovider.LoadBalancer, error) {
	listed, err := call(ctx, l.cloud, wire.ListLoadBalancers, rpc.None{})
	var all []cloudprovider.LoadBalancer
	for _, parts := range listed {
		namespace, name, _ := strings.Cut(parts.Service, "/")
		lb := cloudprovider.LoadBalancer{Name: parts.Name, Service: types.NamespacedName{Namespace: namespace, Name: name}, Owned: parts.Cluster == l.cfg.ClusterName}
		if parts.Balancer != nil {
			lb.Address = parts.Balancer.Address.String()
		}
		all = append(all, lb)
	}
	return all, err
}
