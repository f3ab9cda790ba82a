package apiserver

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/admit"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/authn"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/crd"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/lists"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/rbac"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/router"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/webhooks"
	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/storage"
)

// assembly is the parts of one server.
type assembly struct {
	*Server
	*catalog
	opts Options

	backend   storage.Backend
	keys      *authn.Keys
	env       *registry.Env
	installed *registry.Installation
	policy    *rbac.Policy
	listed    lists.Cache
	builtIn   *router.Router
	custom    *crd.Server
	sleepers  map[schema.GroupResource]sleeper
}

// start builds the server and serves. All that it starts ends with ctx.
func (s *Server) start(ctx context.Context, opts Options, listener net.Listener) error {
	types, err := sharedCatalog()
	if err != nil {
		return err
	}
	a := &assembly{Server: s, catalog: types, opts: opts, sleepers: map[schema.GroupResource]sleeper{}}
	for _, step := range []func(context.Context) error{a.openStorage, a.installResources, a.connectParts} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := a.serve(ctx, listener); err != nil {
		return err
	}
	return a.bootstrap(ctx)
}

func (a *assembly) openStorage(ctx context.Context) error {
	if a.opts.Etcd != nil {
		a.backend = storage.NewEtcd(a.opts.Etcd)
	} else {
		a.backend = storage.NewMemory()
	}
	a.releases = append(a.releases, a.backend.Close)

	name := corev1.Resource("secrets")
	_, codec := a.builtInLayout(name, &corev1.Secret{})
	secrets, err := a.backend.Open(storage.Resource{
		Name: name, Prefix: authn.KeysPrefix, Codec: codec,
		New: func() runtime.Object { return &corev1.Secret{} }, NewList: func() runtime.Object { return &corev1.SecretList{} },
	})
	if err == nil {
		a.keys, err = authn.LoadKeys(ctx, secrets)
	}
	return err
}

func (a *assembly) installResources(context.Context) (err error) {
	a.caBundle = a.keys.CABundle
	a.env = &registry.Env{
		Scheme:        a.scheme,
		Storage:       storage.RESTOptions(a.backend, a.builtInLayout, a.observe),
		SharedStorage: a.opts.Etcd != nil,
		ServiceCIDR:   a.opts.ServiceCIDR,
		Address:       a.address,
	}
	a.authenticator = authn.New(a.keys, a.env)
	a.adminToken = a.authenticator.Grant("admin", user.SystemPrivilegedGroup)
	a.policy = rbac.NewPolicy(a.env)
	a.env.Authorizer = authorizer.AuthorizerFunc(a.policy.Authorize)
	a.installed, err = a.env.Install(a.definitions(a.authenticator, a.policy))
	if err != nil {
		return err
	}

	definitions, err := crd.Endpoints(storage.RESTOptions(a.backend, definitionLayout, a.observe))
	a.builtIn = router.New()
	a.builtIn.Add(router.Types{Scheme: a.scheme, Serializer: lists.NewSerializer(a.codecs, &a.listed)}, a.installed.Endpoints)
	a.builtIn.Add(router.Types{Scheme: extensions.Scheme, Serializer: extensions.Codecs}, definitions)
	return err
}

// connectParts makes admission and the server of custom resources, which are clients of the server too.
func (a *assembly) connectParts(ctx context.Context) error {
	network, err := webhooks.NewNetwork(a.opts.WebhookServices)
	if err != nil {
		return err
	}
	self, err := newLoopback(a.config(a.authenticator.Grant(user.APIServerUser, user.SystemPrivilegedGroup)))
	if err != nil {
		return err
	}
	informers := admit.NewInformers(self.typed, network)
	a.releases = append(a.releases, informers.Shutdown, network.Close)

	lifecycle, err := admit.Lifecycle(ctx, registry.StoreOf[*corev1.Namespace](a.env), self.typed)
	if err != nil {
		return err
	}
	plugins := slices.Concat([]admission.Interface{lifecycle, a.policy.NoEscalation()}, a.installed.Admission)
	for _, plugin := range admit.Plugins(ctx, admit.Dependencies{
		Client: self.typed, Dynamic: self.dynamic, Informers: informers, Authorizer: a.env.Authorizer, Network: network,
		Mapper: admit.NewMapper(a.resources),
	}) {
		plugins = append(plugins, plugin)
		a.sleepers[plugin.Resource] = plugin.Wake
	}
	chain := admit.Chain(plugins...)
	a.builtIn.Admission, a.builtIn.Authorizer, a.builtIn.TypeConverter = chain, a.env.Authorizer, a.models

	a.custom = &crd.Server{
		Client: self.extensions, Storage: storage.RESTOptions(a.backend, customLayout, a.observe),
		Admission: chain, Authorizer: a.env.Authorizer, Network: network, Alone: !a.env.SharedStorage, NotFound: a.notFound(),
	}
	a.sleepers[apiextensionsv1.Resource(crd.Plural)] = sync.OnceValue(func() error { return a.custom.Start(ctx, &a.running) })
	return nil
}

// bootstrap fills the cluster, and starts the background work.
func (a *assembly) bootstrap(ctx context.Context) error {
	for _, task := range append(a.installed.StartTasks, a.policy.EnsureDefaults) {
		if err := task(ctx); err != nil {
			return fmt.Errorf("creating the initial objects: %w", err)
		}
	}
	if a.env.SharedStorage {
		if err := a.followOtherServers(ctx); err != nil {
			return err
		}
	}
	for _, loop := range append(a.installed.Loops, a.policy.Run) {
		a.running.Go(func() { loop(ctx) })
	}
	return nil
}

func (a *assembly) observe(write storage.Write) {
	a.policy.Observe(write)
	a.listed.Forget(write.Object.GetUID())
	if part := a.sleepers[write.Resource]; part != nil {
		part.wake(a.opts.Logger)
	}
	if a.opts.OnWrite != nil && !write.Deleted {
		a.opts.OnWrite(write.Resource, write.Object)
	}
}
