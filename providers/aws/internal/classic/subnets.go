package classic

import (
	"context"
	"slices"
	"strings"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/subnet"
)

// planSubnets never leaves the CLB without a subnet if that can be helped. New
// zones come first. A zone holds only one subnet, so those that get another are
// swapped one at a time. Zones that are left go last.
func (p *planner) planSubnets(ctx context.Context, wanted []subnet.Subnet) error {
	// A subnet's zone never changes, so any read that shows it will do.
	attached, err := p.Subnets.Named(ctx, time.Time{}, p.have.subnets)
	if err != nil {
		return err
	}
	inZone := map[string]string{}
	for _, s := range attached {
		inZone[s.Zone] = s.ID
	}
	last := p.planAttach(subnet.IDs(slices.DeleteFunc(slices.Clone(wanted), func(s subnet.Subnet) bool { return inZone[s.Zone] != "" })), nil)
	leaving := sets.New(p.have.subnets...)
	for _, s := range wanted {
		old := inZone[s.Zone]
		if leaving.Delete(old); old != "" && old != s.ID {
			last = p.planAttach([]string{s.ID}, p.planDetach([]string{old}, last))
		}
	}
	p.planDetach(sets.List(leaving), last)
	return nil
}

func (p *planner) planAttach(ids []string, after *cloudprovider.Change) *cloudprovider.Change {
	if len(ids) == 0 {
		return nil
	}
	return p.update("attach "+strings.Join(ids, ", "), func(ctx context.Context) error {
		_, err := p.ELB.AttachLoadBalancerToSubnets(ctx, &elb.AttachLoadBalancerToSubnetsInput{LoadBalancerName: &p.req.Name, Subnets: ids})
		return err
	}, func(b *balancer) { b.subnets = sets.List(sets.New(b.subnets...).Insert(ids...)) }, after)
}

func (p *planner) planDetach(ids []string, after *cloudprovider.Change) *cloudprovider.Change {
	if len(ids) == 0 {
		return nil
	}
	change := p.update("detach "+strings.Join(ids, ", "), func(ctx context.Context) error {
		_, err := p.ELB.DetachLoadBalancerFromSubnets(ctx, &elb.DetachLoadBalancerFromSubnetsInput{LoadBalancerName: &p.req.Name, Subnets: ids})
		if api.HasCode(err, "InvalidConfigurationRequest") {
			return cloudprovider.WithRemedy(err, "a CLB cannot give up its only subnet: add a subnet of another zone to the subnets annotation until the swap is done")
		}
		return err
	}, func(b *balancer) { b.subnets = sets.List(sets.New(b.subnets...).Delete(ids...)) }, after)
	change.Disruptive = true
	return change
}
