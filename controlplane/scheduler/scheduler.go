// Package scheduler assigns Pods to Nodes.
//
// A [Policy] names the filters that a Node must pass and the scores that rank
// those which do. Pods are taken in the order of their arrival, and none is
// preempted.
package scheduler

import (
	"context"
	"fmt"
	"maps"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// Name is the scheduler's name among a cluster's controllers.
const Name = "scheduler"

// Env is what the scheduler is given: a client, a shared informer factory, a
// clock and an Event recorder.
type Env = component.Env

// Scheduler binds the Pods that ask for the default scheduler.
type Scheduler struct {
	env      Env
	queue    *loop.Queue[cache.ObjectName]
	informer coreinformers.PodIndexInformer
	unbound  *component.Cache[*v1.Pod]
	services *component.Selectors
	synced   []cache.DoneChecker

	mu      sync.Mutex
	cluster *cluster
	placer  *placer
	waiting *waitlist
}

// New returns a scheduler that follows the policy.
func New(env Env, policy Policy) (*Scheduler, error) {
	s := &Scheduler{env: env, cluster: newCluster(env)}
	var err error
	if s.placer, err = newPlacer(s.cluster, policy); err != nil {
		return nil, fmt.Errorf("scheduler policy: %w", err)
	}
	s.queue = component.NewQueue(env, Name, s.sync)
	s.waiting = newWaitlist(s.queue.Add)
	s.informer = coreinformers.NewTypedFilteredPodInformer(env.Client, metav1.NamespaceAll, 0, nil, func(opts *metav1.ListOptions) {
		opts.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", "").String()
	})
	s.unbound = component.NewCache(s.informer)
	s.follow()
	return s, nil
}

// Run schedules until ctx ends. The informer factory must have been started.
func (s *Scheduler) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.informer.RunWithContext(ctx) })
	cache.WaitFor(ctx, "", s.synced...)
	s.queue.Run(ctx)
}

// Idle reports that no Pod is queued or being bound.
func (s *Scheduler) Idle() bool { return s.informer.HasSynced() && s.queue.Idle() }

func (s *Scheduler) sync(ctx context.Context, name cache.ObjectName) error {
	switch d := s.place(name); {
	case d.pod == nil:
		return nil
	case d.refusal != nil:
		return s.explain(ctx, d.pod.Pod, d.refusal.Error())
	case d.pod.awaitsVolumes:
		return s.selectNode(ctx, d.unboundClaims, d.nodeName)
	default:
		return s.bind(ctx, d.pod, d.nodeName)
	}
}

// decision says where a Pod goes, or why it fits nowhere.
type decision struct {
	// pod is nil if there is nothing to do.
	pod           *resident
	nodeName      string
	refusal       error
	unboundClaims []*v1.PersistentVolumeClaim
}

// place picks a Node and assumes that the Pod runs there, so that the next Pod
// need not wait for the binding, nor for this one's volumes.
func (s *Scheduler) place(name cache.ObjectName) decision {
	// The Pod is read under the lock, so that its deletion is handled after it is placed.
	s.mu.Lock()
	defer s.mu.Unlock()
	pod, found := s.unbound.Get(name.Namespace, name.Name)
	if !found || pod.Spec.SchedulerName != v1.DefaultSchedulerName || !podstate.Active(pod) || len(pod.Spec.SchedulingGates) > 0 {
		return decision{}
	}
	held := s.vacate(pod.UID)
	if s.cluster.residents[pod.UID] != nil {
		return decision{}
	}
	// The claims are read before the filters see them, so that none is taken for
	// bound unchecked, and a write to one that has changed since is refused.
	claims, ready := s.cluster.unboundClaims(pod)
	d := decision{pod: newResident(pod), unboundClaims: claims}
	d.pod.services = maps.Collect(s.services.Of(pod))
	chosen, err := s.placer.choose(d.pod, held)
	if d.refusal = err; err == nil {
		d.nodeName, d.pod.awaitsVolumes = chosen.name, !ready
		s.cluster.add(d.pod, d.nodeName)
	}
	if held != "" && held != d.nodeName {
		s.waiting.tell(news{topic: aboutRoom})
	}
	if err != nil || d.pod.awaitsVolumes {
		s.waiting.add(d.pod)
	}
	return d
}

// vacate frees the place that a Pod holds while it waits for volumes, and gives
// the name of that Node, or "".
func (s *Scheduler) vacate(uid types.UID) string {
	pod := s.cluster.residents[uid]
	if pod == nil || !pod.awaitsVolumes {
		return ""
	}
	s.cluster.remove(uid)
	return pod.node.name
}

func (s *Scheduler) bind(ctx context.Context, pod *resident, nodeName string) error {
	err := s.env.Client.CoreV1().Pods(pod.Namespace).Bind(ctx, &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     v1.ObjectReference{Kind: "Node", Name: nodeName},
	}, metav1.CreateOptions{})
	if err == nil {
		s.env.Recorder.Eventf(pod.Pod, v1.EventTypeNormal, "Scheduled", "Assigned %s/%s to %s", pod.Namespace, pod.Name, nodeName)
		return nil
	}
	s.change(func() {
		// A binding that the informer has confirmed meanwhile stands.
		if s.cluster.residents[pod.UID] == pod {
			s.cluster.remove(pod.UID)
		}
	})
	if component.IgnoreNotFound(err) == nil {
		return nil
	}
	s.env.Recorder.Eventf(pod.Pod, v1.EventTypeWarning, "FailedScheduling", "Binding to %s failed and will be tried again: %v", nodeName, err)
	return fmt.Errorf("bind to %s: %w", nodeName, err)
}

// explain tells the user why a Pod fits nowhere, once for each reason.
func (s *Scheduler) explain(ctx context.Context, pod *v1.Pod, why string) error {
	pod = pod.DeepCopy()
	if !podstate.SetCondition(&pod.Status, v1.PodCondition{
		Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable, Message: why,
	}) {
		return nil
	}
	if _, err := s.env.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
		return component.IgnoreNotFound(err)
	}
	s.env.Recorder.Event(pod, v1.EventTypeWarning, "FailedScheduling", why)
	return nil
}
