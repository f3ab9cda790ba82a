package aws_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// These tests start from states that a cluster comes to have over the years.

func TestAFailingServiceStillFollowsItsNodes(t *testing.T) {
	for _, spoiled := range []string{"cross-zone-load-balancing-enabled=yes", "security-groups=sg-0123456789abcdef0"} {
		t.Run(spoiled, func(t *testing.T) {
			eachKind(t, func(t *testing.T, kind string) {
				w := newWorld(t, simaws.WithConfig(managedGroups))
				svc := w.service("web", kind, "target-node-labels=edge")
				edge := sim.InstanceSpec{Labels: map[string]string{"edge": "yes"}}
				w.addNode(edge)
				w.ensure(svc)
				annotate(svc, spoiled)
				w.restart()
				w.Expect(w.trySync(svc)).NotTo(Succeed())

				w.nodes = w.nodes[:3]
				replacement := w.addNode(edge)
				delay, _ := w.updateBackends(svc).Recheck()
				w.Expect(delay).To(BeNumerically(">", 0))
				w.Expect(w.backends(svc)).To(ConsistOf(HaveField("NodeName", replacement.Name)))

				annotate(svc, "target-node-labels==edge")
				w.Expect(w.lbs.PlanBackends(t.Context(), svc, w.nodes)).Error().To(MatchError(cloudprovider.ErrInvalid))
			})
		})
	}
}

// seeBalancersInAnotherVPC restarts the provider as that of a copy of the
// cluster, to which the region's load balancers are not in its own VPC.
func (w *world) seeBalancersInAnotherVPC() {
	target, transport := must(url.Parse(w.URL)), &http.Transport{}
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		ModifyResponse: func(r *http.Response) error {
			body, err := io.ReadAll(r.Body)
			err = errors.Join(err, r.Body.Close())
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(w.account.VPC()), []byte("vpc-other"))))
			r.Header.Del("Content-Length")
			return err
		},
	})
	w.t.Cleanup(transport.CloseIdleConnections)
	w.t.Cleanup(proxy.Close)
	w.extraConfig = fmt.Sprintf("[ServiceOverride \"elb\"]\nService = elasticloadbalancing\nRegion = us-east-1\nSigningRegion = us-east-1\nURL = %s", proxy.URL)
	w.restart()
}

func TestACopyOfTheClusterSparesTheOriginalsBalancer(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		// The security groups would be in the other VPC too, so they play no part.
		w := newWorld(t, simaws.WithConfig("DisableSecurityGroupIngress = true"))
		svc := w.service("web", kind, "security-groups="+w.group("front"))
		w.ensure(svc)
		w.seeBalancersInAnotherVPC()
		w.Calls.Reset()
		w.nodes = w.nodes[1:]
		w.Expect(w.lbs.PlanBackends(t.Context(), svc, w.nodes)).Error().To(MatchError(ContainSubstring("vpc-other")))
		w.Expect(w.trySync(svc)).To(And(MatchError(ContainSubstring("vpc-other")), remedied("recreate the Service")))
		w.remove(svc)
		w.Expect(w.Calls.Counts().Writes).To(BeZero())
	})
}

func TestAProtectedNLBKeepsServingWhenItsServiceIsDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.service("web", "type=nlb")
	w.ensure(svc)
	must(w.elbv2.ModifyLoadBalancerAttributes(t.Context(), &elbv2.ModifyLoadBalancerAttributesInput{
		LoadBalancerArn: must(w.elbv2.DescribeLoadBalancers(t.Context(), nil)).LoadBalancers[0].LoadBalancerArn,
		Attributes:      []elbtypes.LoadBalancerAttribute{{Key: new("deletion_protection.enabled"), Value: new("true")}},
	}))
	w.Expect(w.tryDelete(svc)).To(remedied("deletion protection"))
	w.expectServing(svc)
}

func TestAnotherClustersNLBRulesAreLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.WithKOps())
	svc, theirs := w.service("web", "type=nlb"), w.group("their-nodes")
	must(w.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: []string{theirs}, Tags: []ec2types.Tag{{Key: new("kubernetes.io/cluster/other"), Value: new("owned")}}}))
	leftover := tcpFrom(svc.Spec.Ports[0].NodePort, officeRange)
	leftover.IpRanges[0].Description = new("kubernetes.io/rule/nlb/client=a0123456789abcdef0123456789abcde")
	w.authorize(theirs, leftover, ec2types.IpPermission{
		IpProtocol: new("icmp"), FromPort: new(int32(3)), ToPort: new(int32(4)),
		IpRanges: []ec2types.IpRange{{CidrIp: new("192.0.2.0/24"), Description: new("kubernetes.io/rule/nlb/mtu")}},
	})
	w.ensure(svc)
	w.remove(svc)
	w.Expect(w.sources(theirs)).To(HaveLen(3))
}

func TestAnOrphansRulesStayForTheNLBThatHasItsNodePort(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	orphan := w.service("old", "type=nlb")
	w.ensure(orphan)
	w.forget(orphan)
	w.restart()
	heir := w.service("young", "type=nlb")
	heir.Spec = orphan.Spec
	w.ensure(heir)

	w.Expect(w.deleteOrphans()).To(Succeed())
	w.Expect(w.LoadBalancers()).To(HaveLen(1))
	w.expectServing(heir)
	w.restart()
	w.expectConverged(heir)
	w.remove(heir)
	w.expectNoLeaks()
}

func TestAGroupSwappedByHandKeepsItsRuleAfterARestart(t *testing.T) {
	for name, step := range map[string]func(*world){
		"repair":   func(w *world) { w.ensure(w.services[0]) },
		"deletion": func(w *world) { w.remove(w.services[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			svc, foreign, nodes := w.service("web"), w.group("foreign"), w.account.NodeSecurityGroup()
			w.ensure(svc)
			w.swapGroupByHand(svc, foreign)
			w.restart()
			step(w)
			w.Expect(w.sources(nodes)).To(ContainElement(foreign))
		})
	}
}

func TestAnInterruptedReturnToTheOwnGroupLeavesNoRule(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.service("web", "security-groups="+w.group("given"))
	w.ensure(svc)
	annotate(svc, "security-groups=")
	w.fail(sim.Fault{Call: "ec2:RevokeSecurityGroupIngress", Error: "InternalError", Times: 1})
	w.Expect(w.trySync(svc)).NotTo(Succeed())
	w.restart()
	w.ensure(svc)
	w.remove(svc)
	w.expectNoLeaks()
}

func TestTooManyGroupsCutNoTraffic(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.service("web", "security-groups="+w.group("first"))
	w.ensure(svc)
	var six []string
	for range 6 {
		six = append(six, w.group("next"))
	}
	annotate(svc, "security-groups="+strings.Join(six, ","))
	w.Expect(w.trySync(svc)).To(MatchError(ContainSubstring("at most 5")))
	w.expectServing(svc)
}

func TestLetterCaseCausesNoWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const arn = "arn:aws:iam::123456789012:server-certificate/"
	checked, certified := w.service("checked", "backend-protocol=https"), w.service("certified", "ssl-cert="+arn+"Web")
	w.ensure(checked)
	w.ensure(certified)
	annotate(checked, "backend-protocol=HTTPS")
	annotate(certified, "ssl-cert="+arn+"web")
	w.restart()
	w.expectConverged(checked)
	w.expectConverged(certified)
}
