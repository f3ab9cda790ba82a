//go:build peers

package workloads

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/internal/engine"
)

const patience = "--timeout=90s"

func TestPublicManifestsRollOutAndLeaveNothing(t *testing.T) {
	t.Parallel()
	for _, cloud := range []string{"fake", "aws", "gce"} {
		t.Run(cloud, func(t *testing.T) {
			term := peer.Up(t, "--cloud", cloud)
			term.Kubectl("create", "namespace", "guestbook")
			term.Kubectl("apply", "--namespace=guestbook", "-f", peer.Manifest(t, "guestbook.yaml"))
			term.Kubectl("apply", "-f", peer.Manifest(t, "ingress-nginx-aws.yaml"))
			term.Kubectl("rollout", "status", "deployment", "--namespace=guestbook", patience)
			term.Kubectl("rollout", "status", "deployment", "--namespace=ingress-nginx", patience)
			term.Kubectl("wait", "--namespace=ingress-nginx", "service/ingress-nginx-controller", "--for=jsonpath={.status.loadBalancer.ingress}", patience)
			expectTrace(term, "ingress-nginx/ingress-nginx-controller:443", `ingress-nginx-controller-\S+ at 100\.\S+ port 443`)

			term.Kubectl("delete", "namespace", "guestbook", "ingress-nginx", patience)
			kinds := strings.Join(strings.Fields(term.Kubectl("api-resources", "--namespaced", "--verbs=list", "-o", "name")), ",")
			term.Expect(term.Kubectl("get", kinds, "--all-namespaces", "-o", "jsonpath={.items[*].metadata.namespace}")).
				To(And(ContainSubstring("default"), Not(MatchRegexp("guestbook|ingress-nginx"))))
			term.Expect(term.Isobar("leaks")).To(BeEmpty())
			term.Expect(status(term).LoadBalancers).To(BeEmpty())
		})
	}
}

func expectTrace(term *peer.Terminal, target, pod string) {
	term.T.Helper()
	term.Eventually(term.Command("isobar", "trace", target).Try).WithArguments(term.T).
		Should(And(HaveField("ExitCode", 0), HaveField("Stdout", MatchRegexp(`ok +pod +`+pod))))
}

func status(term *peer.Terminal) (status engine.Status) {
	term.Expect(json.Unmarshal([]byte(term.Isobar("status", "-o", "json")), &status)).To(Succeed())
	return status
}

const hook = `apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ .Release.Revision }}
  annotations: {helm.sh/hook: "pre-install,post-upgrade"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: migrate}]
`

func TestHelmWaitsForALoadBalancer(t *testing.T) {
	t.Parallel()
	g, home := NewWithT(t), t.TempDir()
	chart := filepath.Join(home, "web")
	peer.Command{Name: "helm", Args: []string{"create", chart}}.Run(t)
	g.Expect(os.WriteFile(filepath.Join(chart, "templates", "hook.yaml"), []byte(hook), 0o600)).To(Succeed())
	script := `set -e
helm install web "$0" --wait --timeout=90s --set service.type=LoadBalancer
isobar trace default/web:80
helm test web --timeout=90s
helm upgrade web "$0" --wait --timeout=90s --reuse-values --set image.tag=next,replicaCount=3
kubectl get deployment web -o jsonpath='upgraded: {.status.updatedReplicas} {..image}{"\n"}'
helm rollback web --wait --timeout=90s
kubectl get deployment web -o jsonpath='rolled back: {.status.updatedReplicas} {..image}{"\n"}'
kubectl get jobs -o jsonpath='hooks: {..status.succeeded}{"\n"}'
helm uninstall web --wait --timeout=90s
isobar leaks
echo "left: $(kubectl get deployments,services -l app.kubernetes.io/instance=web -o name)."`
	path := "PATH=" + filepath.Dir(peer.Path(t, "isobar")) + ":" + filepath.Dir(peer.Path(t, "helm")) + ":" + os.Getenv("PATH")
	output := peer.Command{
		Name: "isobar", Args: []string{"up", "--cloud", "aws", "--", "sh", "-c", script, chart},
		Env: peer.Environ(path, "HOME="+home, "ISOBAR_DIR="+filepath.Join(home, "cluster")),
	}.Run(t)
	g.Expect(output).To(MatchRegexp(`(?s)ok +pod +web-.*upgraded: 3 nginx:next\n.*rolled back: 1 nginx:1.*hooks: 1 1\n.*left: \.`))
}

