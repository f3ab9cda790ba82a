package nlb

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
)

// balancer is an NLB as a listing shows it.
type balancer struct {
	name, arn, hostname, vpc string
	internal, failed         bool
	subnets, groups          []string
}

func balancerOf(raw elbtypes.LoadBalancer) balancer {
	b := balancer{
		name: aws.ToString(raw.LoadBalancerName), arn: aws.ToString(raw.LoadBalancerArn),
		hostname: aws.ToString(raw.DNSName), vpc: aws.ToString(raw.VpcId),
		internal: raw.Scheme == elbtypes.LoadBalancerSchemeEnumInternal,
		failed:   raw.State != nil && raw.State.Code == elbtypes.LoadBalancerStateEnumFailed,
		groups:   raw.SecurityGroups,
	}
	for _, zone := range raw.AvailabilityZones {
		b.subnets = append(b.subnets, aws.ToString(zone.SubnetId))
	}
	return b
}

func (k *Kind) describeBalancers(ctx context.Context) (map[string]balancer, error) {
	all := map[string]balancer{}
	pages := elbv2.NewDescribeLoadBalancersPaginator(k.ELBv2, &elbv2.DescribeLoadBalancersInput{})
	err := api.EachPage(ctx, pages, func(page *elbv2.DescribeLoadBalancersOutput) {
		for _, raw := range page.LoadBalancers {
			if raw.Type == elbtypes.LoadBalancerTypeEnumNetwork {
				all[aws.ToString(raw.LoadBalancerName)] = balancerOf(raw)
			}
		}
	})
	return all, err
}

// targetGroup is a target group of the VPC as a listing shows it.
type targetGroup struct {
	name, arn string
	settings
	// balancers are the ARNs of the load balancers that forward to it.
	balancers []string
}

func (k *Kind) describeTargetGroups(ctx context.Context) (map[string]targetGroup, error) {
	all := map[string]targetGroup{}
	pages := elbv2.NewDescribeTargetGroupsPaginator(k.ELBv2, &elbv2.DescribeTargetGroupsInput{})
	err := api.EachPage(ctx, pages, func(page *elbv2.DescribeTargetGroupsOutput) {
		for _, raw := range page.TargetGroups {
			if aws.ToString(raw.VpcId) == k.VPC && raw.TargetType == elbtypes.TargetTypeEnumInstance {
				all[aws.ToString(raw.TargetGroupArn)] = targetGroupOf(raw)
			}
		}
	})
	return all, err
}

func targetGroupOf(raw elbtypes.TargetGroup) targetGroup {
	health := healthCheck{
		protocol: string(raw.HealthCheckProtocol), port: aws.ToString(raw.HealthCheckPort),
		interval: aws.ToInt32(raw.HealthCheckIntervalSeconds),
		healthy:  aws.ToInt32(raw.HealthyThresholdCount), unhealthy: aws.ToInt32(raw.UnhealthyThresholdCount),
	}
	if raw.HealthCheckProtocol != elbtypes.ProtocolEnumTcp {
		health.path = aws.ToString(raw.HealthCheckPath)
	}
	return targetGroup{
		name: aws.ToString(raw.TargetGroupName), arn: aws.ToString(raw.TargetGroupArn),
		settings: settings{aws.ToInt32(raw.Port), string(raw.Protocol), health}, balancers: raw.LoadBalancerArns,
	}
}

type listener struct {
	arn, protocol, certificate, policy string
	// group is the ARN of the target group that it forwards to.
	group string
}

// listeners are those of one NLB, by port.
type listeners map[int32]listener

func (l listeners) forwardTo(groupARN string) bool {
	for _, listener := range l {
		if listener.group == groupARN {
			return true
		}
	}
	return false
}

// describeListeners, like the reads below, takes a resource that AWS does not
// show yet for an empty one. The journal then fills in what was written.
func (k *Kind) describeListeners(ctx context.Context, arn string) (listeners, error) {
	found := listeners{}
	pages := elbv2.NewDescribeListenersPaginator(k.ELBv2, &elbv2.DescribeListenersInput{LoadBalancerArn: &arn})
	err := api.EachPage(ctx, pages, func(page *elbv2.DescribeListenersOutput) {
		for _, raw := range page.Listeners {
			l := listener{arn: aws.ToString(raw.ListenerArn), protocol: string(raw.Protocol), policy: aws.ToString(raw.SslPolicy)}
			if len(raw.Certificates) > 0 && l.protocol == protocolTLS {
				l.certificate = aws.ToString(raw.Certificates[0].CertificateArn)
			}
			if len(raw.DefaultActions) > 0 {
				l.group = aws.ToString(raw.DefaultActions[0].TargetGroupArn)
			}
			found[aws.ToInt32(raw.Port)] = l
		}
	})
	k.listeners.Replay(arn, found)
	return found, api.Ignore(err, "LoadBalancerNotFound")
}

// describeTargets leaves out draining targets, and those on another port, which are not ours.
func (k *Kind) describeTargets(ctx context.Context, group targetGroup) ([]string, error) {
	out, err := k.ELBv2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &group.arn})
	if err != nil {
		return nil, api.Ignore(err, "TargetGroupNotFound")
	}
	var ids []string
	for _, description := range out.TargetHealthDescriptions {
		health, port := description.TargetHealth, description.Target.Port
		if (health == nil || health.State != elbtypes.TargetHealthStateEnumDraining) && (port == nil || *port == group.nodePort) {
			ids = append(ids, aws.ToString(description.Target.Id))
		}
	}
	return ids, nil
}

// registrar implements [target.API] for the target groups of one node port.
type registrar struct {
	client   *elbv2.Client
	nodePort int32
}

func (r registrar) Register(ctx context.Context, arn string, ids []string) error {
	_, err := r.client.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: &arn, Targets: r.targets(ids)})
	return err
}

func (r registrar) Deregister(ctx context.Context, arn string, ids []string) error {
	_, err := r.client.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: &arn, Targets: r.targets(ids)})
	return err
}

func (r registrar) targets(ids []string) []elbtypes.TargetDescription {
	var targets []elbtypes.TargetDescription
	for _, id := range ids {
		targets = append(targets, elbtypes.TargetDescription{Id: &id, Port: &r.nodePort})
	}
	return targets
}
