package core

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/admit"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// Nodes describes the Node kind.
func Nodes() registry.Definition {
	return registry.Resource[*corev1.Node]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "nodes", List: &corev1.NodeList{}, ShortNames: []string{"no"},

		Default:        defaultNode,
		Validate:       check.Object(validateNode),
		ValidateUpdate: check.Change(validateNodeChange),
		Status: &registry.Status[*corev1.Node]{
			KeepOnCreate: true,
			Validate: check.Anew(func(f check.Field, node *corev1.Node) {
				validateNodeResources(f, node)
				validateNodeAddresses(f, node)
			}),
		},

		Columns: nodeColumns(),
		Fields: map[string]func(*corev1.Node) string{
			"spec.unschedulable": func(node *corev1.Node) string { return strconv.FormatBool(node.Spec.Unschedulable) },
		},
		Setup: func(env *registry.Env, _ *registry.Store[*corev1.Node]) error {
			env.Admit(admit.Creating(taintNotReady))
			return nil
		},
	}
}

func defaultNode(node *corev1.Node) {
	fill.Alias(&node.Spec.PodCIDR, &node.Spec.PodCIDRs)
	podspec.RoundUp(node.Status.Capacity, node.Status.Allocatable)
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	}
}

// taintNotReady keeps Pods off a new Node until the lifecycle controller has seen it Ready.
func taintNotReady(_ context.Context, node *corev1.Node) error {
	taint := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
	return nil
}

func validateNode(f check.Field, node *corev1.Node) {
	// kube-apiserver blames taints on metadata.
	seen := sets.New[corev1.Taint]()
	check.Each(f.At("metadata", "taints"), node.Spec.Taints, func(f check.Field, taint *corev1.Taint) {
		f.At("key").Is(taint.Key, content.IsLabelKey)
		f.At("value").Is(taint.Value, content.IsLabelValue)
		podspec.ValidateEffect(f.At("effect"), taint.Effect)
		check.Unique(f, seen, corev1.Taint{Key: taint.Key, Effect: taint.Effect})
	})
	for i, cidr := range node.Spec.PodCIDRs {
		f.At("spec", "podCIDRs").Index(i).CIDR(cidr)
	}
	f.At("spec", "podCIDRs").OnePerFamily(node.Spec.PodCIDRs)
	validateNodeResources(f, node)
}

func validateNodeResources(f check.Field, node *corev1.Node) {
	for name, quantity := range check.Sorted(node.Status.Capacity) {
		podspec.ValidateQuantity(f.At("status", "capacity", string(name)), name, quantity)
	}
	for name, quantity := range check.Sorted(node.Status.Allocatable) {
		podspec.ValidateQuantity(f.At("status", "allocatable", string(name)), name, quantity)
	}
}

func validateNodeAddresses(f check.Field, node *corev1.Node) {
	seen := sets.New[corev1.NodeAddress]()
	for i, address := range node.Status.Addresses {
		check.Unique(f.At("status", "addresses").Index(i), seen, address)
	}
}

func validateNodeChange(f check.Field, node, old *corev1.Node) {
	const why = "cannot change once set"
	validateNodeAddresses(f, node)
	if len(old.Spec.PodCIDRs) > 0 {
		f.At("spec", "podCIDRs").Frozen(node.Spec.PodCIDRs, old.Spec.PodCIDRs, why)
	}
	if old.Spec.ProviderID != "" {
		f.At("spec", "providerID").Frozen(node.Spec.ProviderID, old.Spec.ProviderID, why)
	}
	f.At("spec", "externalID").Frozen(node.Spec.DoNotUseExternalID, old.Spec.DoNotUseExternalID, "cannot change")
}

func nodeColumns() []registry.Column[*corev1.Node] {
	return []registry.Column[*corev1.Node]{
		registry.NameColumn[*corev1.Node](),
		cell.Text("Status", nodeStatus),
		cell.Text("Roles", nodeRoles),
		registry.AgeColumn[*corev1.Node](),
		cell.Text("Version", func(n *corev1.Node) string { return n.Status.NodeInfo.KubeletVersion }),
		cell.Wide("Internal-IP", nodeAddress(corev1.NodeInternalIP)),
		cell.Wide("External-IP", nodeAddress(corev1.NodeExternalIP)),
		cell.Wide("OS-Image", func(n *corev1.Node) string { return cmp.Or(n.Status.NodeInfo.OSImage, cell.Unknown) }),
		cell.Wide("Kernel-Version", func(n *corev1.Node) string { return cmp.Or(n.Status.NodeInfo.KernelVersion, cell.Unknown) }),
		cell.Wide("Container-Runtime", func(n *corev1.Node) string { return cmp.Or(n.Status.NodeInfo.ContainerRuntimeVersion, cell.Unknown) }),
	}
}

func nodeStatus(node *corev1.Node) string {
	status := "Unknown"
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			status = "NotReady"
			if condition.Status == corev1.ConditionTrue {
				status = "Ready"
			}
		}
	}
	if node.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	return status
}

func nodeRoles(node *corev1.Node) string {
	roles := sets.New(node.Labels["kubernetes.io/role"])
	for key := range node.Labels {
		if role, ok := strings.CutPrefix(key, "node-role.kubernetes.io/"); ok {
			roles.Insert(role)
		}
	}
	return cmp.Or(strings.Join(sets.List(roles.Delete("")), ","), cell.None)
}

func nodeAddress(kind corev1.NodeAddressType) func(*corev1.Node) string {
	return func(node *corev1.Node) string {
		for _, address := range node.Status.Addresses {
			if address.Type == kind {
				return address.Address
			}
		}
		return cell.None
	}
}
