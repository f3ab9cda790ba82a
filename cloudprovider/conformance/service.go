package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

const firstNodePort = 30000

// service plays the service controller for one Service.
type service struct {
	*v1.Service

	s        *session
	backends []cloudprovider.Node
}

func (s *session) balancers() cloudprovider.LoadBalancers {
	balancers, has := s.Provider.LoadBalancers()
	s.needCapability(has, "LoadBalancers")
	return balancers
}

// newService gives a Service on port 80, as the API server would have stored it.
func (s *session) newService() *service {
	s.balancers()
	uid := uuid.NewUUID()
	svc := &service{s: s, backends: s.nodes(), Service: &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "conformance", Name: "web-" + string(uid[:8]), UID: uid, Annotations: map[string]string{}},
		Spec: v1.ServiceSpec{
			Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{s.port(80)}, AllocateLoadBalancerNodePorts: new(true),
			SessionAffinity: v1.ServiceAffinityNone, ExternalTrafficPolicy: v1.ServiceExternalTrafficPolicyCluster,
			IPFamilies: []v1.IPFamily{v1.IPv4Protocol}, IPFamilyPolicy: new(v1.IPFamilyPolicySingleStack),
		},
	}}
	if s.Service != nil {
		s.Service(svc.Service)
	}
	s.undo = append(s.undo, func() { s.must(s.patiently(svc.tryDelete), "clean up") })
	return svc
}

func (s *session) port(number int32) v1.ServicePort {
	s.lastPort++
	return v1.ServicePort{
		Name: fmt.Sprint("tcp-", number), Protocol: v1.ProtocolTCP, Port: number,
		TargetPort: intstr.FromInt32(number), NodePort: firstNodePort + s.lastPort,
	}
}

// sync makes and applies one plan, and stores its finalizers and status.
func (svc *service) sync(ctx context.Context) (*cloudprovider.Plan, error) {
	balancers, given := svc.s.balancers(), svc.DeepCopy()
	plan, err := balancers.Plan(ctx, given, svc.backends)
	switch {
	case err != nil:
		return nil, err
	case plan == nil || plan.Status == nil:
		return nil, errors.New("the plan has no Status")
	case !sets.New(balancers.Traits().Finalizers...).HasAll(plan.Finalizers...):
		return nil, fmt.Errorf("the plan asks for the finalizers %q, which Traits does not list", plan.Finalizers)
	}
	plan.Status() // A preview asks before anything is made.
	err = plan.Apply(ctx)
	if !reflect.DeepEqual(given, svc.Service) {
		return nil, errors.New("the provider changed the Service that it was given")
	}
	svc.Finalizers = sets.List(sets.New(svc.Finalizers...).Insert(plan.Finalizers...))
	if err == nil {
		svc.Finalizers, svc.Status.LoadBalancer = plan.Finalizers, plan.Status()
	}
	return plan, err
}

// planned takes the results of a call that must give a plan or an error.
func planned(plan *cloudprovider.Plan, err error) (*cloudprovider.Plan, error) {
	if plan == nil && err == nil {
		return nil, errors.New("there is no plan and no error; give an empty Plan when there is nothing to do")
	}
	return plan, err
}

// tryEnsure syncs until the provider asks for no more turns.
func (svc *service) tryEnsure() error {
	return svc.s.patiently(func() error {
		plan, err := svc.sync(svc.s.ctx)
		if err != nil {
			return err
		}
		if delay, wanted := plan.Recheck(); wanted {
			return cloudprovider.Pending(delay, errors.New("every plan asks for another"))
		}
		if svc.address() == "" {
			return errors.New("the plan succeeded, but its status has no address; give Pending until there is one")
		}
		return nil
	})
}

func (svc *service) ensure() { svc.s.must(svc.tryEnsure(), "ensure the load balancer") }

func (svc *service) updateBackends(backends []cloudprovider.Node) {
	svc.backends = backends
	var plan *cloudprovider.Plan
	svc.s.must(svc.s.patiently(func() (err error) {
		if plan, err = planned(svc.s.balancers().PlanBackends(svc.s.ctx, svc.Service, backends)); err != nil {
			return err
		}
		return plan.Apply(svc.s.ctx)
	}), "update the backends")
	if _, wanted := plan.Recheck(); wanted {
		svc.ensure()
	}
}

func (svc *service) tryDelete() error {
	plan, err := planned(svc.s.balancers().PlanDelete(svc.s.ctx, svc.Service))
	if err != nil {
		return err
	}
	return plan.Apply(svc.s.ctx)
}

func (svc *service) delete() { svc.s.must(svc.s.patiently(svc.tryDelete), "delete the load balancer") }

func (svc *service) address() string {
	for _, ingress := range svc.Status.LoadBalancer.Ingress {
		return cmp.Or(ingress.Hostname, ingress.IP)
	}
	return ""
}

// expectNoChanges allows blind changes, which claim no difference.
func (s *session) expectNoChanges(what string, plan *cloudprovider.Plan, err error) {
	s.must(err, what)
	if changes := slices.DeleteFunc(plan.Changes(), func(c *cloudprovider.Change) bool { return c.Blind }); len(changes) > 0 {
		s.failf("%s should have no changes, and has %v", what, changes)
	}
}

// expectConverged also holds the status still.
func (svc *service) expectConverged(when string) {
	status := svc.Status.LoadBalancer.DeepCopy()
	plan, err := svc.sync(svc.s.ctx)
	svc.s.expectNoChanges("the plan "+when, plan, err)
	if !reflect.DeepEqual(*status, svc.Status.LoadBalancer) {
		svc.s.failf("%s, the status went from %v to %v", when, status, &svc.Status.LoadBalancer)
	}
}

// expectTraffic checks that each port leads to the backends and no others, as
// far as the harness can tell.
func (svc *service) expectTraffic(when string, from netip.Addr) {
	if svc.s.Trace == nil {
		return
	}
	want := sets.New[string]()
	for _, node := range svc.backends {
		want.Insert(node.Name)
	}
	for _, port := range svc.Spec.Ports {
		svc.s.eventually(fmt.Sprintf("%s, a packet from %s to port %d", when, from, port.Port), func() error {
			arrivals, err := svc.s.Trace(Packet{From: from, Address: svc.address(), Port: port.Port})
			reached := sets.New[string]()
			for _, arrival := range arrivals {
				if reached.Insert(arrival.NodeName); arrival.Port != port.NodePort && arrival.Port != port.Port {
					return fmt.Errorf("it arrives on port %d, and the node port is %d", arrival.Port, port.NodePort)
				}
			}
			if err == nil && !reached.Equal(want) {
				return fmt.Errorf("it can reach %v, and the backends are %v", sets.List(reached), sets.List(want))
			}
			return err
		})
	}
}

func (svc *service) expectDropped(when string, from netip.Addr, port int32) {
	svc.s.eventually(fmt.Sprintf("%s, a packet from %s to port %d", when, from, port), func() error {
		if arrivals, err := svc.s.Trace(Packet{From: from, Address: svc.address(), Port: port}); err == nil {
			return fmt.Errorf("it should be dropped, and arrives at %v", arrivals)
		}
		return nil
	})
}
