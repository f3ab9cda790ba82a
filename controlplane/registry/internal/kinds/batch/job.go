// Package batch describes the kinds of the group batch.
package batch

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// Jobs describes the Job kind.
func Jobs() registry.Definition {
	return registry.Resource[*batchv1.Job]{
		GroupVersion: batchv1.SchemeGroupVersion, Plural: "jobs", List: &batchv1.JobList{},
		Categories: []string{"all"}, Namespaced: true, GarbageCollection: rest.OrphanDependents,

		Default:        defaultJob,
		PrepareCreate:  generateSelector,
		Generation:     registry.SpecChanged[*batchv1.Job],
		Validate:       check.Object(validateJob),
		ValidateCreate: check.Object(validateNewJob),
		ValidateUpdate: check.Change(validateJobChange),
		Status: &registry.Status[*batchv1.Job]{Validate: check.Anew(func(f check.Field, j *batchv1.Job) {
			check.Counts(f.At("status"), map[string]int32{"active": j.Status.Active, "succeeded": j.Status.Succeeded, "failed": j.Status.Failed})
		})},

		Columns: cell.Workload(
			func(j *batchv1.Job) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &j.Spec.Template, j.Spec.Selector
			},
			cell.Text("Status", jobStatus), cell.Text("Completions", completions), cell.Text("Duration", runTime),
		),
		Fields: map[string]func(*batchv1.Job) string{
			"status.successful": func(j *batchv1.Job) string { return strconv.Itoa(int(j.Status.Succeeded)) },
		},
	}
}

