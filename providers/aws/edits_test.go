package aws_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

var everyCrash = flag.Bool("every-crash", false, "crash at every call of every edit, in every way")

const managedGroups = "NLBSecurityGroupMode = Managed"

// edit is one step in a Service's life. Each builds on those before it.
type edit struct {
	name  string
	apply func(w *world, svc *v1.Service)
}

func annotating(annotations ...string) edit {
	return edit{strings.Join(annotations, " "), func(_ *world, svc *v1.Service) { annotate(svc, annotations...) }}
}

func editsFor(kind string) []edit {
	edits := []edit{
		{"create", func(*world, *v1.Service) {}},
		{"add a port", func(w *world, svc *v1.Service) { svc.Spec.Ports = append(svc.Spec.Ports, w.port(443)) }},
		{"move a node port", func(w *world, svc *v1.Service) { svc.Spec.Ports[0].NodePort = w.nodePort() }},
		{"move a port", func(_ *world, svc *v1.Service) { svc.Spec.Ports[0].Port = 8080 }},
		{"narrow the sources", func(_ *world, svc *v1.Service) { svc.Spec.LoadBalancerSourceRanges = []string{officeRange} }},
		{"keep traffic local", func(w *world, svc *v1.Service) {
			svc.Spec.ExternalTrafficPolicy, svc.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, w.nodePort()
		}},
		annotating("ssl-cert="+certificate, "ssl-ports=443, web", "ssl-negotiation-policy=ELBSecurityPolicy-TLS-1-2-2017-01"),
		annotating("ssl-cert=" + certificate[:len(certificate)-1] + "6"),
		annotating("backend-protocol=ssl"),
		annotating("healthcheck-unhealthy-threshold=7"),
		annotating("healthcheck-protocol=tcp", "healthcheck-interval=20"),
		annotating("cross-zone-load-balancing-enabled=true", "access-log-enabled=true", "access-log-s3-bucket-name=logs", "additional-resource-tags=team=web"),
		{"replace a Node", func(w *world, _ *v1.Service) {
			w.addNode(sim.InstanceSpec{})
			w.nodes = w.nodes[1:]
		}},
		{"bring a group", func(w *world, svc *v1.Service) { annotate(svc, "security-groups="+w.group("first")) }},
		{"bring another", func(w *world, svc *v1.Service) { annotate(svc, "security-groups="+w.group("second")) }},
		annotating("security-groups=", "ssl-cert=", "cross-zone-load-balancing-enabled=", "access-log-enabled="),
		{"drop a port", func(_ *world, svc *v1.Service) { svc.Spec.Ports = svc.Spec.Ports[:1] }},
	}
	if kind == "type=nlb" {
		return append(edits,
			annotating("target-group-attributes=proxy_protocol_v2.enabled=true"),
			edit{"switch to UDP", func(_ *world, svc *v1.Service) { svc.Spec.Ports[0].Protocol = v1.ProtocolUDP }})
	}
	return append(edits,
		annotating("proxy-protocol=*", "connection-draining-enabled=true", "connection-idle-timeout=90"),
		annotating("proxy-protocol=", "subnets=public-us-east-1a, public-us-east-1b"),
		annotating("subnets="),
		edit{"add an extra group", func(w *world, svc *v1.Service) { annotate(svc, "extra-security-groups="+w.group("extra")) }})
}

// liveThrough takes a Service through all edits and deletes it.
func (w *world) liveThrough(kind string, skip func(edit) bool) {
	w.t.Helper()
	svc, address := w.service("web", kind), ""
	for _, edit := range slices.DeleteFunc(editsFor(kind), skip) {
		w.t.Log(kind, edit.name)
		edit.apply(w, svc)
		w.ensure(svc)
		if address == "" {
			address = hostname(svc)
		}
		w.Expect(hostname(svc)).To(Equal(address))
		w.expectServing(svc)
		w.expectConverged(svc)
		w.Clock.Advance(settle)
		w.expectConverged(svc)
		w.expectNoLeaks()
	}
	w.restart()
	w.expectConverged(svc)
	w.remove(svc)
	w.expectNoLeaks()
}

func TestEditsUnderOthersPolicies(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		t.Run("upstream", func(t *testing.T) {
			newWorld(t, simaws.WithPolicy(simaws.UpstreamPolicy()), simaws.WithConfig(managedGroups)).liveThrough(kind, func(edit) bool { return false })
		})
		t.Run("kOps", func(t *testing.T) {
			newWorld(t, simaws.WithKOps()).liveThrough(kind, func(e edit) bool { return strings.Contains(e.name, "bring") })
		})
	})
}

