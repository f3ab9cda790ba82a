package classic

import (
	"context"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
)

const schemeInternal = "internal"

// balancer is a CLB as a listing shows it.
type balancer struct {
	name, hostname, vpc string
	internal            bool
	subnets, groups     []string
	instances           []string
	health              healthCheck
	// listeners and listenerPolicies are by front port, backendPolicies by node port.
	listeners        map[int32]listener
	listenerPolicies map[int32][]string
	backendPolicies  map[int32][]string
	policies         []string
}

func (k *Kind) describe(ctx context.Context) (map[string]balancer, error) {
	all := map[string]balancer{}
	pages := elb.NewDescribeLoadBalancersPaginator(k.ELB, &elb.DescribeLoadBalancersInput{})
	err := api.EachPage(ctx, pages, func(page *elb.DescribeLoadBalancersOutput) {
		for _, raw := range page.LoadBalancerDescriptions {
			all[aws.ToString(raw.LoadBalancerName)] = balancerOf(raw)
		}
	})
	return all, err
}

func balancerOf(raw elbtypes.LoadBalancerDescription) balancer {
	b := balancer{
		name: aws.ToString(raw.LoadBalancerName), hostname: aws.ToString(raw.DNSName), vpc: aws.ToString(raw.VPCId),
		internal: aws.ToString(raw.Scheme) == schemeInternal, subnets: raw.Subnets, groups: raw.SecurityGroups,
		listeners: map[int32]listener{}, listenerPolicies: map[int32][]string{}, backendPolicies: map[int32][]string{},
	}
	for _, instance := range raw.Instances {
		b.instances = append(b.instances, aws.ToString(instance.InstanceId))
	}
	for _, description := range raw.ListenerDescriptions {
		l := description.Listener
		b.listeners[l.LoadBalancerPort] = listener{
			protocol:     strings.ToUpper(aws.ToString(l.Protocol)),
			nodeProtocol: strings.ToUpper(aws.ToString(l.InstanceProtocol)),
			nodePort:     aws.ToInt32(l.InstancePort),
			certificate:  aws.ToString(l.SSLCertificateId),
		}
		b.listenerPolicies[l.LoadBalancerPort] = description.PolicyNames
	}
	for _, backend := range raw.BackendServerDescriptions {
		b.backendPolicies[aws.ToInt32(backend.InstancePort)] = backend.PolicyNames
	}
	if raw.Policies != nil {
		b.policies = raw.Policies.OtherPolicies
	}
	if raw.HealthCheck != nil {
		b.health = healthCheckOf(raw.HealthCheck)
	}
	return b
}

// with gives a copy of a listing's shared map that has one more entry.
func with[V any](shared map[int32]V, port int32, value V) map[int32]V {
	changed := map[int32]V{}
	maps.Copy(changed, shared)
	changed[port] = value
	return changed
}

// registrar implements [target.API].
type registrar struct{ client *elb.Client }

func (r registrar) Register(ctx context.Context, name string, ids []string) error {
	_, err := r.client.RegisterInstancesWithLoadBalancer(ctx,
		&elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &name, Instances: instanceList(ids)})
	return err
}

func (r registrar) Deregister(ctx context.Context, name string, ids []string) error {
	_, err := r.client.DeregisterInstancesFromLoadBalancer(ctx,
		&elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: &name, Instances: instanceList(ids)})
	return err
}

func instanceList(ids []string) []elbtypes.Instance {
	var list []elbtypes.Instance
	for _, id := range ids {
		list = append(list, elbtypes.Instance{InstanceId: &id})
	}
	return list
}
