//go:build peers

package apiserver_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

func TestKubectl(t *testing.T) {
	g, server, cache := NewWithT(t), peer.StartStandalone(t), t.TempDir()
	kubectl := func(args ...string) peer.Command {
		return peer.Command{Name: "kubectl", Args: append([]string{"--kubeconfig", server.Kubeconfig, "--cache-dir", cache}, args...)}
	}
	run := func(line string) string { return kubectl(strings.Fields(line)...).Run(t) }
	lines := func(output string) []string { return strings.Split(strings.TrimSpace(output), "\n") }
	versions := func() string {
		return run("get all,cm,sa,roles,rolebindings,ingressclasses,validatingwebhookconfigurations -A -o jsonpath={.items[*].metadata.resourceVersion}")
	}

	for _, name := range []string{"ingress-nginx-aws.yaml", "guestbook.yaml"} {
		path := peer.Manifest(t, name)
		g.Expect(kubectl("apply", "-f", path).Run(t)).To(WithTransform(lines, HaveEach(HaveSuffix(" created"))))
		before := versions()
		g.Expect(before).NotTo(BeEmpty())
		kubectl("apply", "-f", path).Run(t)
		g.Expect(versions()).To(Equal(before), "the second apply of %s changed something", name)
		g.Expect(kubectl("diff", "-f", path).Run(t)).To(BeEmpty())
	}

	g.Expect(run("get all -A")).To(And(ContainSubstring("deployment.apps/ingress-nginx-controller"), ContainSubstring("service/frontend")))
	g.Expect(run("api-resources")).To(MatchRegexp(`deployments +deploy +apps/v1 +true +Deployment`))
	for _, format := range []string{"plaintext", "plaintext-openapiv2"} {
		g.Expect(run("explain service.spec.type --output " + format)).To(ContainSubstring("determines how the Service is exposed"))
	}
	run("scale deployment frontend --replicas 5")
	g.Expect(kubectl("diff", "-f", peer.Manifest(t, "guestbook.yaml")).Try(t).Stdout).To(ContainSubstring("-  replicas: 5"))

	misspelt := kubectl("apply", "-f", "-")
	misspelt.Stdin = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {k: v}}"
	g.Expect(misspelt.Try(t).Stderr).To(ContainSubstring(`unknown field "date"`))

	const account = "system:serviceaccount:ingress-nginx:ingress-nginx"
	token := strings.TrimSpace(run("create token ingress-nginx -n ingress-nginx"))
	g.Expect(run("auth whoami --token " + token)).To(ContainSubstring(account))
	g.Expect(run("auth can-i list ingresses -A --as " + account)).To(Equal("yes\n"))
	g.Expect(kubectl("auth", "can-i", "delete", "nodes", "--token", token).Try(t).Stdout).To(Equal("no\n"))
}