func defaultJob(j *batchv1.Job) {
	spec := &j.Spec
	if spec.Parallelism == nil {
		fill.Nil(&spec.Completions, 1)
	}
	fill.Nil(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		fill.Nil(&spec.BackoffLimit, math.MaxInt32)
	}
	fill.Nil(&spec.BackoffLimit, 6)
	fill.Nil(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fill.Nil(&spec.Suspend, false)
	fill.Nil(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		fill.Nil(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	fill.Nil(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	// The map is shared on purpose: the labels generated for the template then reach the Job too.
	if len(j.Labels) == 0 {
		j.Labels = spec.Template.Labels
	}
	defaultJobTemplate(spec)
}

// defaultJobTemplate fills in what a CronJob's template gets too.
func defaultJobTemplate(spec *batchv1.JobSpec) {
	podspec.Default(&spec.Template.Spec)
	for _, rule := range ptr.Deref(spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		for i := range rule.OnPodConditions {
			fill.Zero(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
		}
	}
}

// ownLabels mark the Pods of a Job.
func ownLabels(j *batchv1.Job) map[string]string {
	return map[string]string{
		batchv1.JobNameLabel: j.Name, "job-name": j.Name,
		batchv1.ControllerUidLabel: string(j.UID), "controller-uid": string(j.UID),
	}
}

func generateSelector(_ context.Context, j *batchv1.Job) {
	if *j.Spec.ManualSelector {
		return
	}
	fill.Keys(&j.Spec.Template.Labels, ownLabels(j))
	fill.Nil(&j.Spec.Selector, metav1.LabelSelector{})
	fill.Key(&j.Spec.Selector.MatchLabels, batchv1.ControllerUidLabel, string(j.UID))
}

// maxIndexes bounds how many Pods of an Indexed Job run at a time.
const maxIndexes = 100_000

func validateNewJob(f check.Field, j *batchv1.Job) {
	validateGeneratedSelector(f, j)
	spec := &j.Spec
	if isIndexed(spec) && *spec.Parallelism > maxIndexes {
		f.At("spec", "parallelism").Invalid(*spec.Parallelism, fmt.Sprint("must be at most ", maxIndexes, " in an Indexed Job"))
	}
	if last := ptr.Deref(spec.Completions, 0) - 1; isIndexed(spec) && last >= 0 {
		if host := fmt.Sprintf("%s-%d", j.Name, last); len(content.IsDNS1123Label(host)) > 0 {
			f.At("metadata", "name").Invalid(j.Name, "gives a Pod the host name "+host+", which is not a DNS label")
		}
	}
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		f.At("spec", "backoffLimitPerIndex").Required("maxFailedIndexes needs it")
	}
	if spec.PodFailurePolicy != nil && *spec.PodReplacementPolicy == batchv1.TerminatingOrFailed {
		check.OneOf(f.At("spec", "podReplacementPolicy"), *spec.PodReplacementPolicy, batchv1.Failed)
	}
	if spec.ManagedBy != nil {
		f.Add(validation.IsDomainPrefixedPath(f.At("spec", "managedBy").Path(), *spec.ManagedBy)...)
	}
}

func validateGeneratedSelector(f check.Field, j *batchv1.Job) {
	if *j.Spec.ManualSelector {
		return
	}
	const why = "is generated, unless manualSelector is true"
	for key, value := range check.Sorted(ownLabels(j)) {
		if given := j.Spec.Template.Labels[key]; given != value {
			f.At("spec", "template", "metadata", "labels").Key(key).Invalid(given, why)
		}
	}
	if selector, err := metav1.LabelSelectorAsSelector(j.Spec.Selector); err == nil && !selector.Matches(labels.Set(ownLabels(j))) {
		f.At("spec", "selector").Invalid(j.Spec.Selector, why)
	}
}

func validateJob(f check.Field, j *batchv1.Job) {
	f = f.At("spec")
	validateJobSpec(f, &j.Spec)
	check.Must(f.At("selector"), j.Spec.Selector, check.Field.Selector)
	podspec.ValidateSelected(f.At("template"), &j.Spec.Template, j.Spec.Selector)
}

func isIndexed(spec *batchv1.JobSpec) bool {
	return ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func validateJobSpec(f check.Field, spec *batchv1.JobSpec) {
	for name, count := range check.Sorted(map[string]*int32{
		"parallelism": spec.Parallelism, "completions": spec.Completions, "backoffLimit": spec.BackoffLimit,
		"backoffLimitPerIndex": spec.BackoffLimitPerIndex, "maxFailedIndexes": spec.MaxFailedIndexes,
		"ttlSecondsAfterFinished": spec.TTLSecondsAfterFinished,
	}) {
		check.AtLeast(f.At(name), count, 0)
	}
	check.AtLeast(f.At("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 0)
	check.OptOneOf(f.At("completionMode"), spec.CompletionMode, batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	check.OptOneOf(f.At("podReplacementPolicy"), spec.PodReplacementPolicy, batchv1.Failed, batchv1.TerminatingOrFailed)
	if isIndexed(spec) && spec.Completions == nil {
		f.At("completions").Required("an Indexed Job needs a number of indexes")
	}
	for _, name := range check.Members(spec) {
		if !isIndexed(spec) && slices.Contains([]string{"backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"}, name) {
			f.At(name).Invalid(field.OmitValueType{}, "needs completionMode Indexed")
		}
	}

	podspec.ValidateTemplate(f.At("template"), &spec.Template)
	switch restart, policy := f.At("template", "spec", "restartPolicy"), spec.Template.Spec.RestartPolicy; {
	case policy == corev1.RestartPolicyAlways:
		restart.Required("a Job's Pods must end: set OnFailure or Never")
	case policy == corev1.RestartPolicyOnFailure && spec.PodFailurePolicy != nil:
		restart.Invalid(policy, "must be Never when there is a podFailurePolicy")
	}
}

func validateJobChange(f check.Field, j, old *batchv1.Job) {
	mutable := []string{"parallelism", "activeDeadlineSeconds", "backoffLimit", "maxFailedIndexes",
		"manualSelector", "ttlSecondsAfterFinished", "suspend", "podReplacementPolicy"}
	if isIndexed(&j.Spec) && ptr.Equal(j.Spec.Completions, j.Spec.Parallelism) {
		mutable = append(mutable, "completions")
	}
	spec := j.Spec
	if *old.Spec.Suspend && old.Status.StartTime == nil {
		// Until a suspended Job first runs, a queue may decide where its Pods go.
		now, before := &spec.Template.Spec, &old.Spec.Template.Spec
		now.NodeSelector, now.Affinity, now.Tolerations = before.NodeSelector, before.Affinity, before.Tolerations
		now.SchedulingGates, spec.Template.ObjectMeta = before.SchedulingGates, old.Spec.Template.ObjectMeta
	}
	for _, name := range check.Changed(&spec, &old.Spec, mutable...) {
		f.At("spec", name).Invalid(field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg)
	}
}

func jobStatus(j *batchv1.Job) string {
	met := sets.New[batchv1.JobConditionType]()
	for _, condition := range j.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			met.Insert(condition.Type)
		}
	}
	if j.DeletionTimestamp != nil {
		met.Insert("Terminating")
	}
	for _, state := range []batchv1.JobConditionType{
		batchv1.JobComplete, batchv1.JobFailed, "Terminating", batchv1.JobSuspended, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet,
	} {
		if met.Has(state) {
			return string(state)
		}
	}
	return "Running"
}

func completions(j *batchv1.Job) string {
	done := cell.Ratio(j.Status.Succeeded, ptr.Deref(j.Spec.Completions, 1))
	if j.Spec.Completions == nil && *j.Spec.Parallelism > 1 {
		return fmt.Sprintf("%s of %d", done, *j.Spec.Parallelism)
	}
	return done
}

func runTime(j *batchv1.Job) string {
	if j.Status.StartTime == nil {
		return ""
	}
	return duration.HumanDuration(ptr.Deref(j.Status.CompletionTime, metav1.Now()).Sub(j.Status.StartTime.Time))
}
