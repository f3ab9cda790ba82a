package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers/orphans"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const orphan = "orphan"

// leaveOrphan makes a load balancer, removes its Service while no controller
// runs, and gives the load balancer's name.
func (r *rig) leaveOrphan(k kind) string {
	r.create(orphan, k)
	r.await("the load balancer that is to be an orphan", func() error { return r.inOrder(orphan, k) })
	balancer := cloudprovider.LoadBalancerName(r.get(orphan))
	r.StopManager(r.t)
	r.edit(orphan, func(svc *v1.Service) { svc.Finalizers = nil })
	r.delete(orphan)
	r.StartManager(r.t)
	return balancer
}

// addSteady makes a Service that nobody will edit. It gives a check that the
// Nodes which exist now, and are to stay, are behind its load balancer.
func (r *rig) addSteady(name string, k kind) func() error {
	r.create(name, k)
	r.await("the steady load balancer", func() error { return r.inOrder(name, k) })
	balancer, staying := cloudprovider.LoadBalancerName(r.get(name)), r.Instances()
	return func() error { return r.allBehind(balancer, staying) }
}

func (r *rig) hasBalancer(name string) bool {
	return slices.ContainsFunc(r.Cloud().LoadBalancers(), func(lb sim.LoadBalancer) bool { return lb.Name == name })
}

// deleteOrphans does what an operator would: run the command until it succeeds.
func (r *rig) deleteOrphans() {
	defer r.Hurry(step, poll)()
	var last term
	r.witness.update(func(t *term) { last = *t })
	r.await("the orphans to be deleted", func() error {
		ctx, cancel := context.WithCancel(r.t.Context())
		defer cancel()
		provider, err := last.provider(ctx)
		if err != nil {
			return err
		}
		balancers, _ := provider.LoadBalancers()
		lister := balancers.(cloudprovider.LoadBalancerLister)
		survey, err := orphans.Find(ctx, lister, orphans.ServicesOf(r.Client()))
		for _, orphan := range survey.Orphans {
			err = errors.Join(err, orphans.Delete(ctx, last.clock, lister, orphan))
		}
		return err
	})
}

func (r *rig) warnings() []v1.Event {
	r.t.Helper()
	events, err := r.Client().CoreV1().Events("").List(r.t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
	r.Expect(err).NotTo(HaveOccurred())
	return events.Items
}

func (r *rig) reported(reason, mentions string) error {
	if !slices.ContainsFunc(r.warnings(), func(e v1.Event) bool { return e.Reason == reason && strings.Contains(e.Message, mentions) }) {
		return fmt.Errorf("no Event %s mentions %s", reason, mentions)
	}
	return nil
}

// failuresExplained wants an Event for each Service that has failed under the
// running controllers, and a remedy in each Event about a failure.
func (r *rig) failuresExplained() error {
	var unreported map[types.UID]string
	r.witness.update(func(t *term) { unreported = maps.Clone(t.failed) })
	sources := []string{"service-controller", "cloud-node-controller", "cloud-node-lifecycle-controller", "route_controller"}
	for _, event := range r.warnings() {
		if !slices.Contains(sources, event.Source.Component) || !strings.Contains(event.Reason, "Failed") {
			continue
		}
		if !strings.Contains(event.Message, "; to fix: ") {
			return StopTrying(fmt.Sprintf("the Event %s has no remedy: %s", event.Reason, event.Message))
		}
		delete(unreported, event.InvolvedObject.UID)
	}
	if len(unreported) > 0 {
		return fmt.Errorf("no Event tells of the failures of %v", unreported)
	}
	return nil
}
