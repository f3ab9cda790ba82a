//go:build peers

// Package aws_test runs upstream's AWS controller manager, unchanged, on the
// simulator, and swaps it with Isobar's.
package aws_test

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/isobar-k8s/isobar/e2e/internal/backends"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

func TestUpstreamRunsOnTheSimulator(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	isobar := func(args ...string) peer.Command {
		return peer.Command{Name: "isobar", Args: append([]string{"--dir", dir}, args...)}
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	up := isobar(append(
		[]string{"up", "--cloud", "aws", "--external-ccm", "--", peer.Path(t, upstreamBinary), "--node-monitor-period=200ms"},
		managerFlags(kubeconfig, filepath.Join(dir, "cloud.conf"))...,
	)...).Start(t)
	// SIGTERM, unlike the usual kill, also reaches the command.
	t.Cleanup(func() { up.Stop() })
	up.AwaitOutput(t, "ready")

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	config.QPS = -1
	o := newObserver(t, kubernetes.NewForConfigOrDie(config))
	o.awaitNodes(3)
	o.Expect(o.nodes()).To(HaveEach(HaveField("Labels", HaveKeyWithValue("topology.k8s.aws/zone-id", HavePrefix("use1-az")))))

	o.check(backends.Run(t.Context(), o.client, metav1.NamespaceDefault))
	o.expose(service("clb", nil, fromOffice), service("nlb", annotations{"type": "nlb"}, fromOffice))
	for _, target := range []string{"default/clb:80", "default/nlb:80"} {
		o.Eventually(func() peer.Result { return isobar("trace", target, "--from", "203.0.113.9").Try(t) }).Should(HaveField("ExitCode", 0))
		o.Expect(isobar("trace", target, "--from", "198.51.100.9").Try(t)).To(And(HaveField("ExitCode", 1), HaveField("Stdout", ContainSubstring("no rule of"))))
	}

	victim := o.nodes()[0].Name
	isobar("instance", "stop", victim).Run(t)
	o.Eventually(o.nodes).Should(ContainElement(HaveField("Spec.Taints", ContainElement(HaveField("Key", cloudapi.TaintNodeShutdown)))))
	isobar("instance", "terminate", victim).Run(t)
	o.awaitNodes(2)

	noLeaks := func() peer.Result { return isobar("leaks").Try(t) }
	o.Eventually(noLeaks).Should(HaveField("ExitCode", 0), "the instance's route and targets go")
	o.deleteServices()
	o.Expect(noLeaks()).To(HaveField("ExitCode", 0))
}
