package chaos

import (
	"fmt"
	"slices"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// breaches keeps the first breach of a promise.
type breaches struct{ first atomic.Pointer[error] }

func (b *breaches) foul(format string, args ...any) {
	b.first.CompareAndSwap(nil, new(fmt.Errorf(format, args...)))
}

func (b *breaches) verdict() error {
	if breach := b.first.Load(); breach != nil {
		return *breach
	}
	return nil
}

// referee sees every state of every Node and Service.
type referee struct {
	*rig
	addresses map[types.UID]string
}

func (r *rig) startReferee() {
	ref := &referee{rig: r, addresses: map[types.UID]string{}}
	factory := informers.NewSharedInformerFactory(r.Client(), 0)
	_, nodesErr := factory.Core().V1().Nodes().TypedInformer().AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		UpdateFunc: func(_, node *v1.Node) { ref.nodeChanged(node) },
		DeleteFunc: func(deleted coreinformers.DeletedNode) { ref.nodeDeleted(deleted.GetName()) },
	})
	_, servicesErr := factory.Core().V1().Services().TypedInformer().AddTypedEventHandler(coreinformers.ServiceHandlerFuncs{
		UpdateFunc: func(_, svc *v1.Service) { ref.serviceChanged(svc) },
		DeleteFunc: func(deleted coreinformers.DeletedService) { ref.serviceDeleted(deleted.OptionalObj) },
	})
	if nodesErr != nil || servicesErr != nil {
		r.t.Fatal(nodesErr, servicesErr)
	}
	factory.StartWithContext(r.t.Context())
	r.t.Cleanup(factory.Shutdown)
	if err := factory.WaitForCacheSyncWithContext(r.t.Context()).AsError(); err != nil {
		r.t.Fatal(err)
	}
}

func (ref *referee) nodeChanged(node *v1.Node) {
	hasIP := slices.ContainsFunc(node.Status.Addresses, func(a v1.NodeAddress) bool { return a.Type == v1.NodeInternalIP })
	if !cloudprovider.NodeOf(node).Initializing && (node.Spec.ProviderID == "" || !hasIP || node.Labels[v1.LabelTopologyZone] == "") {
		ref.foul("the Node %s is untainted without its provider ID, address or zone", node.Name)
	}
}

func (ref *referee) nodeDeleted(name string) {
	if !slices.ContainsFunc(ref.Instances(), func(i sim.Instance) bool { return i.NodeName == name && i.State == sim.Terminated }) {
		ref.foul("the Node %s was deleted while its instance exists", name)
	}
}

func (ref *referee) serviceChanged(svc *v1.Service) {
	had, has := ref.addresses[svc.UID], ""
	if addresses := service.Addresses(svc.Status.LoadBalancer); len(addresses) > 0 {
		has = addresses[0]
	}
	ref.addresses[svc.UID] = has
	if had != "" && has != had && svc.Spec.Type == v1.ServiceTypeLoadBalancer && svc.DeletionTimestamp == nil {
		ref.foul("the address of %s went from %s to %q", svc.Name, had, has)
	}
}

func (ref *referee) serviceDeleted(svc *v1.Service) {
	if svc.Name != orphan && ref.hasBalancer(cloudprovider.LoadBalancerName(svc)) {
		ref.foul("the Service %s was released before its load balancer had gone", svc.Name)
	}
}
