package scheduler

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/isobar-k8s/isobar/internal/component"
)

// cluster is the scheduler's picture of the Nodes and the Pods on them, those
// whose binding is still on its way included. It keeps running totals, so that
// placing a Pod costs the same however many there are.
type cluster struct {
	// nodes are the Nodes that exist. byName also has those that only Pods name.
	nodes  []*node
	byName map[string]*node
	// nodesVersion rises with each change to them.
	nodesVersion int
	residents    map[types.UID]*resident
	censuses     *censuses
	repellers    repellers

	namespaces *component.Cache[*v1.Namespace]
	claims     *component.Cache[*v1.PersistentVolumeClaim]
	volumes    *component.Cache[*v1.PersistentVolume]
	classes    *component.Cache[*storagev1.StorageClass]
}

type node struct {
	name string
	// object is nil while no Node has the name.
	object                 *v1.Node
	zone                   string
	allocatable, requested amounts
	// holders are the Pods with host ports or disks.
	holders map[*resident]struct{}
}

// resident is a Pod, with what it needs from a Node worked out once.
type resident struct {
	*v1.Pod
	node                   *node
	requests               amounts
	ports                  []v1.ContainerPort
	disks                  []disk
	affinity, antiAffinity []podTerm
	// services has those that selected the Pod when it was placed.
	services map[cache.ObjectName]labels.Selector
	// awaitsVolumes is true while the Pod only holds its place on the Node.
	awaitsVolumes bool
}

func newCluster(env Env) *cluster {
	c := &cluster{
		byName:     map[string]*node{},
		residents:  map[types.UID]*resident{},
		repellers:  repellers{},
		namespaces: env.Namespaces(),
		claims:     env.Claims(),
		volumes:    env.Volumes(),
		classes:    env.StorageClasses(),
	}
	c.censuses = newCensuses(c.namespaces)
	return c
}

func newResident(pod *v1.Pod) *resident {
	r := &resident{
		Pod:      pod,
		requests: amountsOf(resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})),
		ports:    hostPorts(pod),
		disks:    disksOf(pod),
	}
	r.requests.pods = 1
	if affinity := pod.Spec.Affinity; affinity != nil {
		if affinity.PodAffinity != nil {
			r.affinity = podTerms(pod, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		}
		if affinity.PodAntiAffinity != nil {
			r.antiAffinity = podTerms(pod, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		}
	}
	return r
}

func (c *cluster) node(name string) *node {
	if c.byName[name] == nil {
		c.byName[name] = &node{name: name, holders: map[*resident]struct{}{}}
	}
	return c.byName[name]
}

// existing gives the Node of that name, or nil.
func (c *cluster) existing(name string) *node {
	if n := c.byName[name]; n != nil && n.object != nil {
		return n
	}
	return nil
}

func (c *cluster) setNode(object *v1.Node) {
	c.nodesVersion++
	n := c.node(object.Name)
	if n.object == nil {
		c.nodes = append(c.nodes, n)
	}
	if n.requested.pods > 0 && !maps.Equal(n.labels(), object.Labels) {
		c.censuses.reset()
	}
	n.object, n.zone, n.allocatable = object, object.Labels[v1.LabelTopologyZone], amountsOf(object.Status.Allocatable)
}

func (c *cluster) removeNode(name string) {
	c.nodesVersion++
	n := c.node(name)
	c.nodes = slices.DeleteFunc(c.nodes, func(other *node) bool { return other == n })
	n.object = nil
	if n.requested.pods > 0 {
		c.censuses.reset()
	}
	c.prune(n)
}

// add puts a Pod on a Node, in place of any earlier version of it.
func (c *cluster) add(pod *resident, nodeName string) {
	earlier := c.residents[pod.UID]
	pod.node = c.node(nodeName)
	c.residents[pod.UID] = pod
	if len(pod.ports)+len(pod.disks) > 0 {
		pod.node.holders[pod] = struct{}{}
	}
	c.count(pod, 1)
	// The earlier version goes last, so that its censuses never run empty.
	if earlier != nil {
		c.release(earlier)
	}
}

func (c *cluster) remove(uid types.UID) {
	if pod := c.residents[uid]; pod != nil {
		delete(c.residents, uid)
		c.release(pod)
	}
}

func (c *cluster) release(pod *resident) {
	delete(pod.node.holders, pod)
	c.count(pod, -1)
	c.prune(pod.node)
}

func (c *cluster) count(pod *resident, sign int) {
	pod.node.requested.add(pod.requests, int64(sign))
	c.censuses.count(pod, sign)
	c.repellers.count(pod, sign)
}

func (c *cluster) prune(n *node) {
	if n.object == nil && n.requested.pods == 0 {
		delete(c.byName, n.name)
	}
}

func (n *node) labels() map[string]string {
	if n.object == nil {
		return nil
	}
	return n.object.Labels
}

// amounts are quantities of resources: CPU in thousandths, the rest in units.
type amounts struct {
	cpu, memory, pods int64
	other             map[v1.ResourceName]int64
}

func amountsOf(list v1.ResourceList) amounts {
	var a amounts
	for name, quantity := range list {
		switch name {
		case v1.ResourceCPU:
			a.cpu = bounded(quantity, resource.Milli)
		case v1.ResourceMemory:
			a.memory = bounded(quantity, 0)
		case v1.ResourcePods:
			a.pods = bounded(quantity, 0)
		default:
			a.addOther(name, bounded(quantity, 0))
		}
	}
	return a
}

// bounded keeps an absurd quantity from overflowing into a small one.
func bounded(quantity resource.Quantity, scale resource.Scale) int64 {
	const most = 1 << 55
	if quantity.Cmp(*resource.NewScaledQuantity(most, scale)) > 0 {
		return most
	}
	return quantity.ScaledValue(scale)
}

func (a *amounts) add(b amounts, sign int64) {
	a.cpu += sign * b.cpu
	a.memory += sign * b.memory
	a.pods += sign * b.pods
	for name, amount := range b.other {
		a.addOther(name, sign*amount)
	}
}

func (a *amounts) addOther(name v1.ResourceName, amount int64) {
	if a.other == nil {
		a.other = map[v1.ResourceName]int64{}
	}
	a.other[name] += amount
}
