package chaos

import (
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	subject, neighbour = "subject", "neighbour"
	// lateness is within every provider's window for writes of unknown outcome.
	lateness = 4 * time.Second
	// quickStride thins out the crash points of an ordinary test run.
	quickStride = 41
)

// operation is something that a user does to the subject, which exists
// beforehand unless the operation creates it.
type operation struct {
	name    string
	creates bool
	do      func(r *rig, kind kind)
}

func editing(name string, change func(*v1.Service, kind)) operation {
	return operation{name: name, do: func(r *rig, kind kind) { r.edit(subject, func(svc *v1.Service) { change(svc, kind) }) }}
}

func setPorts(svc *v1.Service, _ kind) {
	svc.Spec.Ports = []v1.ServicePort{{Name: "alt", Port: 8080}, {Name: "admin", Port: 9000}}
}

func setRanges(svc *v1.Service, kind kind) {
	svc.Spec.LoadBalancerSourceRanges = []string{client(kind).String() + "/32"}
}

func flipPolicy(svc *v1.Service, _ kind) {
	if svc.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		svc.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyCluster
	} else {
		svc.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyLocal
	}
}

func setAffinity(svc *v1.Service, _ kind) { svc.Spec.SessionAffinity = v1.ServiceAffinityClientIP }

func setAnnotations(svc *v1.Service, kind kind) {
	if svc.Annotations == nil {
		svc.Annotations = map[string]string{}
	}
	maps.Copy(svc.Annotations, kind.edit)
}

func operations(k kind) []operation {
	all := []operation{
		{name: "create", creates: true, do: func(r *rig, kind kind) { r.create(subject, kind) }},
		editing("ports", setPorts),
		editing("ranges", setRanges),
		editing("policy", flipPolicy),
		editing("type", func(svc *v1.Service, _ kind) { svc.Spec.Type, svc.Annotations = v1.ServiceTypeClusterIP, nil }),
		{name: "join", do: func(r *rig, _ kind) { r.AddInstances(r.t, 1, sim.InstanceSpec{}) }},
		{name: "delete", do: func(r *rig, _ kind) { r.delete(subject) }},
	}
	if k.affinity {
		all = append(all, editing("affinity", setAffinity))
	}
	if k.edit != nil {
		all = append(all, editing("annotations", setAnnotations))
	}
	return all
}

// mishap is what goes wrong at a call.
type mishap struct {
	name string
	// timing is empty if the call itself succeeds.
	timing           sim.Timing
	restart, deleted bool
}

func mishaps() []mishap {
	return []mishap{
		{name: "fails", timing: sim.Before},
		{name: "reply-lost", timing: sim.After},
		{name: "restart", restart: true},
		{name: "late", timing: sim.Late},
		{name: "late-after-deletion", timing: sim.Late, deleted: true},
		{name: "late-after-new-leader", timing: sim.Late, restart: true},
		{name: "late-after-both", timing: sim.Late, restart: true, deleted: true},
	}
}

func TestCrashAtEveryCall(t *testing.T) {
	for _, cloud := range clouds() {
		for _, kind := range cloud.kinds {
			t.Run(cloud.name+"/"+kind.name, func(t *testing.T) {
				t.Parallel()
				var passed atomic.Int64
				t.Cleanup(func() { t.Logf("%d crash points passed", passed.Load()) })
				point := 0
				for _, op := range operations(kind) {
					for _, mishap := range mishaps() {
						// The quick share takes call n of one sequence, and call n+1 of a later one.
						first, stride := 0, 1
						if point++; !*full {
							if first, stride = point%7, quickStride; point%8 != 1 {
								continue
							}
						}
						t.Run(op.name+"/"+mishap.name, func(t *testing.T) {
							t.Parallel()
							for call, hit := first, true; hit; call += stride {
								hit = false
								if t.Run(fmt.Sprint("call-", call), func(t *testing.T) { hit = crash(t, cloud, kind, op, mishap, call) }) && hit {
									passed.Add(1)
								}
							}
						})
					}
				}
			})
		}
	}
}

// crash lets the mishap strike one call of the operation, and reports whether
// the operation has that many calls.
func crash(t *testing.T, cloud cloud, k kind, op operation, mishap mishap, call int) bool {
	r := newRig(t, cloud)
	kinds := map[string]kind{subject: k, neighbour: k}
	r.create(neighbour, k)
	if !op.creates {
		r.create(subject, k)
	}
	r.await("the first load balancers", func() error { return errors.Join(r.inOrder(subject, k), r.inOrder(neighbour, k)) })
	r.Settle(t)
	r.always = func() error { return errors.Join(r.verdict(), r.reach(neighbour, k, 80)) }

	hit := make(chan struct{})
	fault := sim.Fault{Call: sim.AnyCall, Skip: call, Times: 1, Timing: mishap.timing, OnHit: func() {
		if mishap.restart {
			r.StopManager(t)
		}
		close(hit)
	}}
	if mishap.timing != "" {
		fault.Error = cloud.broken
	}
	if mishap.timing == sim.Late {
		fault.Delay = lateness
	}
	r.AddFault(t, fault)
	op.do(r, k)
	// The clock stands still from here until the late call is the only thing
	// left, so that the controller has every chance to finish too early.
	r.Settle(t)
	if len(r.Faults()) > 0 {
		return false
	}
	<-hit
	if mishap.deleted {
		r.delete(subject)
	}
	if mishap.restart {
		r.StartManager(t)
	}
	r.Settle(t)

	r.converge(kinds)
	r.Expect(r.audit()).To(BeZero(), "writes of an audit after convergence")
	r.Expect(r.always()).To(Succeed())
	return true
}
