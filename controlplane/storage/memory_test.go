package storage

import (
	"context"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/storage"
)

func podKey(name string) string { return "/pods/ns/" + name }

// put creates or changes a Pod.
func (h *handle) put(ctx context.Context, name string, change func(*example.Pod)) (*example.Pod, error) {
	out := &example.Pod{}
	return out, h.GuaranteedUpdate(ctx, podKey(name), out, true, nil, storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
		pod := obj.(*example.Pod)
		pod.Namespace, pod.Name = "ns", name
		change(pod)
		return pod, nil
	}), nil)
}

func (h *handle) mustPut(t *testing.T, name string, change func(*example.Pod)) *example.Pod {
	t.Helper()
	pod, err := h.put(t.Context(), name, change)
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func (h *handle) mustWatch(t *testing.T, from string, predicate storage.SelectionPredicate) <-chan watch.Event {
	t.Helper()
	w, err := h.Watch(t.Context(), "/pods/", storage.ListOptions{ResourceVersion: from, Recursive: true, Predicate: predicate})
	if err != nil {
		t.Fatal(err)
	}
	return w.ResultChan()
}

func podOf(event watch.Event) *example.Pod { return event.Object.DeepCopyObject().(*example.Pod) }

func onNode(node string) storage.SelectionPredicate {
	return storage.SelectionPredicate{
		Label: labels.Everything(), Field: fields.OneTermEqualSelector("spec.nodeName", node),
		GetAttrs: func(obj runtime.Object) (labels.Set, fields.Set, error) {
			return nil, fields.Set{"spec.nodeName": obj.(*example.Pod).Spec.NodeName}, nil
		},
	}
}

func TestHistoryIsBoundedUnderEndlessUpdates(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]struct{ updates, bytes int }{
		"many small": {maxHistoryChanges + 100, 1},
		"few large":  {100, 400 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			pods, filler := openPods(t), strings.Repeat("x", size.bytes)
			first := pods.mustPut(t, "a", func(*example.Pod) {})
			for range size.updates {
				pods.mustPut(t, "a", func(pod *example.Pod) { pod.Generation, pod.Spec.Hostname = pod.Generation+1, filler })
			}
			if n, bytes := len(pods.table.history), pods.table.historyBytes; n > maxHistoryChanges || bytes > maxHistoryBytes {
				t.Errorf("history holds %d changes of %d bytes", n, bytes)
			}
			event := <-pods.mustWatch(t, first.ResourceVersion, storage.Everything)
			if status, ok := event.Object.(*metav1.Status); !ok || !apierrors.IsResourceExpired(apierrors.FromObject(status)) {
				t.Errorf("a watch from a forgotten revision got %v", event)
			}
		})
	}
}

func TestStalledWatcherIsDroppedWithoutAGap(t *testing.T) {
	t.Parallel()
	pods := openPods(t)
	stalled := pods.mustWatch(t, "", storage.Everything)
	const writes = 2*maxQueuedEvents + 2*resultBuffer
	for range writes {
		pods.mustPut(t, "a", func(pod *example.Pod) { pod.Generation++ })
	}
	var seen int64
	for event := range stalled {
		if seen++; podOf(event).Generation != seen || seen == writes {
			t.Fatalf("event %d of %d is generation %d", seen, writes, podOf(event).Generation)
		}
	}
}

func TestWatcherOfOneNodeSeesPodsComeAndGo(t *testing.T) {
	pods := openPods(t)
	here, there := pods.mustWatch(t, "", onNode("here")), pods.mustWatch(t, "", onNode("there"))
	for _, node := range []string{"", "here", "here", "there", "elsewhere"} {
		pods.mustPut(t, "a", func(pod *example.Pod) { pod.Generation, pod.Spec.NodeName = pod.Generation+1, node })
	}
	for events, want := range map[<-chan watch.Event][]string{
		here:  {"ADDED 2", "MODIFIED 3", "DELETED 3"},
		there: {"ADDED 4", "DELETED 4"},
	} {
		for _, next := range want {
			if event := <-events; fmt.Sprint(event.Type, " ", podOf(event).Generation) != next {
				t.Errorf("got %s of generation %d, want %s", event.Type, podOf(event).Generation, next)
			}
		}
	}
}

func TestCallersCannotChangeWhatIsStored(t *testing.T) {
	pods := openPods(t)
	events := pods.mustWatch(t, "", storage.Everything)
	pods.mustPut(t, "a", func(pod *example.Pod) { pod.Labels = map[string]string{"k": "stored"} }).Labels["k"] = "by the writer"
	podOf(<-events).Labels["k"] = "by a watcher"
	for range 2 {
		var pod example.Pod
		if err := pods.Get(t.Context(), podKey("a"), storage.GetOptions{}, &pod); err != nil || pod.Labels["k"] != "stored" {
			t.Fatalf("got %v, %v", pod.Labels, err)
		}
		pod.Labels["k"] = "by a reader"
	}
}
