package job

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

func (r *run) indexed() bool {
	return ptr.Deref(r.Spec.CompletionMode, "") == batchv1.IndexedCompletion && r.Spec.Completions != nil
}

func (r *run) indexOf(pod *v1.Pod) (index int, valid bool) {
	index, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	return index, err == nil && index >= 0 && index < int(*r.Spec.Completions)
}

// surplus gives the active Pods to stop: first those whose index the Job no
// longer has, and then those beyond the number wanted.
func (r *run) surplus(active []*v1.Pod) []*v1.Pod {
	if r.indexed() {
		stray := podstate.Where(active, func(pod *v1.Pod) bool {
			_, valid := r.indexOf(pod)
			return !valid
		})
		if len(stray) > 0 {
			return stray
		}
	}
	if extra := len(active) - r.wanted(len(active)); extra > 0 {
		return owned.Surplus(active, extra)
	}
	return nil
}

// assignIndexes gives the new Pods of an indexed Job the lowest open indexes.
func (r *run) assignIndexes(fresh []*v1.Pod) []*v1.Pod {
	if !r.indexed() {
		return fresh
	}
	running := sets.New[int]()
	for _, pod := range r.pods {
		if index, valid := r.indexOf(pod); valid && !r.over(pod) {
			running.Insert(index)
		}
	}
	assigned := 0
	for index := 0; index < int(*r.Spec.Completions) && assigned < len(fresh); index++ {
		if running.Has(index) || r.completed.Has(index) {
			continue
		}
		pod, number := fresh[assigned], strconv.Itoa(index)
		pod.Spec.Hostname = r.Name + "-" + number
		// The server would cut the index off a prefix that is too long.
		pod.GenerateName = fmt.Sprintf("%.*s-%s-", names.MaxGeneratedNameLength-len(number)-2, r.Name, number)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, number)
		metav1.SetMetaDataLabel(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, number)
		for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				containers[i].Env = append(containers[i].Env, v1.EnvVar{Name: "JOB_COMPLETION_INDEX", Value: number})
			}
		}
		assigned++
	}
	return fresh[:assigned]
}

// parseIndexes reads a list such as "0-2,5", and keeps the indexes below limit.
func parseIndexes(list string, limit int) sets.Set[int] {
	indexes := sets.New[int]()
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(cmp.Or(to, from))
		for index := first; firstErr == nil && lastErr == nil && index <= min(last, limit-1); index++ {
			indexes.Insert(index)
		}
	}
	return indexes
}

func formatIndexes(indexes sets.Set[int]) string {
	var spans []string
	for _, first := range sets.List(indexes) {
		if indexes.Has(first - 1) {
			continue
		}
		last := first
		for indexes.Has(last + 1) {
			last++
		}
		switch last {
		case first:
			spans = append(spans, strconv.Itoa(first))
		case first + 1:
			spans = append(spans, strconv.Itoa(first), strconv.Itoa(last))
		default:
			spans = append(spans, fmt.Sprintf("%d-%d", first, last))
		}
	}
	return strings.Join(spans, ",")
}
