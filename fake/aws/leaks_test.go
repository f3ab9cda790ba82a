package aws_test

import (
	"testing"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestLeaks(t *testing.T) {
	f := start(t)
	const name, podCIDR = "a0123456789abcdef0123456789abcde", "100.96.0.0/24"
	instance := f.nodes(1)[0]
	services := []*v1.Service{{ObjectMeta: metav1.ObjectMeta{UID: "01234567-89ab-cdef-0123-456789abcdef"}}}
	nodes := []*v1.Node{{ObjectMeta: metav1.ObjectMeta{Name: instance.NodeName}, Spec: v1.NodeSpec{PodCIDR: podCIDR}}}

	web := f.nlb(name, v2types.Tag{Key: new(clusterTag), Value: new("owned")}, v2types.Tag{Key: new("kubernetes.io/service-name"), Value: new("default/web")})
	rule := tcpFrom(nodePort, "0.0.0.0/0")
	rule.IpRanges[0].Description = new("kubernetes.io/rule/nlb/client=" + name)
	f.Expect(f.authorize(f.account.NodeSecurityGroup(), rule, tcpFrom(22, "0.0.0.0/0"))).To(Succeed())
	f.Expect(f.register(web.group, instance)).To(Succeed())
	f.Expect(f.createRoute(podCIDR, instance.ID)).To(Succeed())

	f.nlb("foreign")
	f.group("k8s-foreign")
	f.Expect(f.createRoute("192.168.0.0/16", must(f.account.Launch(aws.InstanceSpec{})).ID)).To(Succeed())

	kinds := func(live sim.Live) (found []string) {
		for _, leak := range f.Leaks(live) {
			found = append(found, leak.Kind)
		}
		return found
	}
	f.Expect(kinds(sim.Live{Services: services, Nodes: nodes})).To(BeEmpty())
	f.Expect(kinds(sim.Live{Services: services})).To(ConsistOf("target", "route"))
	f.group("k8s-elb-gone", ec2types.Tag{Key: new(clusterTag)})
	f.Expect(kinds(sim.Live{Nodes: nodes})).To(ConsistOf("load balancer", "target group", "security group", "security group rule"))
}
