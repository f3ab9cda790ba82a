package aws_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func tcpFrom(port int32, cidr string) ec2types.IpPermission {
	return ec2types.IpPermission{IpProtocol: new("tcp"), FromPort: &port, ToPort: &port, IpRanges: []ec2types.IpRange{{CidrIp: &cidr}}}
}

func allFrom(groupID string) ec2types.IpPermission {
	return ec2types.IpPermission{IpProtocol: new("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &groupID}}}
}

func ownedByCluster() []elbtypes.Tag {
	return []elbtypes.Tag{{Key: new(clusterTag), Value: new("owned")}}
}

// withAndWithoutMemory runs a test once as it is, and once with a restart at each call of forget.
func withAndWithoutMemory(t *testing.T, test func(t *testing.T, forget func(*world))) {
	t.Helper()
	t.Parallel()
	t.Run("one process", func(t *testing.T) { test(t, func(*world) {}) })
	t.Run("restarts", func(t *testing.T) { test(t, (*world).restart) })
}

func TestTwoServicesShareElbSecurityGroup(t *testing.T) {
	withAndWithoutMemory(t, func(t *testing.T, forget func(*world)) {
		w := newWorld(t)
		shared := w.group("shared")
		w.extraConfig = "ElbSecurityGroup = " + shared
		w.restart()
		first, second := w.service("first"), w.service("second")
		w.ensure(first)
		w.ensure(second)
		forget(w)
		w.remove(first)
		w.expectServing(second)
		forget(w)
		w.remove(second)
		w.expectNoLeaks()
		w.Expect(w.sources(shared)).To(ConsistOf("0.0.0.0/0"))
	})
}

func TestSharedHealthRuleOutlivesItsFirstNLB(t *testing.T) {
	for _, how := range []struct{ config, annotation string }{
		{"ClusterServiceLoadBalancerHealthProbeMode = Shared", "internal=false"},
		{"", "healthcheck-port=10256"},
	} {
		t.Run(how.config+how.annotation, func(t *testing.T) {
			withAndWithoutMemory(t, func(t *testing.T, forget func(*world)) {
				w := newWorld(t, simaws.WithConfig(how.config))
				first, second := w.service("first", "type=nlb", how.annotation), w.service("second", "type=nlb", how.annotation)
				w.ensure(first)
				w.ensure(second)
				forget(w)
				w.remove(first)
				w.Expect(w.backends(second)).To(HaveEach(HaveField("Healthy", true)))
				w.expectConverged(second)
				forget(w)
				w.remove(second)
				w.expectNoLeaks()
			})
		})
	}
}

func TestARuleIsNotRevokedOnceAnotherPlanNeedsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.WithConfig("ClusterServiceLoadBalancerHealthProbeMode = Shared"))
	old, young := w.service("old", "type=nlb"), w.service("young", "type=nlb")
	w.ensure(old)
	deletion := must(w.lbs.PlanDelete(t.Context(), old))
	w.ensure(young)
	w.Expect(deletion.Apply(t.Context())).To(Succeed())
	w.Expect(w.backends(young)).To(HaveEach(HaveField("Healthy", true)))
}

func TestForeignRuleNamesOurGroupAtDeletion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc, database := w.service("web"), w.group("database")
	w.ensure(svc)
	ours := w.classic(svc).LoadBalancerDescriptions[0].SecurityGroups[0]
	foreign := ec2types.IpPermission{IpProtocol: new("tcp"), FromPort: new(int32(5432)), ToPort: new(int32(5432)), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &ours}}}
	w.authorize(database, foreign)

	w.Expect(w.tryDelete(svc)).To(And(Not(MatchError(cloudprovider.ErrPending)), remedied("from "+database)))
	w.Expect(w.LoadBalancers()).To(BeEmpty())
	w.Expect(w.sources(database)).To(ContainElement(ours))

	must(w.ec2.RevokeSecurityGroupIngress(t.Context(), &ec2.RevokeSecurityGroupIngressInput{GroupId: &database, IpPermissions: []ec2types.IpPermission{foreign}}))
	w.remove(svc)
	w.expectNoLeaks()
}

func TestGroupThatStaysInUseEndsInAnError(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.WithDelays(simaws.Delays{Release: time.Hour}))
	svc := w.service("web")
	w.ensure(svc)
	w.Expect(w.tryDelete(svc)).To(MatchError(cloudprovider.ErrPending))
	w.Clock.Advance(settle)
	w.Expect(w.tryDelete(svc)).To(And(Not(MatchError(cloudprovider.ErrPending)), remedied("network interfaces")))
}

