package core

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

// Events describes the Event kind, which is also served in the group events.k8s.io.
func Events() registry.Definition {
	return registry.Resource[*corev1.Event]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "events", List: &corev1.EventList{},
		ShortNames: []string{"ev"}, Namespaced: true, CreateOnUpdate: true, PlainFinalizers: true, TTL: time.Hour,

		ValidName: check.PathSegmentName,
		Validate:  check.Object(validateEvent),
		Views:     []registry.View[*corev1.Event]{eventsGroupView()},
		Setup:     setUpEventsGroup,

		Columns: eventColumns(),
		Fields: map[string]func(*corev1.Event) string{
			"involvedObject.kind":            func(e *corev1.Event) string { return e.InvolvedObject.Kind },
			"involvedObject.namespace":       func(e *corev1.Event) string { return e.InvolvedObject.Namespace },
			"involvedObject.name":            func(e *corev1.Event) string { return e.InvolvedObject.Name },
			"involvedObject.uid":             func(e *corev1.Event) string { return string(e.InvolvedObject.UID) },
			"involvedObject.apiVersion":      func(e *corev1.Event) string { return e.InvolvedObject.APIVersion },
			"involvedObject.resourceVersion": func(e *corev1.Event) string { return e.InvolvedObject.ResourceVersion },
			"involvedObject.fieldPath":       func(e *corev1.Event) string { return e.InvolvedObject.FieldPath },
			"reason":                         func(e *corev1.Event) string { return e.Reason },
			"reportingComponent":             func(e *corev1.Event) string { return e.ReportingController },
			"source":                         eventComponent,
			"type":                           func(e *corev1.Event) string { return e.Type },
		},
	}
}

func validateEvent(f check.Field, e *corev1.Event) {
	about, modern := e.InvolvedObject.Namespace, !e.EventTime.IsZero()
	switch {
	case about == e.Namespace, about == "" && e.Namespace == metav1.NamespaceDefault:
	case modern && (about != "" || e.Namespace == metav1.NamespaceSystem):
	default:
		f.At("involvedObject", "namespace").Invalid(about, "differs from the Event's namespace")
	}
	if !modern {
		return
	}
	f.At("reportingComponent").Need(e.ReportingController)
	f.At("reportingComponent").Is(e.ReportingController, content.IsLabelKey)
	f.At("reportingInstance").Need(e.ReportingInstance, check.Shorter(128))
	f.At("action").Need(e.Action, check.Shorter(128))
	f.At("reason").Need(e.Reason, check.Shorter(128))
	f.At("message").Is(e.Message, check.Shorter(1024))
}

func eventColumns() []registry.Column[*corev1.Event] {
	count, name := cell.Int("Count", eventCount), registry.NameColumn[*corev1.Event]()
	count.Wide, name.Wide = true, true
	return []registry.Column[*corev1.Event]{
		cell.Text("Last Seen", func(e *corev1.Event) string { return registry.Since(lastSeen(e)) }),
		cell.Text("Type", func(e *corev1.Event) string { return e.Type }),
		cell.Text("Reason", func(e *corev1.Event) string { return e.Reason }),
		cell.Text("Object", func(e *corev1.Event) string {
			return strings.TrimSuffix(strings.ToLower(e.InvolvedObject.Kind)+"/"+e.InvolvedObject.Name, "/")
		}),
		cell.Wide("Subobject", func(e *corev1.Event) string { return e.InvolvedObject.FieldPath }),
		cell.Wide("Source", func(e *corev1.Event) string {
			return strings.TrimSuffix(eventComponent(e)+", "+cmp.Or(e.Source.Host, e.ReportingInstance), ", ")
		}),
		cell.Text("Message", func(e *corev1.Event) string { return strings.TrimSpace(e.Message) }),
		cell.Wide("First Seen", func(e *corev1.Event) string { return registry.Since(firstSeen(e)) }),
		count, name,
	}
}

func eventComponent(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) }

func firstSeen(e *corev1.Event) time.Time {
	if e.FirstTimestamp.IsZero() {
		return e.EventTime.Time
	}
	return e.FirstTimestamp.Time
}

func lastSeen(e *corev1.Event) time.Time {
	switch {
	case e.Series != nil:
		return e.Series.LastObservedTime.Time
	case e.LastTimestamp.IsZero():
		return firstSeen(e)
	default:
		return e.LastTimestamp.Time
	}
}

func eventCount(e *corev1.Event) int32 {
	if e.Series != nil {
		return e.Series.Count
	}
	return cmp.Or(e.Count, 1)
}
