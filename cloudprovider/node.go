package cloudprovider

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// UninitializedTaint is the key of the taint that a kubelet registers with. It
// stays until the Node has been matched with its instance.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// Node is what a provider is told about a Kubernetes Node. Its maps and slices
// are shared with a cache and must not be changed.
type Node struct {
	Name string
	UID  types.UID
	// ProviderID is empty until the Node is initialised, unless its kubelet set it.
	ProviderID  string
	Labels      map[string]string
	Annotations map[string]string
	Addresses   []v1.NodeAddress
	// BootID changes when the machine behind the Node is restarted or replaced.
	BootID string
	// Initializing is true while the Node has the [UninitializedTaint].
	Initializing bool
}

// NodeOf describes an API Node to a provider.
func NodeOf(node *v1.Node) Node {
	return Node{
		Name:        node.Name,
		UID:         node.UID,
		ProviderID:  node.Spec.ProviderID,
		Labels:      node.Labels,
		Annotations: node.Annotations,
		Addresses:   node.Status.Addresses,
		BootID:      node.Status.NodeInfo.BootID,
		Initializing: slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
			return taint.Key == UninitializedTaint
		}),
	}
}
