package aws_test

import (
	"errors"
	"testing"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestOrphans(t *testing.T) {
	for name, policy := range map[string]string{"by tags": "", "without tags": simaws.UpstreamPolicy()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, ctx := newWorld(t, simaws.WithPolicy(policy), simaws.WithConfig(managedGroups)), t.Context()
			classic, network := w.service("classic"), w.service("network", "type=nlb")
			w.ensure(classic)
			w.ensure(network)
			// kOps' API balancer has the cluster's tag; the other only has a Service's kind of name.
			subnets := w.classic(classic).LoadBalancerDescriptions[0].Subnets
			const lookalike = "a0123456789abcdef0123456789abcde"
			for _, name := range []string{"api-isobar-k8s-local-abcdef", lookalike} {
				must(w.elbv2.CreateLoadBalancer(ctx, &elbv2.CreateLoadBalancerInput{Name: &name, Type: "network", Subnets: subnets, Tags: ownedByCluster()}))
			}
			w.restart()
			w.services = nil

			lister := w.lbs.(cloudprovider.LoadBalancerLister)
			listed := must(lister.List(ctx))
			w.Expect(listed).To(ConsistOf(
				And(HaveField("Address", hostname(classic)), HaveField("Owned", true), HaveField("Service.Name", "classic")),
				And(HaveField("Address", hostname(network)), HaveField("Owned", true)),
				And(HaveField("Name", lookalike), HaveField("Owned", false))))
			for _, lb := range listed {
				if plan, err := lister.PlanDeleteListed(ctx, lb); lb.Owned {
					w.Expect(must(plan, err).Apply(ctx)).To(Succeed())
				} else {
					w.Expect(err).To(MatchError(cloudprovider.ErrInvalid))
				}
			}
			w.expectNoLeaks()
			w.Expect(w.LoadBalancers()).To(HaveLen(2))
		})
	}
}

// deleteOrphans does what one run of the command does, in a new process.
func (w *world) deleteOrphans() error {
	w.restart()
	lister := w.lbs.(cloudprovider.LoadBalancerLister)
	listed, err := lister.List(w.t.Context())
	for _, lb := range listed {
		if len(w.services) == 0 || lb.Name != cloudprovider.LoadBalancerName(w.services[0]) {
			plan, failure := lister.PlanDeleteListed(w.t.Context(), lb)
			if failure == nil {
				failure = plan.Apply(w.t.Context())
			}
			err = errors.Join(err, failure)
		}
	}
	return err
}

func TestASecondRunFinishesAnOrphan(t *testing.T) {
	for _, c := range []struct{ name, kind, policy, failing string }{
		{"Classic rules", "type=clb", "", "ec2:RevokeSecurityGroupIngress"},
		{"Classic group", "type=clb", "", "ec2:DeleteSecurityGroup"},
		{"rules", "type=nlb", "", "ec2:RevokeSecurityGroupIngress"},
		{"marks on target groups", "type=nlb", "", "elbv2:AddTags"},
		{"mark on the group", "type=nlb", "", "ec2:CreateTags"},
		{"load balancer", "type=nlb", "", "elbv2:DeleteLoadBalancer"},
		{"target groups", "type=nlb", "", "elbv2:DeleteTargetGroup"},
		{"group", "type=nlb", "", "ec2:DeleteSecurityGroup"},
		{"group, without tags", "type=nlb", simaws.UpstreamPolicy(), "ec2:DeleteSecurityGroup"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, simaws.WithPolicy(c.policy), simaws.WithConfig(managedGroups))
			neighbour, orphan := w.service("neighbour", c.kind), w.service("web", c.kind)
			orphan.Spec.Ports = append(orphan.Spec.Ports, w.port(443))
			w.ensure(neighbour)
			w.ensure(orphan)
			w.forget(orphan)

			w.fail(sim.Fault{Call: c.failing, Error: "InternalError"})
			w.Expect(w.deleteOrphans()).NotTo(Succeed())
			w.Calls.ClearFaults()
			w.Expect(w.deleteOrphans()).To(Succeed())
			w.expectNoLeaks()
			w.expectServing(neighbour)
			w.Expect(w.lbs.(cloudprovider.LoadBalancerLister).List(t.Context())).To(HaveLen(1))
		})
	}
}

func TestASuccessorKeepsTheTargetGroupThatAnOrphanLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	orphan := w.service("web", "type=nlb")
	w.ensure(orphan)
	w.forget(orphan)
	w.fail(sim.Fault{Call: "elbv2:DeleteTargetGroup", Error: "InternalError"})
	w.Expect(w.deleteOrphans()).NotTo(Succeed())
	w.Calls.ClearFaults()

	w.restart()
	successor := w.service("web", "type=nlb")
	successor.Spec = orphan.Spec
	w.ensure(successor)
	w.Expect(w.deleteOrphans()).To(Succeed())
	w.expectServing(successor)
	w.expectNoLeaks()
}

func TestARemnantThatGoesMeanwhileHidesNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ensure(w.service("first", "type=nlb"))
	w.ensure(w.service("second", "type=nlb"))
	w.services = nil
	w.fail(sim.Fault{Call: "elbv2:DeleteTargetGroup", Error: "InternalError"})
	w.Expect(w.deleteOrphans()).NotTo(Succeed())
	w.Calls.ClearFaults()

	doomed := must(w.elbv2.DescribeTargetGroups(t.Context(), &elbv2.DescribeTargetGroupsInput{})).TargetGroups[0].TargetGroupArn
	w.fail(sim.Fault{Call: "elbv2:DescribeTags", Times: 1, OnHit: func() {
		must(w.elbv2.DeleteTargetGroup(t.Context(), &elbv2.DeleteTargetGroupInput{TargetGroupArn: doomed}))
	}})
	w.Expect(w.deleteOrphans()).To(Succeed())
	w.expectNoLeaks()
}
