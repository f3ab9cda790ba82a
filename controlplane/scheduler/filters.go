package scheduler

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/isobar-k8s/isobar/internal/podstate"
)

const unselected = "outside the Pod's node selector or affinity"

func uncordoned(_ *cluster, pod *resident) test {
	if podstate.Tolerates(pod.Spec.Tolerations, &v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}) {
		return nil
	}
	return func(n *node) string { return unless(!n.object.Spec.Unschedulable, "cordoned") }
}

func hasResources(_ *cluster, pod *resident) test {
	want := pod.requests
	return func(n *node) string {
		switch {
		case n.requested.pods >= n.allocatable.pods:
			return "Too many pods"
		case want.cpu > max(0, n.allocatable.cpu-n.requested.cpu):
			return "Insufficient cpu"
		case want.memory > max(0, n.allocatable.memory-n.requested.memory):
			return "Insufficient memory"
		case len(want.other) == 0:
			return ""
		}
		// The first in alphabetical order is named, so that the message is stable.
		var lacking v1.ResourceName
		for name, amount := range want.other {
			if amount > max(0, n.allocatable.other[name]-n.requested.other[name]) && (lacking == "" || name < lacking) {
				lacking = name
			}
		}
		if lacking == "" {
			return ""
		}
		return "Insufficient " + string(lacking)
	}
}

func toleratesTaints(_ *cluster, pod *resident) test {
	return func(n *node) string {
		if taint := podstate.Repelling(n.object.Spec.Taints, pod.Spec.Tolerations); taint != nil {
			return "with the untolerated taint " + taint.ToString()
		}
		return ""
	}
}

func matchesNodeAffinity(_ *cluster, pod *resident) test {
	if len(pod.Spec.NodeSelector) == 0 && podstate.RequiredNodes(pod.Pod) == nil {
		return nil
	}
	required := nodeaffinity.GetRequiredNodeAffinity(pod.Pod)
	return func(n *node) string {
		matches, _ := required.Match(n.object) // A malformed term matches no Node.
		return unless(matches, unselected)
	}
}

// hasLabels passes the Nodes that have all the labels or, if absent, none.
func hasLabels(keys []string, absent bool) filter {
	why := "without the label " + strings.Join(keys, " or ")
	if absent {
		why = "with the label " + strings.Join(keys, " or ")
	}
	return func(*cluster, *resident) test {
		return func(n *node) string { return unless(labelled(n, keys, absent), why) }
	}
}

func labelled(n *node, keys []string, absent bool) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		_, found := n.object.Labels[key]
		return found == absent
	})
}

func hasFreePorts(_ *cluster, pod *resident) test {
	return noConflict(pod.ports, func(other *resident) []v1.ContainerPort { return other.ports },
		"with a requested host port in use", func(a, b v1.ContainerPort) bool {
			everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
			return a.HostPort == b.HostPort && a.Protocol == b.Protocol &&
				(a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP))
		})
}

func hasFreeDisks(_ *cluster, pod *resident) test {
	return noConflict(pod.disks, func(other *resident) []disk { return other.disks },
		"with a requested disk in use", func(a, b disk) bool { return a.id == b.id && (!a.shared || !b.shared) })
}

// noConflict refuses a Node on which some Pod holds a thing that clashes with
// one of those wanted.
func noConflict[T any](wanted []T, held func(*resident) []T, why string, clash func(a, b T) bool) test {
	if len(wanted) == 0 {
		return nil
	}
	return func(n *node) string {
		for other := range n.holders {
			for _, a := range held(other) {
				if slices.ContainsFunc(wanted, func(b T) bool { return clash(a, b) }) {
					return why
				}
			}
		}
		return ""
	}
}

func hostPorts(pod *v1.Pod) []v1.ContainerPort {
	return slices.DeleteFunc(podstate.Ports(pod), func(port v1.ContainerPort) bool { return port.HostPort == 0 })
}

// disk is a block device that a Pod names directly.
type disk struct {
	id string
	// shared is true if the Pod could use it beside other readers.
	shared bool
}

func disksOf(pod *v1.Pod) []disk {
	var disks []disk
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.GCEPersistentDisk != nil:
			disks = append(disks, disk{"gce " + v.GCEPersistentDisk.PDName, v.GCEPersistentDisk.ReadOnly})
		case v.AWSElasticBlockStore != nil:
			disks = append(disks, disk{"aws " + v.AWSElasticBlockStore.VolumeID, false})
		case v.ISCSI != nil:
			disks = append(disks, disk{"iscsi " + v.ISCSI.IQN, v.ISCSI.ReadOnly})
		case v.RBD != nil:
			for _, monitor := range v.RBD.CephMonitors {
				disks = append(disks, disk{"rbd " + monitor + " " + v.RBD.RBDPool + " " + v.RBD.RBDImage, v.RBD.ReadOnly})
			}
		}
	}
	return disks
}
