package admit

import (
	"context"

	"k8s.io/apiserver/pkg/admission"
)

// Chain runs plugins in order. Mutation runs a second time if a webhook has changed the object.
func Chain(plugins ...admission.Interface) admission.Interface {
	return chain{admission.NewChainHandler(plugins...)}
}

type chain struct {
	mutatingAndValidating
}

type mutatingAndValidating interface {
	admission.MutationInterface
	admission.ValidationInterface
}

func (c chain) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	again := a.GetReinvocationContext()
	if err := c.mutatingAndValidating.Admit(ctx, a, o); err != nil || !again.ShouldReinvoke() || again.IsReinvoke() {
		return err
	}
	again.SetIsReinvoke()
	return c.mutatingAndValidating.Admit(ctx, a, o)
}
