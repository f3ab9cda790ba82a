package registry

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Refusal describes a streaming subresource of T that this server cannot offer, such as "pods/log".
// It answers with the reason, where an unknown path would leave the user guessing.
type Refusal[T Object] struct {
	// GroupVersion is the prefix of the URL.
	GroupVersion schema.GroupVersion
	// Path is a resource and a subresource.
	Path string
	// Methods are the HTTP methods that clients use on it.
	Methods []string
	// Reason is the message for the user.
	Reason string
}

func (Refusal[T]) register(*runtime.Scheme) error { return nil }

func (r Refusal[T]) build(env *Env) ([]Endpoint, error) {
	return []Endpoint{{r.GroupVersion, r.Path, r.GroupVersion.WithKind(kindOf[T]()), refusalREST[T]{r, env}}}, nil
}

type refusalREST[T Object] struct {
	refusal Refusal[T]
	env     *Env
}

func (r refusalREST[T]) New() runtime.Object                               { return newObject[T]() }
func (r refusalREST[T]) Destroy()                                          {}
func (r refusalREST[T]) ConnectMethods() []string                          { return r.refusal.Methods }
func (r refusalREST[T]) NewConnectOptions() (runtime.Object, bool, string) { return nil, false, "" }

func (r refusalREST[T]) Connect(ctx context.Context, name string, _ runtime.Object, _ rest.Responder) (http.Handler, error) {
	if _, err := StoreOf[T](r.env).REST.Get(ctx, name, &metav1.GetOptions{}); err != nil {
		return nil, err
	}
	return nil, apierrors.NewBadRequest(r.refusal.Reason)
}
