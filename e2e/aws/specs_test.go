package aws_test

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// world is one spec's cluster.
type world struct {
	*cluster.Cluster
	ctx      context.Context
	account  *aws.Account
	ec2      *ec2.Client
	services corev1.ServiceInterface
}

func start(ctx context.Context, mode []cluster.Option, options ...cluster.Option) *world {
	c := startCluster(slices.Concat([]cluster.Option{cluster.WithCloud(aws.Cloud())}, mode, options)...)
	account := aws.Of(c.Cloud())
	return &world{c, ctx, account, ec2.NewFromConfig(account.AdminConfig()), c.Client().CoreV1().Services(metav1.NamespaceDefault)}
}

// await runs the clock fast until what look gives matches.
func (w *world) await(look any, matcher OmegaMatcher) {
	GinkgoHelper()
	defer w.Hurry(clockStep, poll)()
	Eventually(look, time.Minute, poll).Should(matcher)
}

// create makes a Service. Annotations are "name=value", without their prefix.
func (w *world) create(name string, annotations ...string) {
	svc := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}},
	}
	for _, pair := range annotations {
		key, value, _ := strings.Cut(pair, "=")
		svc.Annotations[prefix+key] = value
	}
	must(w.services.Create(w.ctx, svc, metav1.CreateOptions{}))
}

func (w *world) expose(name string, annotations ...string) {
	GinkgoHelper()
	w.create(name, annotations...)
	w.await(w.service(name), HaveField("Status.LoadBalancer.Ingress", HaveLen(1)))
}

func (w *world) service(name string) func() (*v1.Service, error) {
	return func() (*v1.Service, error) { return w.services.Get(w.ctx, name, metav1.GetOptions{}) }
}

func (w *world) delete(name string) {
	Expect(w.services.Delete(w.ctx, name, metav1.DeleteOptions{})).To(Succeed())
}

func (w *world) awaitGone(name string) {
	GinkgoHelper()
	w.await(func() []v1.Service { return must(w.services.List(w.ctx, metav1.ListOptions{})).Items }, Not(ContainElement(HaveField("Name", name))))
	Expect(w.Leaks(GinkgoT())).To(BeEmpty())
}

// awaitWarning waits for an Event on the object whose message has all the parts.
func (w *world) awaitWarning(object string, parts ...string) {
	GinkgoHelper()
	matchers := []OmegaMatcher{HaveField("Type", v1.EventTypeWarning), HaveField("InvolvedObject.Name", object)}
	for _, part := range parts {
		matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
	}
	w.await(func() []v1.Event { return must(w.Client().CoreV1().Events("").List(w.ctx, metav1.ListOptions{})).Items }, ContainElement(And(matchers...)))
}

func (w *world) node(name string) func() (*v1.Node, error) {
	return func() (*v1.Node, error) { return w.Client().CoreV1().Nodes().Get(w.ctx, name, metav1.GetOptions{}) }
}

func initialized() OmegaMatcher {
	return HaveField("Spec.Taints", Not(ContainElement(HaveField("Key", cloudprovider.UninitializedTaint))))
}

// ownSpecs show that what is particular to AWS reaches the user.
func ownSpecs(mode []cluster.Option) {
	It("stops only the Service with a bad annotation, and warns of a misspelt one", func(ctx SpecContext) {
		w := start(ctx, mode)
		w.create("bad", "connection-idle-timeout=1h")
		w.awaitWarning("bad", prefix+"connection-idle-timeout", `"1h"`, "a number from 1 to 4000")
		Expect(w.Calls().Writes).To(BeZero())
		w.expose("typo", "type=nlb", "interal=true")
		w.awaitWarning("typo", prefix+"interal")
		w.delete("bad")
		w.awaitGone("bad")
	})

	It("leaves a Service to the AWS Load Balancer Controller, and releases it on deletion", func(ctx SpecContext) {
		w := start(ctx, mode)
		w.create("theirs", "type=external", "scheme=internal")
		w.await(w.service("theirs"), HaveField("Finalizers", ContainElement(service.Finalizer)))
		w.delete("theirs")
		w.awaitGone("theirs")
		Expect(w.Calls().Writes).To(BeZero())
	})

	It("names the quota that stops a CLB, and leaves no security group", func(ctx SpecContext) {
		w := start(ctx, mode)
		w.account.SetQuotas(aws.Quotas{ClassicLoadBalancers: 1})
		w.expose("first")
		w.create("second")
		w.awaitWarning("second", "TooManyLoadBalancers", "raise the region's quota")
		w.delete("second")
		w.awaitGone("second")
	})

	It("names the foreign rule that holds up a deletion", func(ctx SpecContext) {
		w := start(ctx, mode)
		w.expose("web")
		ours := must(w.ec2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{
			Filters: []ec2types.Filter{{Name: new("group-name"), Values: []string{"k8s-elb-*"}}},
		})).SecurityGroups[0].GroupId
		nodes := w.account.NodeSecurityGroup()
		ssh := []ec2types.IpPermission{{IpProtocol: new("tcp"), FromPort: new(int32(22)), ToPort: new(int32(22)), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: ours}}}}
		must(w.ec2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &nodes, IpPermissions: ssh}))
		w.delete("web")
		w.awaitWarning("web", "remove the rules that name "+*ours+" from "+nodes)
		must(w.ec2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: &nodes, IpPermissions: ssh}))
		w.awaitGone("web")
	})

	It("holds back only the Nodes that need the topology call while it fails", func(ctx SpecContext) {
		w := start(ctx, mode)
		w.AddFault(GinkgoT(), sim.Fault{Call: "DescribeInstanceTopology", Error: "InternalError"})
		gpu := w.AddInstances(GinkgoT(), 1, sim.InstanceSpec{Type: "p5.48xlarge"})[0].NodeName
		plain := w.AddInstances(GinkgoT(), 1, sim.InstanceSpec{Type: "c7g.large"})[0].NodeName
		w.await(w.node(plain), And(initialized(), HaveField("Labels", HaveKey("topology.k8s.aws/zone-id"))))
		w.awaitWarning(gpu, "topology")
		Expect(w.node(gpu)()).NotTo(initialized())
		w.ClearFaults()
		w.await(w.node(gpu), And(initialized(), HaveField("Labels", HaveKey("topology.k8s.aws/network-node-layer-1"))))
	})

	It("tags instances, and makes no call for them after a restart", func(ctx SpecContext) {
		w := start(ctx, mode, cluster.WithControllers("*", "tagging"), cluster.WithManager(func(opts *manager.Options) {
			opts.Tagging.Tags, opts.Tagging.Resources = map[string]string{"team": "web"}, []string{"instance"}
		}))
		for _, instance := range w.Instances() {
			w.await(w.node(instance.NodeName), HaveField("Labels", HaveKey("k8s.io/cloud-provider-aws")))
		}
		tagged := must(w.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: new("tag:team"), Values: []string{"web"}}}}))
		Expect(tagged.Reservations).To(HaveLen(3))
		w.StopManager(GinkgoT())
		w.ResetCalls()
		w.StartManager(GinkgoT())
		w.Settle(GinkgoT())
		Expect(w.Calls().Writes).To(BeZero())
	})
}
