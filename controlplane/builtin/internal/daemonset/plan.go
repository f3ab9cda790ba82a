package daemonset

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// plan is the next step for one DaemonSet.
type plan struct {
	ds        *appsv1.DaemonSet
	hash      string
	template  *v1.PodTemplateSpec
	available func(*v1.Pod) bool
	posts     []post
	// vacating names the Nodes on which a Pod has yet to stop, and which get no other.
	vacating sets.Set[string]

	// create names the Nodes that get a Pod.
	create []string
	remove []*v1.Pod
	status appsv1.DaemonSetStatus
}

// post is a Node that should run the daemon. Either of its Pods may be nil.
type post struct {
	nodeName     string
	old, updated *v1.Pod
}

func newPlan(ds *appsv1.DaemonSet, hash string, available func(*v1.Pod) bool) *plan {
	template := ds.Spec.Template
	template.Labels = component.With(template.Labels, hashKey, hash)
	template.Spec.Tolerations = daemonTolerations(&template.Spec)
	return &plan{
		ds: ds, hash: hash, template: &template, available: available,
		vacating: sets.New[string](), status: appsv1.DaemonSetStatus{ObservedGeneration: ds.Generation},
	}
}

// survey finds the posts, and removes the Pods that have none.
func (p *plan) survey(nodes []*v1.Node, pods []*v1.Pod) {
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return cmp.Compare(a.Name, b.Name) })
	onNode := map[string][]*v1.Pod{}
	for _, pod := range pods {
		switch nodeName := podstate.Destination(pod); {
		case podstate.Active(pod):
			onNode[nodeName] = append(onNode[nodeName], pod)
		case podstate.Terminating(pod):
			p.vacating.Insert(nodeName)
		}
	}
	spec := &p.template.Spec
	required := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity)
	for _, node := range nodes {
		if matches, _ := required.Match(node); !matches || cmp.Or(spec.NodeName, node.Name) != node.Name {
			continue
		}
		evicting := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Effect != v1.TaintEffectNoExecute })
		switch {
		case podstate.Repelling(node.Spec.Taints, spec.Tolerations) == nil:
			p.staff(node.Name, onNode[node.Name])
		case podstate.Repelling(evicting, spec.Tolerations) != nil:
			continue
		case len(onNode[node.Name]) > 0:
			// A taint that only keeps new Pods off lets this one stay.
			p.status.NumberMisscheduled++
		}
		delete(onNode, node.Name)
	}
	for _, misplaced := range onNode {
		p.remove = append(p.remove, misplaced...)
	}
}

func (p *plan) staff(nodeName string, pods []*v1.Pod) {
	slices.SortFunc(pods, owned.OldestFirst)
	at := post{nodeName: nodeName}
	for _, pod := range pods {
		switch updated := pod.Labels[hashKey] == p.hash; {
		case updated && at.updated == nil:
			at.updated = pod
		case !updated && at.old == nil:
			at.old = pod
		default:
			p.remove = append(p.remove, pod)
		}
	}
	p.posts = append(p.posts, at)

	count := func(field *int32, applies bool) {
		if applies {
			*field++
		}
	}
	serving := cmp.Or(at.old, at.updated)
	p.status.DesiredNumberScheduled++
	count(&p.status.CurrentNumberScheduled, serving != nil)
	count(&p.status.UpdatedNumberScheduled, serving != nil && serving == at.updated)
	count(&p.status.NumberReady, serving != nil && podstate.Ready(serving))
	count(&p.status.NumberAvailable, p.up(serving))
	count(&p.status.NumberUnavailable, !p.up(serving))
}

func (p *plan) up(pod *v1.Pod) bool { return pod != nil && p.available(pod) }

// roll fills the empty posts, and replaces as many old Pods as the strategy allows.
func (p *plan) roll() {
	var outdated []post
	var changing int32
	for _, at := range p.posts {
		switch {
		case at.old == nil && at.updated == nil:
			if changing++; !p.vacating.Has(at.nodeName) {
				p.create = append(p.create, at.nodeName)
			}
		case at.updated == nil:
			outdated = append(outdated, at)
		case !p.up(at.updated):
			changing++
		case at.old != nil:
			p.remove = append(p.remove, at.old)
		}
	}
	update := p.ds.Spec.UpdateStrategy.RollingUpdate
	if p.ds.Spec.UpdateStrategy.Type != appsv1.RollingUpdateDaemonSetStrategyType || update == nil {
		return
	}
	surge := owned.Share(update.MaxSurge, int32(len(p.posts)), true)
	budget := cmp.Or(surge, owned.Share(update.MaxUnavailable, int32(len(p.posts)), true), 1) - changing
	// To replace a Pod that is unavailable costs nothing more.
	for _, at := range outdated {
		if !p.up(at.old) {
			p.remove = append(p.remove, at.old)
			budget--
		}
	}
	for _, at := range outdated {
		if budget <= 0 || !p.up(at.old) {
			continue
		}
		if budget--; surge > 0 {
			p.create = append(p.create, at.nodeName)
		} else {
			p.remove = append(p.remove, at.old)
		}
	}
}
