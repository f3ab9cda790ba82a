//go:build peers

package gce_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/internal/engine"
)

// Upstream gets nothing but the three files that the command writes.
func TestUpstreamRunsOnTheSimulator(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	isobar := func(args ...string) peer.Command {
		return peer.Command{Name: "isobar", Args: append([]string{"--dir", dir}, args...)}
	}
	isobar("up", "--cloud", "gce", "--external-ccm").Start(t).AwaitOutput(t, "ready")
	kubeconfig := filepath.Join(dir, "kubeconfig")
	upstream := peer.Command{Name: "/bin/sh", Args: append(
		[]string{"-c", `. "$0" && exec "$@"`, filepath.Join(dir, "env"), peer.Path(t, upstreamProgram)},
		managerFlags(kubeconfig, filepath.Join(dir, "cloud.conf"))...,
	)}.Start(t)

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	u := newUser(t, kubernetes.NewForConfigOrDie(config))
	expectTraffic := func() {
		t.Helper()
		for _, target := range u.targets() {
			u.Eventually(isobar("trace", target, "--from", insider).Try).WithArguments(t).Should(HaveField("ExitCode", 0))
		}
	}
	status := func() (status engine.Status) {
		u.Expect(json.Unmarshal([]byte(isobar("status", "-o", "json").Run(t)), &status)).To(Succeed())
		return status
	}

	t.Log("it initialises Nodes and routes to them")
	u.awaitNodes(3)
	u.Expect(u.nodes()).To(HaveEach(And(
		HaveField("Labels", HaveKeyWithValue(v1.LabelTopologyRegion, "us-central1")),
		HaveField("Status.Addresses", ContainElement(HaveField("Type", v1.NodeExternalIP))),
	)))

	t.Log("it builds load balancers that carry traffic")
	u.deploy(everyKind())
	expectTraffic()

	t.Log("it keeps their IPs through a change of port")
	before := u.addresses()
	for name := range before {
		patch := []byte(`[{"op":"replace","path":"/spec/ports/0/port","value":8080}]`)
		u.Expect(u.client.CoreV1().Services(metav1.NamespaceDefault).Patch(t.Context(), name, types.JSONPatchType, patch, metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
	}
	expectTraffic()
	u.Expect(u.addresses()).To(Equal(before))

	t.Log("it follows a Node that comes and one that goes")
	isobar("instance", "add").Run(t)
	// Upstream misses a Node that has no zone label yet, until the Nodes change again.
	u.awaitNodes(4)
	isobar("instance", "terminate", "isobar-node-1").Run(t)
	u.awaitNodes(3)
	u.Eventually(status).Should(HaveField("LoadBalancers", And(HaveLen(4), HaveEach(HaveField("Backends", ConsistOf(
		HaveField("NodeName", "isobar-node-2"), HaveField("NodeName", "isobar-node-3"), HaveField("NodeName", "isobar-node-4"),
	))))))

	t.Log("it deletes everything")
	u.deleteServices()
	u.Eventually(isobar("leaks").Try).WithArguments(t).Should(HaveField("ExitCode", 0))
	u.Expect(upstream.Output()).NotTo(ContainSubstring("notSimulated"))
}
