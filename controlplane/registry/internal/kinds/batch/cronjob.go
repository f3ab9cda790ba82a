package batch

import (
	"strings"
	"time"
	_ "time/tzdata" // Time zones must validate alike on every host.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// maxCronJobName leaves room, in a label's 63 characters, for the time that is appended to name each Job.
const maxCronJobName = 52

// CronJobs describes the CronJob kind.
func CronJobs() registry.Definition {
	type cronJob = batchv1.CronJob
	return registry.Resource[*cronJob]{
		GroupVersion: batchv1.SchemeGroupVersion, Plural: "cronjobs", List: &batchv1.CronJobList{},
		ShortNames: []string{"cj"}, Categories: []string{"all"}, Namespaced: true,

		Default: func(c *cronJob) {
			fill.Zero(&c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
			fill.Nil(&c.Spec.Suspend, false)
			fill.Nil(&c.Spec.SuccessfulJobsHistoryLimit, 3)
			fill.Nil(&c.Spec.FailedJobsHistoryLimit, 1)
			defaultJobTemplate(&c.Spec.JobTemplate.Spec)
		},
		Generation: registry.SpecChanged[*cronJob],
		Validate:   check.Object(validateCronJob),
		Status:     &registry.Status[*cronJob]{},

		Columns: cell.Workload(
			func(c *cronJob) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &c.Spec.JobTemplate.Spec.Template, nil
			},
			cell.Text("Schedule", func(c *cronJob) string { return c.Spec.Schedule }),
			cell.Text("Timezone", func(c *cronJob) string { return cell.Or(c.Spec.TimeZone, cell.None) }),
			cell.Text("Suspend", func(c *cronJob) string { return map[bool]string{true: "True", false: "False"}[*c.Spec.Suspend] }),
			cell.Int("Active", func(c *cronJob) int { return len(c.Status.Active) }),
			cell.Text("Last Schedule", func(c *cronJob) string {
				if c.Status.LastScheduleTime == nil {
					return cell.None
				}
				return registry.Since(c.Status.LastScheduleTime.Time)
			}),
		),
	}
}

func validateCronJob(f check.Field, c *batchv1.CronJob) {
	f.At("metadata", "name").Is(c.Name, check.Shorter(maxCronJobName))
	f, spec := f.At("spec"), &c.Spec
	f.At("schedule").Need(spec.Schedule, isSchedule)
	f.At("timeZone").IfSet(spec.TimeZone, isTimeZone)
	check.OneOf(f.At("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	check.AtLeast(f.At("startingDeadlineSeconds"), spec.StartingDeadlineSeconds, 0)
	check.AtLeast(f.At("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit, 0)
	check.AtLeast(f.At("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit, 0)

	f, job := f.At("jobTemplate", "spec"), &spec.JobTemplate.Spec
	validateJobSpec(f, job)
	if job.Selector != nil {
		f.At("selector").Invalid(job.Selector, "is generated for each Job")
	}
	if ptr.Deref(job.ManualSelector, false) {
		check.OneOf(f.At("manualSelector"), "true", "false")
	}
}

func isSchedule(schedule string) []string {
	// This comes first: the parser panics on a time zone with nothing after it.
	if strings.Contains(schedule, "TZ") {
		return []string{"the time zone belongs in spec.timeZone"}
	}
	if _, err := cron.ParseStandard(schedule); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func isTimeZone(name string) []string {
	if _, err := time.LoadLocation(name); err != nil || name == "" || strings.EqualFold(name, "Local") {
		return []string{"must name a zone of the IANA database, such as Europe/Paris"}
	}
	return nil
}
