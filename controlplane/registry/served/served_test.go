package served_test

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/randfill"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/registrytest"
	"github.com/isobar-k8s/isobar/controlplane/registry/served"
)

// Validation runs after defaulting and leans on it, so this looks for the pointer that it wrongly trusts.
func TestRandomObjectsAreRefusedAsInvalidOrAccepted(t *testing.T) {
	env, installed := registrytest.Install(t, "10.96.0.0/12", served.All()...)
	ctx := request.WithNamespace(t.Context(), "default")
	for _, endpoint := range installed.Endpoints {
		store, ok := endpoint.Storage.(interface {
			rest.Creater //nolint:misspell // the library's name
			rest.TableConvertor
		})
		if !ok {
			continue
		}
		t.Run(endpoint.Path, func(t *testing.T) {
			for seed := range int64(30) {
				obj := store.New()
				randfill.NewWithSeed(seed).NilChance(0.4).NumElements(0, 2).MaxDepth(12).Funcs(
					func(m *metav1.ObjectMeta, _ randfill.Continue) { m.Name = "name" },
					func(r *runtime.RawExtension, _ randfill.Continue) { r.Raw = []byte("{}") },
				).Fill(obj)
				env.Scheme.Default(obj)

				made, err := store.Create(ctx, obj, nil, &metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				if err == nil {
					_, err = store.ConvertToTable(ctx, made, nil)
				}
				if err != nil && !apierrors.IsInvalid(err) {
					t.Errorf("seed %d: %v", seed, err)
				}
			}
		})
	}
}