func TestKubectlRollsScalesAndDrains(t *testing.T) {
	term := peer.Up(t, "--nodes=6")
	rolledOut := func() { term.Kubectl("rollout", "status", "deployment/web", patience) }
	pods := func(field string) []string {
		return strings.Fields(term.Kubectl("get", "pods", "-o", "jsonpath={.items[*]"+field+"}"))
	}
	term.Kubectl("create", "service", "loadbalancer", "web", "--tcp=80")
	term.Kubectl("create", "deployment", "web", "--image=web:1")
	term.Kubectl("scale", "deployment/web", "--replicas=6")
	rolledOut()
	term.Kubectl("set", "image", "deployment/web", "web=web:2")
	rolledOut()
	term.Eventually(pods).WithArguments(".spec.containers[0].image").Should(And(HaveLen(6), HaveEach("web:2")))
	term.Kubectl("rollout", "undo", "deployment/web")
	rolledOut()
	term.Eventually(pods).WithArguments(".spec.containers[0].image").Should(And(HaveLen(6), HaveEach("web:1")))
	term.Expect(term.Command("kubectl", "logs", "deployment/web").Try(t)).To(WithTransform(
		func(r peer.Result) string { return r.Stdout + r.Stderr }, ContainSubstring("container")))

	term.Kubectl("create", "poddisruptionbudget", "web", "--selector=app=web", "--max-unavailable=3")
	drained := pods(".spec.nodeName")[0]
	term.Kubectl("drain", drained, patience)
	rolledOut()
	term.Expect(pods(".spec.nodeName")).To(And(HaveLen(6), Not(ContainElement(drained))))

	var lost []string
	zone := term.Kubectl("get", "node", pods(".spec.nodeName")[0], "-o", `jsonpath={.metadata.labels.topology\.kubernetes\.io/zone}`)
	for _, instance := range status(term).Instances {
		if instance.Zone == zone {
			term.Isobar("instance", "terminate", instance.NodeName)
			lost = append(lost, instance.NodeName)
		}
	}
	term.Expect(lost).To(HaveLen(2))
	term.Eventually(pods).WithArguments(".spec.nodeName").Should(And(HaveLen(6), Not(ContainElement(BeElementOf(lost)))))
	rolledOut()
	expectTrace(term, "default/web:80", "web-")
}

func TestKubectlUndoesDaemonSetsAndStatefulSets(t *testing.T) {
	term := peer.Up(t)
	for _, kind := range []string{"DaemonSet", "StatefulSet"} {
		name := strings.ToLower(kind)
		apply := term.Command("kubectl", "apply", "-f", "-")
		apply.Stdin = "apiVersion: apps/v1\nkind: " + kind + "\nmetadata: {name: web}\nspec: {selector: {matchLabels: {app: " + name + "}}, " +
			"template: {metadata: {labels: {app: " + name + "}}, spec: {containers: [{name: web, image: old}]}}}"
		apply.Run(t)
		images := func() []string {
			term.Kubectl("rollout", "status", name+"/web", patience)
			return strings.Fields(term.Kubectl("get", "pods", "-l", "app="+name, "-o", "jsonpath={.items[*].spec.containers[0].image}"))
		}
		term.Expect(images()).To(HaveEach("old"))
		term.Kubectl("set", "image", name+"/web", "web=new")
		term.Expect(images()).To(HaveEach("new"))
		term.Kubectl("rollout", "undo", name+"/web")
		term.Expect(images()).To(HaveEach("old"))
	}
}

func TestKubeSchedulerTakesOurPlace(t *testing.T) {
	term := peer.Up(t, "--controllers=*,-scheduler")
	term.Kubectl("create", "deployment", "web", "--image=web", "--replicas=3")
	term.Kubectl("wait", "deployment/web", "--for=jsonpath={.status.replicas}=3", patience)
	term.Expect(term.Kubectl("get", "pods", "-o", "jsonpath={.items[*].spec.nodeName}")).To(BeEmpty())
	peer.StartScheduler(t, filepath.Join(term.Dir, "kubeconfig"))
	term.Kubectl("rollout", "status", "deployment/web", patience)
}
