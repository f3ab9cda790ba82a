package endpoints

import (
	"context"
	"errors"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	sliceManager = "endpointslice-controller.k8s.io"
	sliceSize    = 100
)

type slice = discoveryv1.EndpointSlice

type sliceController struct {
	source
	nodes    *component.Cache[*v1.Node]
	slices   *component.Cache[*slice]
	slicesOf func(service cache.ObjectName) []*slice
}

// NewSlices returns the controller of EndpointSlices.
func NewSlices(env component.Env) loop.Controller {
	c := &sliceController{nodes: env.Nodes(), slices: env.EndpointSlices()}
	c.source, c.slicesOf = newSource(env, "endpointslice", c.sync), component.SlicesByService(c.slices)
	c.slices.OnEach(func(s *slice) {
		if s.Labels[discoveryv1.LabelManagedBy] == sliceManager {
			c.Add(cache.NewObjectName(s.Namespace, s.Labels[discoveryv1.LabelServiceName]))
		}
	})
	return c
}

func (c *sliceController) sync(ctx context.Context, name cache.ObjectName) error {
	svc, found := c.services.Get(name.Namespace, name.Name)
	if !found || svc.DeletionTimestamp != nil {
		return nil // The slices are left to the garbage collector.
	}
	existing := slices.DeleteFunc(c.slicesOf(name), func(s *slice) bool {
		return s.Labels[discoveryv1.LabelManagedBy] != sliceManager || !metav1.IsControlledBy(s, svc) || s.DeletionTimestamp != nil
	})
	slices.SortFunc(existing, owned.OldestFirst)
	var wanted []*slice
	if selects(svc) {
		pods := c.podsOf(svc)
		defer c.rest(ctx, len(pods))
		for _, family := range svc.Spec.IPFamilies {
			wanted = append(wanted, c.layOut(svc, pods, family, existing)...)
		}
	}
	return c.store(ctx, wanted, existing)
}

// layOut gives the slices that a Service should have. An endpoint stays in the
// slice that it is in, and such a slice keeps its name.
func (c *sliceController) layOut(svc *v1.Service, pods []*v1.Pod, family v1.IPFamily, existing []*slice) []*slice {
	blank := slice{AddressType: discoveryv1.AddressType(family), ObjectMeta: metav1.ObjectMeta{
		Namespace: svc.Namespace, GenerateName: svc.Name + "-",
		Labels:          component.With(listLabels(svc, discoveryv1.LabelManagedBy, sliceManager), discoveryv1.LabelServiceName, svc.Name),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(svc, v1.SchemeGroupVersion.WithKind("Service"))},
	}}
	var wanted []*slice
	for _, group := range cohortsOf(svc, pods, family) {
		blank.Ports = group.ports
		key := portsKey(group.ports)
		alike := slices.DeleteFunc(slices.Clone(existing), func(s *slice) bool { return s.AddressType != blank.AddressType || portsKey(s.Ports) != key })
		wanted = append(wanted, pack(blank, c.zoned(group.endpoints), alike)...)
	}
	if len(wanted) == 0 {
		return []*slice{&blank} // An empty slice says that there are no Pods.
	}
	return wanted
}

func (c *sliceController) zoned(endpoints []discoveryv1.Endpoint) []discoveryv1.Endpoint {
	for i := range endpoints {
		if node, found := c.nodes.Get("", ptr.Deref(endpoints[i].NodeName, "")); found && node.Labels[v1.LabelTopologyZone] != "" {
			endpoints[i].Zone = new(node.Labels[v1.LabelTopologyZone])
		}
	}
	return endpoints
}

func pack(blank slice, endpoints []discoveryv1.Endpoint, existing []*slice) []*slice {
	packed := make([]*slice, len(existing))
	home := map[types.UID]*slice{}
	for i, s := range existing {
		packed[i] = new(blank)
		packed[i].Name = s.Name
		for _, endpoint := range s.Endpoints {
			home[ptr.Deref(endpoint.TargetRef, v1.ObjectReference{}).UID] = packed[i]
		}
	}
	var homeless []discoveryv1.Endpoint
	for _, endpoint := range endpoints {
		if s := home[endpoint.TargetRef.UID]; s != nil {
			s.Endpoints = append(s.Endpoints, endpoint)
		} else {
			homeless = append(homeless, endpoint)
		}
	}
	for i := 0; len(homeless) > 0; i++ {
		if i == len(packed) {
			packed = append(packed, new(blank))
		}
		room := min(len(homeless), max(0, sliceSize-len(packed[i].Endpoints)))
		packed[i].Endpoints, homeless = append(packed[i].Endpoints, homeless[:room]...), homeless[room:]
		slices.SortFunc(packed[i].Endpoints, func(a, b discoveryv1.Endpoint) int { return strings.Compare(a.TargetRef.Name, b.TargetRef.Name) })
	}
	return slices.DeleteFunc(packed, func(s *slice) bool { return len(s.Endpoints) == 0 })
}

// store makes a new slice out of a spare one where it can, and deletes the rest.
func (c *sliceController) store(ctx context.Context, wanted, existing []*slice) error {
	take := func(fits func(*slice) bool) *slice {
		i := slices.IndexFunc(existing, fits)
		if i < 0 {
			return nil
		}
		taken := existing[i]
		existing = slices.Delete(existing, i, i+1)
		return taken
	}
	old := make([]*slice, len(wanted))
	for i, want := range wanted {
		old[i] = take(func(s *slice) bool { return s.Name == want.Name })
	}
	var errs []error
	for i, want := range wanted {
		if old[i] == nil {
			old[i] = take(func(s *slice) bool { return s.AddressType == want.AddressType })
		}
		errs = append(errs, c.write(ctx, old[i], want))
	}
	for _, spare := range existing {
		err := c.env.Client.DiscoveryV1().EndpointSlices(spare.Namespace).Delete(ctx, spare.Name, component.Exactly(spare))
		errs = append(errs, component.IgnoreNotFound(err))
	}
	return errors.Join(errs...)
}

func (c *sliceController) write(ctx context.Context, old, want *slice) error {
	client := c.env.Client.DiscoveryV1().EndpointSlices(want.Namespace)
	if old == nil {
		written, err := client.Create(ctx, want, metav1.CreateOptions{})
		return c.slices.Await(ctx, written, err)
	}
	changed := *old
	changed.Labels, changed.Ports, changed.Endpoints = want.Labels, want.Ports, want.Endpoints
	if equality.Semantic.DeepEqual(old, &changed) {
		return nil
	}
	written, err := client.Update(ctx, &changed, metav1.UpdateOptions{})
	return c.slices.Await(ctx, written, err)
}
