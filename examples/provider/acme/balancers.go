package acme

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/isobar-k8s/isobar/cloudprovider"
	v1 "k8s.io/api/core/v1"

	"example.com/provider/acmeapi"
)

// kubeProxyPort answers the health checks of the Cluster traffic policy.
const kubeProxyPort = 10256

type balancers cloud

func (balancers) Traits() cloudprovider.LoadBalancerTraits {
	return cloudprovider.LoadBalancerTraits{CreateWindow: 5 * time.Second}
}

// desired is pure, so it can be tested without a cloud.
func desired(svc *v1.Service, backends []cloudprovider.Node) (acmeapi.BalancerSpec, error) {
	sources, err := cloudprovider.SourceRanges(svc)
	spec := acmeapi.BalancerSpec{Ports: map[int32]int32{}, HealthPort: kubeProxyPort, Sources: sources}
	if svc.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		spec.HealthPort = svc.Spec.HealthCheckNodePort
	}
	for _, port := range svc.Spec.Ports {
		if port.Protocol != v1.ProtocolTCP || port.NodePort == 0 {
			return spec, cloudprovider.Invalid("port %d must be TCP and have a node port", port.Port)
		}
		spec.Ports[port.Port] = port.NodePort
	}
	for _, node := range backends {
		if id, err := serverID(node); err == nil {
			spec.ServerIDs = append(spec.ServerIDs, id)
		}
	}
	return spec, err
}

// Plan compares what is wanted with what is there, and writes nothing itself.
func (b balancers) Plan(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	want, err := desired(svc, backends)
	if err != nil {
		return nil, err
	}
	name := cloudprovider.LoadBalancerName(svc)
	have, err := b.api.GetBalancer(ctx, name)
	if err != nil {
		return nil, mark(err)
	}
	plan := &cloudprovider.Plan{Status: func() v1.LoadBalancerStatus { return status(have) }}
	change := cloudprovider.Change{Verb: cloudprovider.Create, Resource: "balancer " + name, Do: func(ctx context.Context) (err error) {
		have, err = b.api.PutBalancer(ctx, acmeapi.Balancer{Name: name, Spec: want})
		return mark(err)
	}}
	switch {
	case have == nil:
		plan.Add(change)
	case !reflect.DeepEqual(have.Spec, want):
		change.Verb, change.Detail = cloudprovider.Update, fmt.Sprintf("%+v -> %+v", have.Spec, want)
		plan.Add(change)
	}
	return plan, nil
}

func status(balancer *acmeapi.Balancer) v1.LoadBalancerStatus {
	if balancer == nil {
		return v1.LoadBalancerStatus{}
	}
	return v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{IP: balancer.IP.String(), IPMode: new(v1.LoadBalancerIPModeProxy)}}}
}

// PlanBackends has no cheaper way, since a full plan is one call.
func (b balancers) PlanBackends(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	return b.Plan(ctx, svc, backends)
}

// PlanDelete goes by the name alone, whatever the Service says by now.
func (b balancers) PlanDelete(ctx context.Context, svc *v1.Service) (*cloudprovider.Plan, error) {
	name, plan := cloudprovider.LoadBalancerName(svc), &cloudprovider.Plan{}
	have, err := b.api.GetBalancer(ctx, name)
	if err != nil {
		return nil, mark(err)
	}
	if have != nil {
		plan.Add(cloudprovider.Change{Verb: cloudprovider.Delete, Resource: "balancer " + name, Disruptive: true, Do: func(ctx context.Context) error {
			return mark(b.api.DeleteBalancer(ctx, name))
		}})
	}
	return plan, nil
}