func TestNodeGroupReachesSixtyRules(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	withRanges := func(svc *v1.Service, network, count int) *v1.Service {
		svc.Spec.LoadBalancerSourceRanges = []string{officeRange}
		for i := range count - 1 {
			svc.Spec.LoadBalancerSourceRanges = append(svc.Spec.LoadBalancerSourceRanges, fmt.Sprintf("172.%d.%d.0/24", network, i))
		}
		return svc
	}
	// Each range costs a client rule and an MTU rule.
	big := withRanges(w.service("big", "type=nlb"), 16, 24)
	w.ensure(big)
	tooBig, small := withRanges(w.service("too-big", "type=nlb"), 17, 10), w.service("small", "type=nlb")
	w.Expect(w.trySync(tooBig)).To(And(MatchError(ContainSubstring("RulesPerSecurityGroupLimitExceeded")), remedied("rules per security group")))
	w.ensure(small)
	w.expectServing(small)

	// Old and new ranges would never fit side by side.
	w.ensure(withRanges(big, 18, 24))
	w.expectServing(big)
	w.remove(big)
	w.ensure(tooBig)
	w.expectServing(tooBig)
}

func TestRulesOfOthersAreLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	extra, nodes := w.group("extra"), w.account.NodeSecurityGroup()
	classic, network := w.service("classic", "extra-security-groups="+extra), w.service("network", "type=nlb")
	w.authorize(nodes, tcpFrom(network.Spec.Ports[0].NodePort, "0.0.0.0/0"), allFrom(extra))
	for _, svc := range []*v1.Service{classic, network} {
		w.ensure(svc)
		w.remove(svc)
	}
	w.Expect(w.sources(nodes)).To(ConsistOf(nodes, extra, "0.0.0.0/0"))
}

// swapGroupByHand makes a group the only one on a CLB, and opens the Nodes to it.
func (w *world) swapGroupByHand(svc *v1.Service, groupID string) {
	w.authorize(w.account.NodeSecurityGroup(), allFrom(groupID))
	must(w.elb.ApplySecurityGroupsToLoadBalancer(w.t.Context(), &elb.ApplySecurityGroupsToLoadBalancerInput{
		LoadBalancerName: new(cloudprovider.LoadBalancerName(svc)), SecurityGroups: []string{groupID},
	}))
}

func TestAGroupAttachedByHandKeepsItsRule(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc, foreign, nodes := w.service("web"), w.group("foreign"), w.account.NodeSecurityGroup()
	w.ensure(svc)
	w.swapGroupByHand(svc, foreign)
	w.Clock.Advance(settle)
	w.Expect(describe(w.ensure(svc))).To(ConsistOf(ContainSubstring("replace the security groups")))
	w.Expect(w.sources(nodes)).To(ContainElement(foreign))
}

func TestReorderedGroupsMoveTheRule(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b, nodes := w.group("a"), w.group("b"), w.account.NodeSecurityGroup()
	svc := w.service("web", "security-groups="+a+","+b)
	w.ensure(svc)
	annotate(svc, "security-groups="+b+","+a)
	w.ensure(svc)
	w.Expect(w.sources(nodes)).To(ConsistOf(nodes, b))
}

func TestNodeGroups(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		w := newWorld(t)
		svc := w.service("web", kind)
		w.ensure(svc)
		regroup := func(groups ...string) {
			node := w.addNode(sim.InstanceSpec{})
			must(w.ec2.ModifyInstanceAttribute(t.Context(), &ec2.ModifyInstanceAttributeInput{InstanceId: new(idOf(node)), Groups: groups}))
		}
		// A Node's only group needs no tag.
		untagged := w.group("untagged")
		regroup(untagged)
		w.updateBackends(svc)
		w.Expect(len(w.sources(untagged))).To(BeNumerically(">", 1))

		regroup(w.group("one"), w.group("two"))
		w.Expect(w.updateBackends(svc).Warnings()).To(warned("AmbiguousSecurityGroup"))
		w.Expect(w.backends(svc)).To(HaveLen(5))

		w.remove(svc)
		w.Expect(w.sources(untagged)).To(HaveLen(1))
	})
}

func TestDisableSecurityGroupIngress(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		w := newWorld(t, simaws.WithConfig("DisableSecurityGroupIngress = true"))
		w.ensure(w.service("web", kind))
		w.Expect(w.sources(w.account.NodeSecurityGroup())).To(HaveLen(1))
	})
}
