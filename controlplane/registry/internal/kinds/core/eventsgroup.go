package core

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

func eventsGroupView() registry.View[*corev1.Event] {
	aliases := map[string]string{"reportingController": "reportingComponent"}
	for _, name := range []string{"kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath"} {
		aliases["regarding."+name] = "involvedObject." + name
	}
	return registry.ViewAs(registry.Conversion[*corev1.Event, *eventsv1.Event]{
		GroupVersion: eventsv1.SchemeGroupVersion, List: &eventsv1.EventList{}, ShortNames: []string{"ev"},
		ToStored: toCoreEvent, FromStored: fromCoreEvent, FieldAliases: aliases,
	})
}

func toCoreEvent(in *eventsv1.Event, out *corev1.Event) error {
	*out = corev1.Event{
		ObjectMeta:          in.ObjectMeta,
		InvolvedObject:      in.Regarding,
		Related:             in.Related,
		Type:                in.Type,
		Reason:              in.Reason,
		Action:              in.Action,
		Message:             in.Note,
		EventTime:           in.EventTime,
		Series:              (*corev1.EventSeries)(in.Series),
		ReportingController: in.ReportingController,
		ReportingInstance:   in.ReportingInstance,
		Source:              in.DeprecatedSource,
		FirstTimestamp:      in.DeprecatedFirstTimestamp,
		LastTimestamp:       in.DeprecatedLastTimestamp,
		Count:               in.DeprecatedCount,
	}
	return nil
}

func fromCoreEvent(in *corev1.Event, out *eventsv1.Event) error {
	*out = eventsv1.Event{
		ObjectMeta:               in.ObjectMeta,
		Regarding:                in.InvolvedObject,
		Related:                  in.Related,
		Type:                     in.Type,
		Reason:                   in.Reason,
		Action:                   in.Action,
		Note:                     in.Message,
		EventTime:                in.EventTime,
		Series:                   (*eventsv1.EventSeries)(in.Series),
		ReportingController:      in.ReportingController,
		ReportingInstance:        in.ReportingInstance,
		DeprecatedSource:         in.Source,
		DeprecatedFirstTimestamp: in.FirstTimestamp,
		DeprecatedLastTimestamp:  in.LastTimestamp,
		DeprecatedCount:          in.Count,
	}
	return nil
}

// setUpEventsGroup adds the stricter rules of events.k8s.io, which go by the URL and not by the object.
func setUpEventsGroup(_ *registry.Env, store *registry.Store[*corev1.Event]) error {
	enforce := func(ctx context.Context, e *corev1.Event, rules func(check.Field)) (genericregistry.FinishFunc, error) {
		if info, ok := request.RequestInfoFrom(ctx); ok && info.APIGroup == eventsv1.GroupName {
			if faults := check.Run(rules); len(faults) > 0 {
				return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Event"}, e.Name, faults)
			}
		}
		return func(context.Context, bool) {}, nil
	}
	store.Generic.BeginCreate = func(ctx context.Context, obj runtime.Object, _ *metav1.CreateOptions) (genericregistry.FinishFunc, error) {
		e := obj.(*corev1.Event)
		return enforce(ctx, e, func(f check.Field) { validateNewGroupEvent(f, e) })
	}
	store.Generic.BeginUpdate = func(ctx context.Context, obj, old runtime.Object, _ *metav1.UpdateOptions) (genericregistry.FinishFunc, error) {
		e := obj.(*corev1.Event)
		return enforce(ctx, e, func(f check.Field) { validateGroupEventChange(f, e, old.(*corev1.Event)) })
	}
	return nil
}

func validateNewGroupEvent(f check.Field, e *corev1.Event) {
	validateEvent(f, e)
	f.Finalizers(e)
	f.At("metadata", "name").Is(e.Name, content.IsDNS1123Subdomain)
	check.Opt(f.At("series"), e.Series, validateSeries)
	if e.EventTime.IsZero() {
		f.At("eventTime").Required("")
	}
	if e.Type != corev1.EventTypeNormal && e.Type != corev1.EventTypeWarning {
		f.At("type").Invalid(e.Type, "must be Normal or Warning")
	}
	for name, set := range check.Sorted(map[string]bool{
		"firstTimestamp": !e.FirstTimestamp.IsZero(),
		"lastTimestamp":  !e.LastTimestamp.IsZero(),
		"count":          e.Count != 0,
		"source":         e.Source != corev1.EventSource{},
	}) {
		if set {
			f.At(name).Invalid(field.OmitValueType{}, "is deprecated, and cannot be set in this version")
		}
	}
}

func validateSeries(f check.Field, series *corev1.EventSeries) {
	check.AtLeast(f.At("count"), &series.Count, 2)
	if series.LastObservedTime.IsZero() {
		f.At("lastObservedTime").Required("")
	}
}

// validateGroupEventChange lets only the series and the metadata change.
func validateGroupEventChange(f check.Field, e, old *corev1.Event) {
	validateEvent(f, e)
	f.Finalizers(e)
	if !check.Equal(e.Series, old.Series) {
		check.Opt(f.At("series"), e.Series, validateSeries)
	}
	for _, name := range check.Changed(e, old, "metadata", "series") {
		f.At(name).Invalid(field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg)
	}
}
