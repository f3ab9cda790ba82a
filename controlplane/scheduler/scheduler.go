// Package scheduler assigns Pods to Nodes.
//
// A [Policy] names the filters that a Node must pass and the scores that rank
// those which do. Pods are taken in the order of their arrival, and none is
// preempted.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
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
	synced   []cache.DoneChecker

	mu      sync.Mutex
	cluster *cluster
	placer  *placer
	// waiting holds the Pods that fit nowhere. Those marked true have rules
	// about other Pods, so that any new placement may help them.
	waiting map[cache.ObjectName]bool
}

// New returns a scheduler that follows the policy.
func New(env Env, policy Policy) (*Scheduler, error) {
	s := &Scheduler{env: env, cluster: newCluster(env), waiting: map[cache.ObjectName]bool{}}
	var err error
	if s.placer, err = newPlacer(s.cluster, policy); err != nil {
		return nil, fmt.Errorf("scheduler policy: %w", err)
	}
	s.queue = component.NewQueue(env, Name, s.sync)
	s.informer = coreinformers.NewTypedFilteredPodInformer(env.Client, metav1.NamespaceAll, 0, nil, func(opts *metav1.ListOptions) {
		opts.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", "").String()
	})
	s.unbound = component.NewCache(s.informer)
	s.unbound.OnChange(s.unboundChanged)
	s.synced = []cache.DoneChecker{env.Nodes().OnChange(s.nodeChanged), env.Pods().OnChange(s.podChanged)}
	s.cluster.namespaces.OnChange(func(old, now *v1.Namespace) {
		if old != nil && now != nil && !maps.Equal(old.Labels, now.Labels) {
			s.change(s.cluster.censuses.reset)
		}
	})
	env.Services().OnChange(func(old, now *v1.Service) {
		if old != nil && (now == nil || !maps.Equal(old.Spec.Selector, now.Spec.Selector)) {
			s.change(nil)
		}
	})
	s.cluster.claims.OnChange(func(_, _ *v1.PersistentVolumeClaim) { s.change(nil) })
	s.cluster.volumes.OnChange(func(_, _ *v1.PersistentVolume) { s.change(nil) })
	s.cluster.classes.OnChange(func(_, _ *storagev1.StorageClass) { s.change(nil) })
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

func (s *Scheduler) unboundChanged(old, now *v1.Pod) {
	switch {
	case now == nil:
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, cache.MetaObjectToName(old))
	case old == nil, !maps.Equal(old.Labels, now.Labels), !equality.Semantic.DeepEqual(&old.Spec, &now.Spec):
		s.queue.Add(cache.MetaObjectToName(now))
	}
}

func (s *Scheduler) nodeChanged(old, now *v1.Node) {
	switch {
	case now == nil:
		s.change(func() { s.cluster.removeNode(old.Name) })
	case old == nil, !maps.Equal(old.Labels, now.Labels), old.Spec.Unschedulable != now.Spec.Unschedulable,
		!equality.Semantic.DeepEqual(old.Spec.Taints, now.Spec.Taints),
		!equality.Semantic.DeepEqual(old.Status.Allocatable, now.Status.Allocatable):
		s.change(func() { s.cluster.setNode(now) })
	}
}

func (s *Scheduler) podChanged(old, now *v1.Pod) {
	switch {
	case now == nil:
		s.change(func() { s.cluster.remove(old.UID) })
	case now.Spec.NodeName == "":
	case podstate.Finished(now):
		s.change(func() { s.cluster.remove(now.UID) })
	case old == nil || old.Spec.NodeName == "":
		s.confirm(now)
	case old.Generation != now.Generation, !maps.Equal(old.Labels, now.Labels), podstate.Active(old) != podstate.Active(now):
		s.change(func() { s.cluster.add(newResident(now), now.Spec.NodeName) })
	}
}

// confirm records a binding, which may be ours or another scheduler's.
func (s *Scheduler) confirm(pod *v1.Pod) {
	bound := newResident(pod)
	s.mu.Lock()
	defer s.mu.Unlock()
	assumed := s.cluster.residents[pod.UID]
	s.cluster.add(bound, pod.Spec.NodeName)
	s.retry(assumed != nil && assumed.node != bound.node)
}

// change applies an update, if any, and tries all waiting Pods again.
func (s *Scheduler) change(update func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if update != nil {
		update()
	}
	s.retry(true)
}

func (s *Scheduler) retry(all bool) {
	for name, sociable := range s.waiting {
		if all || sociable {
			delete(s.waiting, name)
			s.queue.Add(name)
		}
	}
}

func (s *Scheduler) sync(ctx context.Context, name cache.ObjectName) error {
	pod, found := s.unbound.Get(name.Namespace, name.Name)
	if !found || pod.Spec.SchedulerName != v1.DefaultSchedulerName || !podstate.Active(pod) || len(pod.Spec.SchedulingGates) > 0 {
		return nil
	}
	newcomer := newResident(pod)
	nodeName, unboundClaims, err := s.place(newcomer)
	switch {
	case errors.Is(err, errPlaced):
		return nil
	case err != nil:
		return s.explain(ctx, pod, err.Error())
	case len(unboundClaims) > 0:
		return s.selectNode(ctx, unboundClaims, nodeName)
	}
	return s.bind(ctx, newcomer, nodeName)
}

var errPlaced = errors.New("the Pod has a Node")

// place picks a Node and assumes that the Pod runs there, so that the next Pod
// need not wait for the binding. A Pod whose claims have been waiting for this
// choice is not placed yet, but waits for their volumes.
func (s *Scheduler) place(pod *resident) (nodeName string, unboundClaims []*v1.PersistentVolumeClaim, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cluster.residents[pod.UID] != nil {
		return "", nil, errPlaced
	}
	chosen, err := s.placer.choose(pod)
	if err == nil {
		nodeName, unboundClaims = chosen.name, s.cluster.claimsAwaitingNode(pod.Pod)
	}
	if err != nil || len(unboundClaims) > 0 {
		s.waiting[cache.MetaObjectToName(pod)] = len(pod.affinity) > 0 || len(pod.Spec.TopologySpreadConstraints) > 0
		return nodeName, unboundClaims, err
	}
	s.cluster.add(pod, nodeName)
	return nodeName, nil, nil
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
