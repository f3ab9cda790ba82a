package chaos

import (
	"context"
	"errors"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// slow names a Service whose operations hang until the witness lets them go.
const slow = "slow"

// witness stands between the controllers and the provider, and sees what neither
// the cluster nor the cloud shows: how the provider is called, and what it answers.
type witness struct {
	*breaches
	released chan struct{}

	mu       sync.Mutex
	services map[string]*activity
	term     term
}

// term is what has happened since the controllers last started.
type term struct {
	// provider makes another provider like theirs.
	provider func(context.Context) (cloudprovider.Interface, error)
	clock    clock.Clock
	calls    int
	// failed holds the names of the Services for which the provider gave an error.
	failed map[types.UID]string
}

// activity is the work on one Service's name.
type activity struct {
	plans, running int
	version        string
}

func newWitness(breaches *breaches) *witness {
	return &witness{breaches: breaches, released: make(chan struct{}), services: map[string]*activity{}}
}

func (w *witness) update(change func(*term)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.term)
}

func (w *witness) called() { w.update(func(t *term) { t.calls++ }) }

func (w *witness) watch(factory cloudprovider.Factory) cloudprovider.Factory {
	return func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
		provider := func(ctx context.Context) (cloudprovider.Interface, error) { return factory(ctx, cfg) }
		w.update(func(t *term) { *t = term{provider: provider, clock: cfg.Clock, failed: map[types.UID]string{}} })
		made, err := provider(ctx)
		return watchedProvider{made, w}, err
	}
}

type watchedProvider struct {
	cloudprovider.Interface
	witness *witness
}

func (p watchedProvider) Instances() cloudprovider.Instances { return p }

func (p watchedProvider) Lookup(ctx context.Context, nodes []cloudprovider.Node) []cloudprovider.InstanceResult {
	p.witness.called()
	return p.Interface.Instances().Lookup(ctx, nodes)
}

func (p watchedProvider) Routes() (cloudprovider.Routes, bool) {
	routes, offered := p.Interface.Routes()
	return watchedRoutes{routes, p.witness}, offered
}

func (p watchedProvider) LoadBalancers() (cloudprovider.LoadBalancers, bool) {
	balancers, offered := p.Interface.LoadBalancers()
	return watchedBalancers{balancers, balancers.(cloudprovider.LoadBalancerLister), p.witness}, offered
}

type watchedRoutes struct {
	cloudprovider.Routes
	witness *witness
}

func (r watchedRoutes) List(ctx context.Context, nodes []cloudprovider.Node) ([]cloudprovider.Route, error) {
	r.witness.called()
	return r.Routes.List(ctx, nodes)
}

type watchedBalancers struct {
	cloudprovider.LoadBalancers
	cloudprovider.LoadBalancerLister
	witness *witness
}

func (b watchedBalancers) Plan(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	return b.witness.plan(ctx, svc, func() (*cloudprovider.Plan, error) { return b.LoadBalancers.Plan(ctx, svc, backends) })
}

func (b watchedBalancers) PlanBackends(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	return b.witness.plan(ctx, svc, func() (*cloudprovider.Plan, error) { return b.LoadBalancers.PlanBackends(ctx, svc, backends) })
}

func (b watchedBalancers) PlanDelete(ctx context.Context, svc *v1.Service) (*cloudprovider.Plan, error) {
	return b.witness.plan(ctx, svc, func() (*cloudprovider.Plan, error) { return b.LoadBalancers.PlanDelete(ctx, svc) })
}

// plan follows the making of a plan, and each of its changes.
func (w *witness) plan(ctx context.Context, svc *v1.Service, build func() (*cloudprovider.Plan, error)) (plan *cloudprovider.Plan, err error) {
	number := w.begin(svc)
	err = w.step(ctx, svc, number, func(ctx context.Context) (err error) {
		if svc.Name == slow {
			select {
			case <-w.released:
			case <-ctx.Done():
			}
		}
		plan, err = build()
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, change := range plan.Changes() {
		do := change.Do
		change.Do = func(ctx context.Context) error { return w.step(ctx, svc, number, do) }
	}
	return plan, nil
}

// begin numbers a new plan.
func (w *witness) begin(svc *v1.Service) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.term.calls++
	if w.services[svc.Name] == nil {
		w.services[svc.Name] = &activity{version: svc.ResourceVersion}
	}
	a := w.services[svc.Name]
	if a.running > 0 {
		w.foul("two operations on %s overlap", svc.Name)
	}
	if order, _ := resourceversion.CompareResourceVersion(svc.ResourceVersion, a.version); order < 0 {
		w.foul("%s was planned from version %s after version %s", svc.Name, svc.ResourceVersion, a.version)
	}
	a.plans, a.version = a.plans+1, svc.ResourceVersion
	return a.plans
}

// step runs a part of the plan with that number.
func (w *witness) step(ctx context.Context, svc *v1.Service, number int, do func(context.Context) error) (err error) {
	if _, bounded := ctx.Deadline(); !bounded {
		w.foul("an operation on %s has no deadline", svc.Name)
	}
	w.update(func(*term) {
		a := w.services[svc.Name]
		if a.running++; a.plans != number {
			w.foul("a plan for %s was applied after a newer one was made", svc.Name)
		}
	})
	defer w.update(func(t *term) {
		w.services[svc.Name].running--
		if err != nil && ctx.Err() == nil && !errors.Is(err, cloudprovider.ErrPending) {
			t.failed[svc.UID] = svc.Name
		}
	})
	return do(ctx)
}
