package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/fakecloud"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/maintest"
)

// prepare lets controllers in this process build load balancers, and stops them.
func (s *site) prepare(services ...string) {
	s.StartManager(s.t)
	s.awaitInitializedNodes()
	for _, name := range services {
		s.addService(name)
	}
	s.Eventually(s.Cloud().LoadBalancers).Should(HaveLen(len(services)))
	s.Settle(s.t)
	s.StopManager(s.t)
	s.ResetCalls()
}

func (s *site) deleteService(name string) {
	s.Expect(s.Client().CoreV1().Services("default").Delete(s.t.Context(), name, metav1.DeleteOptions{})).To(Succeed())
}

func TestPlanEqualsWhatIsThenDone(t *testing.T) {
	for name, driver := range map[string]sim.Driver{"fake": fakecloud.Cloud(), "aws": aws.Cloud(), "gce": gce.Cloud()} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, cluster.WithCloud(driver))
			s.prepare("kept", "edited", "deleted")
			s.Expect(s.run("plan")).To(And(HaveField("Status", 0), HaveField("Stdout", HavePrefix("Changes: 0."))))

			s.patchService("edited", `{"spec":{"ports":[{"port":81}]}}`)
			s.deleteService("deleted")
			s.addService("new")
			s.Expect(s.run("plan").Stdout).To(MatchRegexp(`Service default/deleted\n(.*\n)*  - delete .*\[interrupts traffic\]`))
			result := s.run("plan", "-o", "json")
			s.Expect(result.Status).To(Equal(2), result.Stderr)
			s.Expect(s.Calls().Writes).To(BeZero())
			s.Expect(s.leaseHolder()).Error().To(HaveOccurred())

			var report struct {
				Objects []struct{ Changes []cloudprovider.Change }
			}
			s.Expect(json.Unmarshal([]byte(result.Stdout), &report)).To(Succeed())
			var planned []string
			for _, object := range report.Objects {
				for _, change := range object.Changes {
					if !strings.HasPrefix(change.Resource, "Service ") {
						planned = append(planned, strconv.Quote(change.String()))
					}
				}
			}

			session := s.start("--v=2")
			done := func() (changes []string) {
				for _, match := range regexp.MustCompile(`"Changing the cloud".* change=(".*")`).FindAllStringSubmatch(string(session.Err.Contents()), -1) {
					changes = append(changes, match[1])
				}
				return changes
			}
			s.Eventually(done).Should(ConsistOf(planned))
			// A new leader holds a deleted Service's finalizer for a while longer.
			s.Eventually(func() string { return s.run("plan").Stdout }).Should(MatchRegexp(`^(Service default/deleted\n.*remove finalizer.*\n)?Changes: `))
			s.Expect(done()).To(ConsistOf(planned))
		})
	}
}

func TestPlanShowsNodesAndWhatItCannotPlan(t *testing.T) {
	s := newSite(t, cluster.WithNodes(1))
	s.addService("bad")
	s.patchService("bad", `{"spec":{"loadBalancerIP":"192.0.2.1"}}`)
	result := s.run("plan")
	s.Expect(result.Status).To(Equal(1))
	s.Expect(result.Stdout).To(MatchRegexp(`^Node node-1\n  ~ .*addresses.*\n  ~ .*remove the uninitialized taint\)\nService default/bad\n  error: spec.loadBalancerIP`))
}

// orphan makes a load balancer lose its Service.
func (s *site) orphan(name string) {
	s.patchService(name, `{"metadata":{"finalizers":null}}`)
	s.deleteService(name)
}

func (s *site) answering(answer string, args ...string) maintest.Result {
	cmd := s.command(args...)
	cmd.Stdin = strings.NewReader(answer)
	return maintest.Run(s.t, cmd)
}

func TestOrphansAreDeletedOnlyOnAYes(t *testing.T) {
	for name, driver := range map[string]sim.Driver{"fake": fakecloud.Cloud(), "aws": aws.Cloud(), "gce": gce.Cloud()} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, cluster.WithCloud(driver))
			s.prepare("kept", "lost")
			s.Expect(s.run("orphans").Stdout).To(Equal("Orphans: none\n"))
			s.orphan("lost")
			s.Expect(s.answering("", "orphans", "--delete")).To(And(HaveField("Status", 1), HaveField("Stdout", ContainSubstring("default/lost"))))
			s.Expect(s.Calls().Writes).To(BeZero())

			s.Expect(s.answering("yes\n", "orphans", "--delete")).To(HaveField("Status", 0))
			s.Expect(s.Leaks(t)).To(BeEmpty())
			s.Expect(s.Cloud().LoadBalancers()).To(HaveLen(1))
		})
	}
}

func TestOrphansGuards(t *testing.T) {
	s := newSite(t)
	s.prepare("lost")
	s.orphan("lost")
	s.Expect(s.run("orphans", "--delete", "--yes").Stderr).To(ContainSubstring("this may be another cluster"))
	s.Expect(s.run("orphans", "--delete", "--yes", "--force", "--cluster-name=other").Stdout).To(ContainSubstring("not proven"))

	s.AddFault(t, sim.Fault{Call: "ListLoadBalancers", Error: "Forbidden", Times: 1})
	s.Expect(s.run("orphans")).To(And(HaveField("Status", 1), HaveField("Stdout", ""), HaveField("Stderr", ContainSubstring("orphans are unknown"))))

	// While the question waits, a Service comes to name the load balancer.
	cmd := s.command("orphans", "--delete", "--force")
	answer, err := cmd.StdinPipe()
	s.Expect(err).NotTo(HaveOccurred())
	session := maintest.Start(t, cmd)
	s.Eventually(session.Err).Should(gbytes.Say("Type yes"))
	s.addService("heir")
	s.patchService("heir", fmt.Sprintf(`{"status":{"loadBalancer":{"ingress":[{"ip":%q}]}}}`, s.Cloud().LoadBalancers()[0].Address), "status")
	fmt.Fprintln(answer, "yes")
	s.Eventually(session).Should(gexec.Exit(0))
	s.Expect(s.Calls().Writes).To(BeZero())
	s.Expect(s.run("orphans", "-o", "json").Stdout).To(ContainSubstring("the status of Service default/heir names it"))
}

func TestMistypedClusterIDEmptiesNoLoadBalancer(t *testing.T) {
	s := newSite(t, cluster.WithCloud(aws.Cloud()))
	s.prepare("web")
	mistyped := filepath.Join(t.TempDir(), "cloud.conf")
	s.Expect(os.WriteFile(mistyped, bytes.ReplaceAll(s.Cloud().Access().Config, []byte("isobar"), []byte("Isobar")), 0o600)).To(Succeed())
	s.Expect(s.run("plan", "--cloud-config", mistyped).Stdout).To(MatchRegexp(`error: .*check KubernetesClusterID.*\nChanges: 0\.`))
}

func TestPlanPromisesNoRouteToAnotherProvidersNode(t *testing.T) {
	s := newSite(t, cluster.WithNodes(0))
	s.Expect(s.Client().CoreV1().Nodes().Create(t.Context(), &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "foreign"},
		Spec:       v1.NodeSpec{ProviderID: "other://1", PodCIDRs: []string{"100.96.9.0/24"}},
	}, metav1.CreateOptions{})).NotTo(BeNil())
	result := s.run("plan", "--cluster-cidr=100.96.0.0/11")
	s.Expect(result.Status).To(BeZero(), result.Stdout)
}
