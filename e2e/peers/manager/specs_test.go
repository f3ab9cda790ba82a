//go:build peers

package manager

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/isobar-k8s/isobar/e2e"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/engine"
)

// deployment is one way to run the controller manager.
type deployment struct {
	name   string
	target e2e.Target
	grant  grant
	flags  []string
	cloud  sim.Driver
	// denied gives the calls that the cloud's permissions refused.
	denied func(sim.Cloud) any
}

func TestSpecsOnKubeAPIServer(t *testing.T) {
	t.Parallel()
	g, server := NewWithT(t), peer.StartAPIServer(t)
	awsPolicy, err := os.ReadFile(filepath.Join(peer.Root(t), "deploy", "iam", "aws.json"))
	g.Expect(err).NotTo(HaveOccurred())
	gceRole, err := os.ReadFile(filepath.Join(peer.Root(t), "deploy", "iam", "gce.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	var role struct{ IncludedPermissions []string }
	g.Expect(yaml.Unmarshal(gceRole, &role)).To(Succeed())

	const elb = "service.beta.kubernetes.io/aws-load-balancer-"
	classic := e2e.Target{Provider: "aws", LateCreate: "CreateLoadBalancer", Refusal: "TooManyLoadBalancers"}
	nlb := classic
	nlb.Annotations = map[string]string{elb + "type": "nlb"}
	external := e2e.Target{Provider: "gce", LateCreate: "forwardingRules.insert", Refusal: "QUOTA_EXCEEDED"}
	awsCloud, gceCloud := aws.Cloud(aws.WithPolicy(string(awsPolicy))), gce.Cloud(gce.Permissions(role.IncludedPermissions...))
	awsDenied := func(cloud sim.Cloud) any { return aws.Of(cloud).Denied() }
	gceDenied := func(cloud sim.Cloud) any { return gce.From(cloud).Denials() }
	separate := []string{"--use-service-account-credentials=true", "--allocate-node-cidrs=true"}

	e2e.Specs("the controllers in this process", e2e.Target{
		Provider: "fake", LateCreate: "CreateLoadBalancer", Refusal: "QuotaExceeded", Options: []cluster.Option{cluster.Attach(server.Config)},
	})
	for _, d := range []deployment{
		{name: "chart-aws", target: nlb, grant: chart("provider=aws"), cloud: awsCloud, denied: awsDenied},
		{name: "chart-gce", target: external, grant: chart("provider=gce"), cloud: gceCloud, denied: gceDenied},
		{name: "stock-chart-aws", target: classic, grant: awsChartRole, cloud: awsCloud, denied: awsDenied},
		{name: "kops-aws", target: nlb, grant: kopsAWSRole, flags: separate, cloud: awsCloud, denied: awsDenied},
		{name: "kops-gce", target: external, grant: kopsGCERoles, flags: separate, cloud: gceCloud, denied: gceDenied},
	} {
		d.grant(t, server, d.name)
		kubeconfig := kubeconfigOf(t, server, d.name)
		d.target.Start = func(options ...cluster.Option) *cluster.Cluster { return d.start(server, kubeconfig, options) }
		e2e.Specs("the program as "+d.name, d.target)
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "e2e on kube-apiserver")
}

func (d deployment) start(server *peer.APIServer, kubeconfig string, options []cluster.Option) *cluster.Cluster {
	t := GinkgoT()
	options = append(options, cluster.WithCloud(d.cloud), cluster.Attach(server.Config), cluster.ExternalCCM())
	if d.target.Provider == "gce" && slices.Contains(d.flags, "--allocate-node-cidrs=true") {
		options = append(options, cluster.WithControllers("*", "-podcidrs"))
	}
	c := cluster.Start(t, options...)
	// The program keeps to real time, so a second answer about an instance would take 5 s.
	process := managerCommand(t, c, "cloud-controller-manager", kubeconfig, append(d.flags, "--node-monitor-period=100ms", "--cluster-cidr="+engine.PodCIDR)...).Start(t)
	DeferCleanup(func() {
		Expect(process.Stop()).To(BeZero())
		Expect(process.Output()).NotTo(ContainSubstring("is forbidden"))
		Expect(d.denied(c.Cloud())).To(BeEmpty())
	})
	return c
}

func managerCommand(t peer.T, c *cluster.Cluster, program, kubeconfig string, flags ...string) peer.Command {
	return peer.Command{Name: program, Env: c.Environ(t), Args: append([]string{
		"--cloud-provider=" + c.Cloud().Access().Provider, "--cloud-config=" + c.CloudConfig(t), "--kubeconfig=" + kubeconfig,
		"--cluster-name=" + engine.ClusterName, "--secure-port=0", "--v=2",
	}, flags...)}
}
