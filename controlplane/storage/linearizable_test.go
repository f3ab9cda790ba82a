package storage

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/storage"
)

const keyCount = 3

type verb int

const (
	verbAdd    verb = iota // creates the key, or adds one to its generation
	verbDelete             // deletes it
	verbGet
	verbList
)

// state is the whole store. A generation of 0 is an absent key.
type state struct {
	revision    uint64
	generations [keyCount]int64
}

type call struct {
	verb verb
	key  int
}

// step is the sequential specification. A result holds only what its verb reveals.
func step(s state, c call) (next, result state) {
	switch c.verb {
	case verbList:
		return s, s
	case verbAdd:
		s.revision++
		s.generations[c.key]++
		result.revision = s.revision
	case verbDelete:
		if result.generations[c.key] = s.generations[c.key]; s.generations[c.key] != 0 {
			s.revision++
			s.generations[c.key], result.revision = 0, s.revision
		}
		return s, result
	}
	result.generations[c.key] = s.generations[c.key]
	return s, result
}

func revisionOf(resourceVersion string) uint64 {
	revision, _ := strconv.ParseUint(resourceVersion, 10, 64) // 0 for an absent object
	return revision
}

func (h *handle) perform(t *testing.T, c call) (result state) {
	ctx, name, pod := t.Context(), strconv.Itoa(c.key), &example.Pod{}
	var err error
	switch c.verb {
	case verbAdd:
		pod, err = h.put(ctx, name, func(pod *example.Pod) { pod.Generation++ })
		result.revision = revisionOf(pod.ResourceVersion)
	case verbDelete:
		err = h.Delete(ctx, podKey(name), pod, nil, storage.ValidateAllObjectFunc, nil, storage.DeleteOptions{})
		result.revision = revisionOf(pod.ResourceVersion)
	case verbGet:
		err = h.Get(ctx, podKey(name), storage.GetOptions{}, pod)
	case verbList:
		var list example.PodList
		if err := h.GetList(ctx, "/pods/", storage.ListOptions{Recursive: true, Predicate: storage.Everything}, &list); err != nil {
			t.Error(err)
		}
		result.revision = revisionOf(list.ResourceVersion)
		for _, item := range list.Items {
			result.generations[item.Name[0]-'0'] = item.Generation
		}
		return result
	}
	if err != nil && !storage.IsNotFound(err) {
		t.Error(err)
	}
	result.generations[c.key] = pod.Generation
	return result
}

func TestConcurrentHistoryIsLinearizable(t *testing.T) {
	t.Parallel()
	const clients, callsEach = 6, 500
	pods := openPods(t)
	var (
		clock   atomic.Int64
		running sync.WaitGroup
		history [clients][]porcupine.Operation
		// Each client starts a watch amid the writes, from the first revision.
		watches [clients]<-chan watch.Event
	)
	for client := range clients {
		running.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(client)))
			for i := range callsEach {
				if i == client*callsEach/clients {
					watches[client] = pods.mustWatch(t, "1", storage.Everything)
				}
				c, start := call{verb(max(random.IntN(6)-2, 0)), random.IntN(keyCount)}, clock.Add(1)
				result := pods.perform(t, c)
				history[client] = append(history[client], porcupine.Operation{ClientId: client, Input: c, Call: start, Output: result, Return: clock.Add(1)})
			}
		})
	}
	running.Wait()

	operations := slices.Concat(history[:]...)
	model := porcupine.Model{
		Init: func() any { return state{revision: 1} },
		Step: func(before, input, output any) (bool, any) {
			next, result := step(before.(state), input.(call))
			return result == output.(state), next
		},
	}
	if verdict := porcupine.CheckOperationsTimeout(model, operations, time.Minute); verdict != porcupine.Ok {
		t.Fatalf("the history is %s", verdict)
	}

	// The revisions fix the order of the writes, and every watch must show exactly that order.
	writes := slices.DeleteFunc(operations, func(op porcupine.Operation) bool {
		return op.Input.(call).verb > verbDelete || op.Output.(state).revision == 0
	})
	slices.SortFunc(writes, func(a, b porcupine.Operation) int {
		return cmp.Compare(a.Output.(state).revision, b.Output.(state).revision)
	})
	for _, events := range watches {
		for _, write := range writes {
			c, result, event := write.Input.(call), write.Output.(state), <-events
			pod := podOf(event)
			if revisionOf(pod.ResourceVersion) != result.revision || pod.Name != strconv.Itoa(c.key) || pod.Generation != result.generations[c.key] ||
				(event.Type == watch.Deleted) != (c.verb == verbDelete) || (event.Type == watch.Added) != (c.verb == verbAdd && pod.Generation == 1) {
				t.Fatalf("for write %+v with result %+v, a watch got %s of %v", c, result, event.Type, pod.ObjectMeta)
			}
		}
	}
}
