// Package serviceaccount keeps a default ServiceAccount in every Namespace.
package serviceaccount

import (
	"context"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const defaultName = "default"

// New returns the controller of default ServiceAccounts.
func New(env component.Env) loop.Controller {
	namespaces := env.Namespaces()
	accounts := component.NewCache(env.Informers.Core().V1().ServiceAccounts().TypedInformer())
	queue := component.NewQueue(env, "serviceaccount", func(ctx context.Context, name string) error {
		ns, found := namespaces.Get("", name)
		if _, exists := accounts.Get(name, defaultName); exists || !found || ns.DeletionTimestamp != nil {
			return nil
		}
		account := &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: defaultName}}
		if _, err := env.Client.CoreV1().ServiceAccounts(name).Create(ctx, account, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
	namespaces.OnEach(func(ns *v1.Namespace) { queue.Add(ns.Name) })
	accounts.OnEach(func(account *v1.ServiceAccount) { queue.Add(account.Namespace) })
	return queue
}
