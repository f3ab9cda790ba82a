// Package events sends Kubernetes Events.
package events

import (
	"context"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
)

// NewRecorder returns a recorder that sends in the background until ctx ends.
func NewRecorder(ctx context.Context, client kubernetes.Interface, source string) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// By default an object has one allowance, so routine Events can crowd out a failure.
		SpamKeyFunc: func(event *v1.Event) string {
			about := event.InvolvedObject
			return strings.Join([]string{about.Kind, about.Namespace, about.Name, string(about.UID), event.Reason}, "/")
		},
	}))
	broadcaster.StartRecordingToSink(&corev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, v1.EventSource{Component: source}).WithLogger(klog.FromContext(ctx))
}