// The published policy allows all that the provider does, and nothing else.
func TestMinimalPolicy(t *testing.T) {
	t.Parallel()
	policy := string(must(os.ReadFile("../../deploy/iam/aws.json")))
	w := newWorld(t, simaws.WithPolicy(policy), simaws.WithConfig(managedGroups))
	w.liveThrough("type=clb", func(edit) bool { return false })
	w.liveThrough("type=nlb", func(edit) bool { return false })
	w.useEverythingButLoadBalancers()
	w.Expect(w.account.Denied()).To(BeEmpty())

	used := regexp.MustCompile(`elb(v2)?:`).ReplaceAllString(strings.Join(w.callNames(), " "), "elasticloadbalancing:")
	granted := regexp.MustCompile(`(ec2|elasticloadbalancing):\w+`).FindAllString(policy, -1)
	slices.Sort(granted)
	unused := slices.DeleteFunc(slices.Compact(granted), func(action string) bool { return slices.Contains(strings.Fields(used), action) })
	// ELB makes these calls in the name of whoever creates a load balancer.
	w.Expect(unused).To(ConsistOf("ec2:DescribeAccountAttributes", "ec2:DescribeAddresses", "ec2:DescribeInternetGateways"))
}

// TestCrashes breaks one write of one step, restarts, and demands the end state
// that no fault would have given. It is for what e2e/chaos does not reach: the
// annotations of AWS, and an NLB with a security group. By default it tries a
// share of the steps.
func TestCrashes(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		edits := editsFor(kind)
		plainEdits := []string{"create", "add a port", "move a port", "narrow the sources", "keep traffic local", "drop a port"}
		timings := []sim.Timing{sim.After}
		if *everyCrash {
			timings = []sim.Timing{sim.Before, sim.After, sim.Late}
		}
		for step := range len(edits) + 1 {
			inChaos := kind != "type=nlb" && step < len(edits) && slices.Contains(plainEdits, edits[step].name)
			if inChaos || !*everyCrash && step != 0 && step != 2 && step != len(edits) {
				continue
			}
			for _, fault := range crashRun(t, kind, step, nil, false) {
				for _, fault.Timing = range timings {
					for _, giveUp := range []bool{false, true} {
						t.Run(fmt.Sprintf("step %d/%s %d/%s/delete=%t", step, fault.Call, fault.Skip, fault.Timing, giveUp), func(t *testing.T) {
							crashRun(t, kind, step, &fault, giveUp)
						})
					}
				}
			}
		}
	})
}

// crashRun gives a fault for each write of the step, which is an edit or, past
// the last, the deletion. With giveUp the Service is deleted right after the crash.
func crashRun(t *testing.T, kind string, step int, fault *sim.Fault, giveUp bool) (points []sim.Fault) {
	t.Helper()
	w := newWorld(t, simaws.WithConfig(managedGroups))
	neighbour, svc, edits := w.service("web-neighbour", kind), w.service("web", kind), editsFor(kind)
	for _, edit := range edits[:step] {
		edit.apply(w, svc)
	}
	w.ensure(neighbour)
	if step > 0 {
		w.ensure(svc)
	}
	before, logged := svc.Status.LoadBalancer, len(w.Calls.Log())
	if fault != nil {
		hit := *fault
		if hit.Timing == sim.Late {
			hit.Delay = 30 * time.Second
		}
		w.fail(hit)
	}
	if step < len(edits) {
		edits[step].apply(w, svc)
		_ = w.trySync(svc)
	} else {
		_, giveUp = w.tryDelete(svc), true
	}
	seen := map[string]int{}
	for _, record := range w.Calls.Log()[logged:] {
		if record.Write {
			points = append(points, sim.Fault{Call: record.Call, Skip: seen[record.Call], Error: "InternalError", Times: 1})
			seen[record.Call]++
		}
	}
	w.Calls.ClearFaults()
	w.expectServing(neighbour)

	w.restart()
	if !giveUp {
		w.ensure(svc)
		w.passTime()
		w.ensure(svc)
		w.expectServing(svc)
		w.expectConverged(svc)
		w.ensure(neighbour)
		w.expectNoLeaks()
		if step > 0 {
			w.Expect(svc.Status.LoadBalancer).To(Equal(before))
		}
	}
	w.remove(svc)
	if fault != nil && fault.Timing == sim.Late {
		w.passTime()
		w.remove(svc)
	}
	w.expectServing(neighbour)
	w.remove(neighbour)
	w.expectNoLeaks()
	return points
}

// passTime lets late writes take effect.
func (w *world) passTime() {
	w.Clock.Advance(settle)
	<-w.Clock.After(2 * time.Millisecond)
}
