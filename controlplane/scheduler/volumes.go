package scheduler

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/internal/podstate"
)

func reachesVolumes(c *cluster, pod *resident) test {
	var tests []test
	for _, name := range podstate.Claims(pod.Pod) {
		tests = append(tests, c.reachesClaim(pod.Namespace, name))
	}
	if len(tests) == 0 {
		return nil
	}
	return func(n *node) string { return refusal(n, tests) }
}

func (c *cluster) reachesClaim(namespace, name string) test {
	refuseAll := func(problem string) test {
		why := fmt.Sprintf("refused because the claim %q %s", name, problem)
		return func(*node) string { return why }
	}
	claim, found := c.claims.Get(namespace, name)
	if !found {
		return refuseAll("does not exist")
	}
	if claim.DeletionTimestamp != nil {
		return refuseAll("is being deleted")
	}
	why := fmt.Sprintf("out of reach of a volume for the claim %q", name)
	if bound, found := c.volumes.Get("", claim.Spec.VolumeName); found && claim.Status.Phase == v1.ClaimBound {
		return func(n *node) string { return unless(volume.CheckNodeAffinity(bound, n.object.Labels) == nil, why) }
	}
	class, waits := c.awaitsNode(claim)
	if !waits {
		return refuseAll("is not bound yet")
	}
	served := c.servedNodes(claim, class)
	// A Node that has been chosen for the claim stays so while it can have a volume.
	if selected := c.existing(claim.Annotations[volume.AnnSelectedNode]); selected != nil && served(selected) {
		return func(n *node) string { return unless(n == selected, why) }
	}
	return func(n *node) string { return unless(served(n), why) }
}

// servedNodes gives the test of whether a claim can get a volume on a Node.
func (c *cluster) servedNodes(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass) func(*node) bool {
	if class.Provisioner != volume.NotSupportedProvisioner {
		return func(n *node) bool { return provisionsFor(class, n) }
	}
	volumes := slices.DeleteFunc(c.volumes.All(), func(pv *v1.PersistentVolume) bool { return !volume.CheckAccessModes(claim, pv) })
	return func(n *node) bool {
		match, _ := volume.FindMatchingVolume(claim, volumes, n.object, nil, true, true) // A malformed selector matches none.
		return match != nil
	}
}

func provisionsFor(class *storagev1.StorageClass, n *node) bool {
	return len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(term v1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(allowed v1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(allowed.Values, n.object.Labels[allowed.Key])
		})
	})
}

// awaitsNode reports whether a pending claim's volume follows from a choice of Node.
func (c *cluster) awaitsNode(claim *v1.PersistentVolumeClaim) (*storagev1.StorageClass, bool) {
	class, found := c.classes.Get("", volume.GetPersistentVolumeClaimClass(claim))
	return class, found && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer &&
		claim.Status.Phase == v1.ClaimPending && (claim.Spec.VolumeName == "" || claim.Annotations[volume.AnnSelectedNode] != "")
}

// unboundClaims also reports whether all the Pod's claims exist and are bound.
func (c *cluster) unboundClaims(pod *v1.Pod) (unbound []*v1.PersistentVolumeClaim, ready bool) {
	ready = true
	for _, name := range podstate.Claims(pod) {
		claim, found := c.claims.Get(pod.Namespace, name)
		if found && claim.Status.Phase != v1.ClaimBound {
			unbound = append(unbound, claim)
		}
		ready = ready && found
	}
	return unbound, ready && len(unbound) == 0
}

// selectNode asks for volumes near a Node. Of two Pods that share a claim, the
// second meets a conflict, and then follows the first.
func (s *Scheduler) selectNode(ctx context.Context, claims []*v1.PersistentVolumeClaim, nodeName string) error {
	for _, claim := range claims {
		if claim.Annotations[volume.AnnSelectedNode] == nodeName {
			continue
		}
		claim = claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, nodeName)
		if _, err := s.env.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("select a Node for the claim %s: %w", claim.Name, err)
		}
	}
	return nil
}
