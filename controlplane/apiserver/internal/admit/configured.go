package admit

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	policy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/webhooks"
)

// Dependencies are what the configured plugins need of their server.
type Dependencies struct {
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	Informers  informers.SharedInformerFactory
	Mapper     meta.RESTMapper
	Authorizer authorizer.Authorizer
	Network    *webhooks.Network
}

// NewInformers gives the factory for [Dependencies].
func NewInformers(client kubernetes.Interface, network *webhooks.Network) informers.SharedInformerFactory {
	// A chart may leave a placeholder in caBundle for a container to replace. That must not fail a call that is skipped.
	dropUnusedCA := func(config *registrationv1.WebhookClientConfig) {
		if service := config.Service; service != nil && !network.Reaches(service.Namespace, service.Name) {
			config.CABundle = nil
		}
	}
	return informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(func(obj any) (any, error) {
		switch configuration := obj.(type) {
		case *registrationv1.MutatingWebhookConfiguration:
			for i := range configuration.Webhooks {
				dropUnusedCA(&configuration.Webhooks[i].ClientConfig)
			}
		case *registrationv1.ValidatingWebhookConfiguration:
			for i := range configuration.Webhooks {
				dropUnusedCA(&configuration.Webhooks[i].ClientConfig)
			}
		}
		return obj, nil
	}))
}

// Configured is a plugin that objects in the cluster configure. It sleeps, at no cost, until Wake.
type Configured struct {
	// Resource is the one whose objects give the plugin work.
	Resource schema.GroupResource
	// Wake starts the plugin, once, and returns when its caches are full. If that fails, so does every write.
	Wake func() error

	awake  atomic.Bool
	plugin admission.Interface
}

// Plugins gives mutating webhooks, validating policies and validating webhooks, in the order that
// they run. They stop when ctx ends.
func Plugins(ctx context.Context, deps Dependencies) []*Configured {
	configure := func(resource string, build func() (admission.Interface, error)) *Configured {
		c := &Configured{Resource: registrationv1.Resource(resource)}
		c.Wake = sync.OnceValue(func() (err error) {
			c.awake.Store(true)
			if c.plugin, err = build(); err == nil {
				err = deps.start(ctx, c.plugin)
			}
			if err != nil {
				return fmt.Errorf("starting admission by %s: %w", resource, err)
			}
			return nil
		})
		return c
	}
	return []*Configured{
		configure("mutatingwebhookconfigurations", func() (admission.Interface, error) { return mutating.NewMutatingWebhook(nil) }),
		configure("validatingadmissionpolicies", func() (admission.Interface, error) { return policy.NewPlugin(nil) }),
		configure("validatingwebhookconfigurations", func() (admission.Interface, error) { return validating.NewValidatingAdmissionWebhook(nil) }),
	}
}

// Handles implements [admission.Interface].
func (c *Configured) Handles(admission.Operation) bool { return c.awake.Load() }

// Admit implements [admission.MutationInterface].
func (c *Configured) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if err := c.Wake(); err != nil {
		return err
	}
	if plugin, ok := c.plugin.(admission.MutationInterface); ok {
		return plugin.Admit(ctx, a, o)
	}
	return nil
}

// Validate implements [admission.ValidationInterface].
func (c *Configured) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if err := c.Wake(); err != nil {
		return err
	}
	if plugin, ok := c.plugin.(admission.ValidationInterface); ok {
		return plugin.Validate(ctx, a, o)
	}
	return nil
}

type webhookCaller interface {
	SetServiceResolver(webhook.ServiceResolver)
	SetAuthenticationInfoResolverWrapper(webhook.AuthenticationInfoResolverWrapper)
}

func (d Dependencies) start(ctx context.Context, plugin admission.Interface) error {
	if wants, ok := plugin.(initializer.WantsExcludedAdmissionResources); ok {
		wants.SetExcludedAdmissionResources(reviews())
	}
	if caller, ok := plugin.(webhookCaller); ok {
		caller.SetServiceResolver(d.Network.AdmissionResolver())
		caller.SetAuthenticationInfoResolverWrapper(d.Network.ForAdmission)
	}
	initializer.New(d.Client, d.Dynamic, d.Informers, d.Authorizer, feature.DefaultFeatureGate, nil, ctx.Done(), d.Mapper).Initialize(plugin)
	if err := admission.ValidateInitialization(plugin); err != nil {
		return err
	}
	d.Informers.Core().V1().Namespaces().Informer()
	d.Informers.StartWithContext(ctx)
	return d.Informers.WaitForCacheSyncWithContext(ctx).AsError()
}

// reviews are the questions that clients ask of the server, which no policy or webhook may refuse.
func reviews() []schema.GroupResource {
	const authentication, authorization = "authentication.k8s.io", "authorization.k8s.io"
	return []schema.GroupResource{
		{Group: authentication, Resource: "selfsubjectreviews"},
		{Group: authentication, Resource: "tokenreviews"},
		{Group: authorization, Resource: "localsubjectaccessreviews"},
		{Group: authorization, Resource: "selfsubjectaccessreviews"},
		{Group: authorization, Resource: "selfsubjectrulesreviews"},
		{Group: authorization, Resource: "subjectaccessreviews"},
	}
}
