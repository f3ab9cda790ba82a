package service

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

const (
	// startRetry paces the tries at start, when another server may be half way through the same create.
	startRetry = 20 * time.Millisecond
	// startPatience is how long the start waits on that. Afterwards the periodic repair goes on trying.
	startPatience = 5 * time.Second
	// repairPeriod is how soon the Service is back after someone deletes it.
	repairPeriod = 10 * time.Second
)

// keepKubernetesService makes the Service "kubernetes" at start, and again whenever it goes missing.
func keepKubernetesService(env *registry.Env, store *registry.Store[*corev1.Service]) {
	ensure := func(ctx context.Context) error {
		_, err := store.Get(ctx, metav1.NamespaceDefault, "kubernetes")
		if apierrors.IsNotFound(err) {
			return store.Ensure(ctx, kubernetesService(env))
		}
		return err
	}
	env.OnStart(func(ctx context.Context) error {
		err := wait.PollUntilContextTimeout(ctx, startRetry, startPatience, true, func(ctx context.Context) (bool, error) {
			if err := ensure(ctx); !apierrors.IsInvalid(err) {
				return true, err
			}
			return false, nil // The IP is claimed, but the Service is not there yet.
		})
		if err != nil && !wait.Interrupted(err) {
			return fmt.Errorf("creating the kubernetes Service: %w", err)
		}
		return ctx.Err()
	})
	env.Go(func(ctx context.Context) {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := ensure(ctx); err != nil && ctx.Err() == nil {
				utilruntime.HandleErrorWithContext(ctx, err, "Restoring the kubernetes Service")
			}
		}, repairPeriod)
	})
}

func kubernetesService(env *registry.Env) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: "kubernetes",
			Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"},
		},
		Spec: corev1.ServiceSpec{
			ClusterIP: env.ServiceCIDR.Masked().Addr().Next().String(),
			Ports:     []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(int32(env.Address.Port()))}},
		},
	}
}
