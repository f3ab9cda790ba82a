package scheduler

import (
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/internal/podstate"
)

// news is a kind of change that may help some of the Pods that wait.
type news struct {
	topic topic
	// name is that of the claim or the Service.
	name cache.ObjectName
}

type topic int

const (
	// aboutRoom is a change of Nodes or of Namespace labels, and any Pod that leaves.
	aboutRoom topic = iota
	// aboutNeighbours is a Pod that arrives.
	aboutNeighbours
	// aboutStorage is a change of StorageClasses or of free volumes.
	aboutStorage
	// aboutClaim is a change of one claim or of its volume.
	aboutClaim
	// aboutService is a change of one Service.
	aboutService
)

// waitlist holds the Pods that cannot be bound yet, under the news that they
// wait for, so that no change costs more than the Pods that it may help.
type waitlist struct {
	retry   func(cache.ObjectName)
	awaited map[cache.ObjectName][]news
	waiting map[news]sets.Set[cache.ObjectName]
}

func newWaitlist(retry func(cache.ObjectName)) *waitlist {
	return &waitlist{retry: retry, awaited: map[cache.ObjectName][]news{}, waiting: map[news]sets.Set[cache.ObjectName]{}}
}

func (w *waitlist) add(pod *resident) {
	awaited := []news{{topic: aboutRoom}}
	if len(pod.affinity) > 0 || len(pod.Spec.TopologySpreadConstraints) > 0 {
		awaited = append(awaited, news{topic: aboutNeighbours})
	}
	for _, claim := range podstate.Claims(pod.Pod) {
		awaited = append(awaited, news{topic: aboutStorage}, news{aboutClaim, cache.NewObjectName(pod.Namespace, claim)})
	}
	for service := range pod.services {
		awaited = append(awaited, news{aboutService, service})
	}
	name := cache.MetaObjectToName(pod)
	w.remove(name)
	w.awaited[name] = awaited
	for _, n := range awaited {
		file(w.waiting, n, name, 1)
	}
}

func (w *waitlist) remove(name cache.ObjectName) {
	for _, n := range w.awaited[name] {
		file(w.waiting, n, name, -1)
	}
	delete(w.awaited, name)
}

// tell has the Pods that wait for the news tried again.
func (w *waitlist) tell(n news) {
	for name := range w.waiting[n] {
		w.remove(name)
		w.retry(name)
	}
}
