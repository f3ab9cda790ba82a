// Package component holds what the scheduler, the built-in controllers and the
// simulated kubelets are made of: their surroundings, typed views of shared
// informers, and delays measured from first sight.
package component

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/internal/loop"
)

// Env is what a component is given.
type Env struct {
	Client kubernetes.Interface
	// Config makes clients for the kinds that Client does not know.
	Config *rest.Config
	// Informers is started by the caller, after every component has been made
	// and before any is run.
	Informers informers.SharedInformerFactory
	Clock     clock.WithTicker
	Recorder  record.EventRecorder
}

// NewQueue returns a work queue with the settings that suit a component.
func NewQueue[K comparable](env Env, name string, sync func(context.Context, K) error) *loop.Queue[K] {
	return loop.New(loop.Options{Name: name, Clock: env.Clock, Workers: 8, MaxBackoff: time.Minute}, sync)
}

// IgnoreNotFound gives nil for an error that says that the object is gone.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Exactly gives options that delete the object and no successor of its name.
func Exactly(obj metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(obj.GetUID()))}
}

// AtOnce is like [Exactly], and allows no grace period.
func AtOnce(obj metav1.Object) metav1.DeleteOptions {
	opts := Exactly(obj)
	opts.GracePeriodSeconds = new(int64(0))
	return opts
}

// Seconds converts a number of seconds in an API field, which may be larger
// than a duration can hold.
func Seconds[N int32 | int64](n N) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60
	return time.Duration(min(int64(n), century)) * time.Second
}

// Without gives a copy of a list, such as of finalizers, that lacks the item.
func Without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}
