//go:build peers

package managers

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// launch starts instances, lets them become visible as their boot would, and
// gives the Nodes that their kubelets would register.
func (r *rig) launch(count int) []*v1.Node {
	nodes := make([]*v1.Node, count)
	for i := range nodes {
		instance, err := r.cloud.Fleet.Add(sim.InstanceSpec{})
		r.check(err)
		nodes[i] = newNode(instance)
		for _, label := range r.description.zoneLabels {
			nodes[i].Labels[label] = instance.Zone
		}
	}
	r.cloud.Clock.Advance(30 * time.Second)
	return nodes
}

func newNode(instance sim.Instance) *v1.Node {
	resources := v1.ResourceList{v1.ResourceCPU: resource.MustParse("4"), v1.ResourceMemory: resource.MustParse("16Gi"), v1.ResourcePods: resource.MustParse("110")}
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        instance.NodeName,
			Labels:      map[string]string{v1.LabelHostname: instance.NodeName, v1.LabelOSStable: "linux", v1.LabelArchStable: "amd64"},
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
		},
		Spec: v1.NodeSpec{Taints: []v1.Taint{{Key: cloudapi.TaintExternalCloudProvider, Value: "true", Effect: v1.TaintEffectNoSchedule}}},
		Status: v1.NodeStatus{
			Capacity: resources, Allocatable: resources,
			NodeInfo: v1.NodeSystemInfo{
				MachineID: instance.ID, BootID: instance.ID, KernelVersion: "6.12.0", OSImage: "Debian GNU/Linux 13",
				ContainerRuntimeVersion: "containerd://2.1.0", KubeletVersion: "v1.34.3", OperatingSystem: "linux", Architecture: "amd64",
			},
		},
	}
	for _, kind := range []v1.NodeConditionType{v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure, v1.NodeReady} {
		condition := v1.NodeCondition{Type: kind, Status: v1.ConditionFalse, Reason: "Kubelet", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}
		if kind == v1.NodeReady {
			condition.Status = v1.ConditionTrue
		}
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	return node
}

// pulledImages are those of a Node long in service: the fifty that a kubelet reports at most.
func pulledImages() []v1.ContainerImage {
	images := make([]v1.ContainerImage, 50)
	for i := range images {
		name := fmt.Sprintf("registry.example.com/team/application-%d", i)
		images[i] = v1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%064d", name, i), name + ":v1.2.3"}, SizeBytes: 1e8}
	}
	return images
}

func (r *rig) register(nodes []*v1.Node) {
	r.each(len(nodes), func(i int) error {
		_, err := r.client.CoreV1().Nodes().Create(r.Context(), nodes[i], metav1.CreateOptions{FieldManager: "kubelet"})
		return err
	})
}

// join registers Nodes and waits until they are initialised.
func (r *rig) join(nodes []*v1.Node) {
	r.register(nodes)
	waiting := slices.Clone(nodes)
	r.await("Nodes to be initialised", func() bool {
		for len(waiting) > 0 && r.initialised(waiting[0].Name) {
			waiting = waiting[1:]
		}
		return len(waiting) == 0
	})
}

func (r *rig) initialised(name string) bool {
	node, err := r.nodes.Get(name)
	return err == nil && !slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == cloudapi.TaintExternalCloudProvider })
}

func (r *rig) deleteNode(name string) {
	r.check(r.client.CoreV1().Nodes().Delete(r.Context(), name, metav1.DeleteOptions{}))
}

// setReady changes the Ready condition of the oldest Nodes.
func (r *rig) setReady(count int, ready bool) {
	status := map[bool]v1.ConditionStatus{true: v1.ConditionTrue, false: v1.ConditionFalse}[ready]
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, status)
	instances := r.cloud.Fleet.List()
	r.each(count, func(i int) error {
		_, err := r.client.CoreV1().Nodes().Patch(r.Context(), instances[i].NodeName, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// expose creates one-port Services and waits until each has an address.
func (r *rig) expose(count int) {
	r.each(count, func(i int) error {
		_, err := r.client.CoreV1().Services(metav1.NamespaceDefault).Create(r.Context(), &v1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("web-", i), Annotations: maps.Clone(r.description.annotations)},
			Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}},
		}, metav1.CreateOptions{})
		return err
	})
	r.await("Services to get addresses", func() bool {
		services, err := r.services.List(labels.Everything())
		r.check(err)
		return count == len(slices.DeleteFunc(services, func(s *v1.Service) bool { return len(s.Status.LoadBalancer.Ingress) == 0 }))
	})
}

// build fills the cluster, with only some Nodes as backends. It uses upstream,
// which does not pace itself and so gains from the racing clock.
func (r *rig) build(nodes, backends, balancers int) {
	defer r.race()()
	builder := r.start(tuned)
	defer builder.Stop()
	launched, images := r.launch(nodes), pulledImages()
	for i, node := range launched {
		if node.Status.Images = images; i >= backends {
			node.Labels[v1.LabelNodeExcludeBalancers] = "true"
		}
	}
	r.join(launched)
	r.expose(balancers)
	r.awaitSilence()
}

func (r *rig) each(count int, do func(i int) error) { r.check(loop.Each(count, 16, do)...) }
