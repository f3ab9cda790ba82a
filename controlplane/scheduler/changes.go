package scheduler

import (
	"cmp"
	"maps"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// follow keeps the picture of the cluster up to date, and tells the waiting Pods.
func (s *Scheduler) follow() {
	s.unbound.OnChange(s.unboundChanged)
	s.services = component.FollowSelectors(s.env.Services(), component.ServiceSelector, func(name cache.ObjectName) { s.tell(news{aboutService, name}) })
	s.synced = []cache.DoneChecker{s.env.Nodes().OnChange(s.nodeChanged), s.env.Pods().OnChange(s.podChanged), s.services.Synced}
	s.cluster.namespaces.OnChange(func(old, now *v1.Namespace) {
		if old != nil && now != nil && !maps.Equal(old.Labels, now.Labels) {
			s.change(s.cluster.censuses.reset)
		}
	})
	s.cluster.claims.Feed(func(name cache.ObjectName) { s.tell(news{aboutClaim, name}) })
	s.cluster.volumes.OnChange(func(old, now *v1.PersistentVolume) {
		if ref := cmp.Or(now, old).Spec.ClaimRef; ref != nil {
			s.tell(news{aboutClaim, cache.NewObjectName(ref.Namespace, ref.Name)})
		}
		if isFree(old) || isFree(now) {
			s.tell(news{topic: aboutStorage})
		}
	})
	s.cluster.classes.OnChange(func(_, _ *storagev1.StorageClass) { s.tell(news{topic: aboutStorage}) })
}

func isFree(pv *v1.PersistentVolume) bool { return pv != nil && pv.Spec.ClaimRef == nil }

func (s *Scheduler) unboundChanged(old, now *v1.Pod) {
	switch {
	case now == nil || !podstate.Active(now):
		s.withdraw(cmp.Or(now, old))
	case old == nil, !maps.Equal(old.Labels, now.Labels), !equality.Semantic.DeepEqual(&old.Spec, &now.Spec):
		s.queue.Add(cache.MetaObjectToName(now))
	}
}

// withdraw forgets a Pod that no longer needs a Node.
func (s *Scheduler) withdraw(pod *v1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting.remove(cache.MetaObjectToName(pod))
	if s.vacate(pod.UID) != "" {
		s.waiting.tell(news{topic: aboutRoom})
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
	s.waiting.tell(news{topic: aboutNeighbours})
	if assumed != nil && assumed.node != bound.node {
		s.waiting.tell(news{topic: aboutRoom})
	}
}

// change applies an update, and tries all waiting Pods again.
func (s *Scheduler) change(update func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update()
	s.waiting.tell(news{topic: aboutRoom})
}

func (s *Scheduler) tell(n news) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting.tell(n)
}
