package controllers

import (
	"context"
	"encoding/json"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// NodeWriter makes one write after another to a Node. Each fails if anyone
// else has changed the Node since it was read.
type NodeWriter struct {
	nodes corev1.NodeInterface
	name  string
	read  patchMeta
}

// NodeEdit is a change to a Node's labels and spec. Unset fields are left alone.
type NodeEdit struct {
	Labels     map[string]string `json:"-"`
	ProviderID string            `json:"providerID,omitempty"`
	// Taints replace the Node's, unless nil.
	Taints   []v1.Taint `json:"taints,omitzero"`
	PodCIDR  string     `json:"podCIDR,omitempty"`
	PodCIDRs []string   `json:"podCIDRs,omitempty"`
}

type patchMeta struct {
	UID             types.UID         `json:"uid"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
}

type patchStatus struct {
	Addresses  []v1.NodeAddress   `json:"addresses,omitempty"`
	Conditions []v1.NodeCondition `json:"conditions,omitempty"`
}

type nodePatch struct {
	Metadata patchMeta   `json:"metadata"`
	Spec     NodeEdit    `json:"spec,omitzero"`
	Status   patchStatus `json:"status,omitzero"`
}

// NewNodeWriter returns a writer that starts from the given state of the Node.
func NewNodeWriter(client kubernetes.Interface, node *v1.Node) *NodeWriter {
	return &NodeWriter{
		nodes: client.CoreV1().Nodes(),
		name:  node.Name,
		read:  patchMeta{UID: node.UID, ResourceVersion: node.ResourceVersion},
	}
}

// AnyVersion lets the next write go ahead if only the Node's UID is unchanged.
// It suits writes that do not depend on the rest of the Node.
func (w *NodeWriter) AnyVersion() *NodeWriter {
	w.read.ResourceVersion = ""
	return w
}

// Edit changes labels and spec.
func (w *NodeWriter) Edit(ctx context.Context, edit NodeEdit) error {
	patch := nodePatch{Metadata: w.read, Spec: edit}
	patch.Metadata.Labels = edit.Labels
	return w.send(ctx, types.MergePatchType, patch)
}

// SetAddresses replaces the addresses. A strategic merge would corrupt them,
// because their merge key is not unique.
func (w *NodeWriter) SetAddresses(ctx context.Context, addresses []v1.NodeAddress) error {
	return w.send(ctx, types.MergePatchType, nodePatch{Metadata: w.read, Status: patchStatus{Addresses: addresses}}, "status")
}

// SetCondition adds or replaces one condition.
func (w *NodeWriter) SetCondition(ctx context.Context, condition v1.NodeCondition) error {
	condition.LastHeartbeatTime = metav1.Now()
	condition.LastTransitionTime = condition.LastHeartbeatTime
	status := patchStatus{Conditions: []v1.NodeCondition{condition}}
	return w.send(ctx, types.StrategicMergePatchType, nodePatch{Metadata: w.read, Status: status}, "status")
}

func (w *NodeWriter) send(ctx context.Context, kind types.PatchType, patch nodePatch, subresources ...string) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode a patch: %w", err)
	}
	written, err := w.nodes.Patch(ctx, w.name, kind, body, metav1.PatchOptions{}, subresources...)
	if err != nil {
		return err
	}
	w.read.ResourceVersion = written.ResourceVersion
	return nil
}

// WithoutTaint gives a Node's other taints, for [NodeEdit.Taints].
func WithoutTaint(node *v1.Node, key string) []v1.Taint {
	kept := []v1.Taint{}
	for _, taint := range node.Spec.Taints {
		if taint.Key != key {
			kept = append(kept, taint)
		}
	}
	return kept
}

// HasTaint reports whether a Node has a taint with the key.
func HasTaint(node *v1.Node, key string) bool {
	for _, taint := range node.Spec.Taints {
		if taint.Key == key {
			return true
		}
	}
	return false
}
