package nlb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"golang.org/x/sync/errgroup"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/target"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

// destination is the target group of one route.
type destination struct {
	// have has only a name if the group does not exist.
	have              targetGroup
	members           []string
	missingAttributes attributes

	pool *target.Pool
	// ready are the changes that a listener waits for.
	ready []*cloudprovider.Change
}

func groupResource(name string) string { return "target group " + name }

// planTargetGroups gives one destination per route.
func (p *planner) planTargetGroups(ctx context.Context, routes []route, backends target.Backends) ([]destination, error) {
	destinations := make([]destination, len(routes))
	var reads errgroup.Group
	for i, r := range routes {
		reads.Go(func() error { return p.observeDestination(ctx, r, &destinations[i]) })
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for i, r := range routes {
		d := &destinations[i]
		name := groupResource(d.have.name)
		d.pool = p.Targets.NewPool(name, d.have.arn, registrar{p.ELBv2, r.group.nodePort}, d.members)
		var created *cloudprovider.Change
		if d.have.arn == "" {
			created = p.planCreateTargetGroup(d.have.name, r.group, d.pool)
		} else if d.have.health != r.group.health {
			p.planHealth(d.have, r.group.health)
		}
		if d.ready = append(d.ready, created); len(d.missingAttributes) > 0 {
			d.ready = append(d.ready, p.add(cloudprovider.Update, name, d.missingAttributes.String(), func(ctx context.Context) error {
				return p.modifyGroupAttributes(ctx, d.pool.ID, d.missingAttributes)
			}, created))
		}
		p.Targets.Plan(p.req.Plan, d.pool, backends, created)
	}
	return destinations, nil
}

func (p *planner) observeDestination(ctx context.Context, r route, d *destination) (err error) {
	if d.have, err = p.choose(r); err != nil || d.have.arn == "" {
		d.missingAttributes = p.spec.TargetGroupAttributes
		return err
	}
	if d.members, err = p.describeTargets(ctx, d.have); err != nil {
		return err
	}
	d.missingAttributes, err = p.missingGroupAttributes(ctx, d.have.arn)
	return err
}

// choose adopts the group that serves the node port, whatever its name. Failing
// that it takes the group of the right name, which may have to be made.
func (p *planner) choose(r route) (targetGroup, error) {
	name := p.namer.name(r.port, r.group)
	if i := slices.IndexFunc(p.ours, func(g targetGroup) bool { return p.haveListeners.forwardTo(g.arn) && g.sameName(r.group) }); i >= 0 {
		return p.ours[i], nil
	}
	if i := slices.IndexFunc(p.ours, func(g targetGroup) bool { return g.name == name }); i >= 0 {
		return p.ours[i], nil
	}
	for _, group := range p.allGroups {
		if group.name != name {
			continue
		}
		if other := p.otherUser(group); other != "" {
			return group, cloudprovider.WithRemedy(fmt.Errorf("%s is in use by the %s, left by an earlier Service of this name", groupResource(name), resource(other)),
				"delete that load balancer with 'cloud-controller-manager orphans --delete', or change the node port")
		}
		return group, nil
	}
	return targetGroup{name: name}, nil
}

func (p *planner) planCreateTargetGroup(name string, want settings, pool *target.Pool) *cloudprovider.Change {
	health := want.health
	input := &elbv2.CreateTargetGroupInput{
		Name: &name, VpcId: &p.VPC, TargetType: elbtypes.TargetTypeEnumInstance, Tags: p.tagList(),
		Port: &want.nodePort, Protocol: elbtypes.ProtocolEnum(want.protocol),
		HealthCheckProtocol: elbtypes.ProtocolEnum(health.protocol), HealthCheckPort: &health.port, HealthCheckPath: optional.Of(health.path),
		HealthCheckIntervalSeconds: &health.interval, HealthyThresholdCount: &health.healthy, UnhealthyThresholdCount: &health.unhealthy,
		HealthCheckTimeoutSeconds: health.timeout(),
	}
	return p.add(cloudprovider.Create, groupResource(name), fmt.Sprintf("%s %d", want.protocol, want.nodePort), func(ctx context.Context) error {
		out, err := p.ELBv2.CreateTargetGroup(ctx, input)
		if err != nil {
			return err
		}
		if len(out.TargetGroups) == 0 {
			return errors.New("AWS's answer holds no target group")
		}
		made := targetGroupOf(out.TargetGroups[0])
		pool.ID = made.arn
		p.owners.Set(made.arn, p.owner())
		p.targetGroups.Add(made.arn, made)
		return nil
	}, p.created)
}

func (p *planner) planHealth(group targetGroup, want healthCheck) {
	detail := fmt.Sprintf("health check %s:%s%s every %d s, thresholds %d and %d", want.protocol, want.port, want.path, want.interval, want.healthy, want.unhealthy)
	p.add(cloudprovider.Update, groupResource(group.name), detail, func(ctx context.Context) error {
		_, err := p.ELBv2.ModifyTargetGroup(ctx, &elbv2.ModifyTargetGroupInput{
			TargetGroupArn:      &group.arn,
			HealthCheckProtocol: elbtypes.ProtocolEnum(want.protocol), HealthCheckPort: &want.port, HealthCheckPath: optional.Of(want.path),
			HealthCheckIntervalSeconds: &want.interval, HealthyThresholdCount: &want.healthy, UnhealthyThresholdCount: &want.unhealthy,
			HealthCheckTimeoutSeconds: want.timeout(),
		})
		if err == nil {
			p.targetGroups.Edit(group.arn, func(g *targetGroup) { g.health = want })
		}
		return err
	})
}

func (p *planner) planDeleteTargetGroup(group targetGroup, after []*cloudprovider.Change) {
	p.add(cloudprovider.Delete, groupResource(group.name), "", func(ctx context.Context) error {
		_, err := p.ELBv2.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &group.arn})
		if err = api.Ignore(err, "TargetGroupNotFound"); err == nil {
			p.targetGroups.Remove(group.arn)
			p.owners.Forget(group.arn)
		}
		return err
	}, after...)
}
