package deployment

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
)

// sizes are the replicas that each ReplicaSet should have next. An entry under
// nil asks for the current one to be created.
type sizes map[*appsv1.ReplicaSet]int32

func desired(set *appsv1.ReplicaSet) int32 {
	if set == nil {
		return 0
	}
	return ptr.Deref(set.Spec.Replicas, 1)
}

// available leaves out the Pods that a ReplicaSet is about to delete.
func available(set *appsv1.ReplicaSet) int32 { return min(desired(set), set.Status.AvailableReplicas) }

func sum(sets []*appsv1.ReplicaSet, count func(*appsv1.ReplicaSet) int32) int32 {
	var total int32
	for _, set := range sets {
		total += count(set)
	}
	return total
}

func (r rollout) replicas() int32 { return ptr.Deref(r.Spec.Replicas, 1) }

// slack gives how far a rolling update may go above and below the replicas.
func (r rollout) slack() (surge, unavailable int32) {
	update := r.Spec.Strategy.RollingUpdate
	if update == nil {
		return 0, 0
	}
	surge = owned.Share(update.MaxSurge, r.replicas(), true)
	unavailable = owned.Share(update.MaxUnavailable, r.replicas(), false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return min(surge, r.replicas()), min(unavailable, r.replicas())
}

// roll grows the current ReplicaSet within the surge, and shrinks the old ones
// as far as enough Pods stay available.
func (r rollout) roll() sizes {
	surge, unavailable := r.slack()
	pods := sum(r.all(), func(set *appsv1.ReplicaSet) int32 { return max(desired(set), set.Status.Replicas) })
	room := max(0, r.replicas()-pods+surge)
	next := sizes{r.current: desired(r.current) + min(room, r.replicas()-desired(r.current))}

	spare := sum(r.old, desired) - (r.replicas() - unavailable)
	if r.current != nil {
		spare += min(available(r.current), next[r.current])
	}
	shrink := func(set *appsv1.ReplicaSet, floor int32) {
		cut := max(0, min(spare, next[set]-floor))
		next[set] -= cut
		spare -= cut
	}
	// Old Pods that are unavailable go first, or they could block the rollout.
	for _, set := range r.old {
		next[set] = desired(set)
		shrink(set, available(set))
	}
	for _, set := range r.old {
		shrink(set, 0)
	}
	return next
}

// recreate stops every old Pod before it starts a new one.
func (r rollout) recreate(oldPodsLeft bool) sizes {
	if oldPodsLeft || sum(r.old, desired) > 0 {
		if r.current == nil {
			return sizes{}
		}
		return sizes{r.current: min(desired(r.current), r.replicas())}
	}
	return sizes{r.current: r.replicas()}
}

// hold follows the replicas of a paused Deployment, and keeps the proportions
// of a rollout that is under way.
func (r rollout) hold() sizes {
	next := sizes{}
	sets := r.all()
	if len(sets) == 0 {
		return next
	}
	total, newest := sum(sets, desired), sets[len(sets)-1]
	var active int
	for _, set := range sets {
		if desired(set) > 0 {
			active, newest = active+1, set
		}
	}
	target := r.replicas()
	if surge, unavailable := r.slack(); active > 1 && total >= target-unavailable && total-surge <= target {
		target = total
	}
	left := target
	for _, set := range sets {
		next[set] = int32(int64(desired(set)) * int64(target) / int64(max(total, 1)))
		left -= next[set]
	}
	next[newest] += left
	return next
}
