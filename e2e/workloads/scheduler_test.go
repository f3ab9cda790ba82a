package workloads_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/yaml"

	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// with merges YAML into a Deployment's Pod spec.
func with(spec string) func(*appsv1.DeploymentSpec) {
	return func(d *appsv1.DeploymentSpec) {
		Expect(yaml.UnmarshalStrict([]byte(spec), &d.Template.Spec)).To(Succeed())
	}
}

func term(kind, name, topologyKey string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s}]}}", kind, name, topologyKey)
}

// parallelSet gives a StatefulSet of three Pods with claims, and merges YAML into their spec.
func parallelSet(spec string) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(3)), Selector: selector("db"), Template: template("db", ""), PodManagementPolicy: appsv1.ParallelPodManagement,
		VolumeClaimTemplates: []v1.PersistentVolumeClaim{{ObjectMeta: named("data"), Spec: claimSpec()}},
	}}
	Expect(yaml.UnmarshalStrict([]byte(spec), &set.Spec.Template.Spec)).To(Succeed())
	return set
}

func unbound(name string) func() []v1.Pod {
	return func() []v1.Pod {
		return must(core.Pods(ns).List(ctx, metav1.ListOptions{LabelSelector: "app=" + name, FieldSelector: "spec.nodeName="})).Items
	}
}

func waitBecause(why string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Reason", "Unschedulable"), HaveField("Message", ContainSubstring(why)))))
}

var _ = Describe("The scheduler", func() {
	DescribeTable("puts one such Pod on each Node, explains the rest, and tries again when a Node joins", func(spec, why string) {
		start()
		deploy("web", 4, with(spec))
		Eventually(unbound("web")).Should(ConsistOf(waitBecause("0/3 nodes are available: 3 " + why)))
		Eventually(eventsOf(unbound("web")()[0].Name)).Should(ContainElement(HavePrefix("FailedScheduling")))
		c.AddInstances(GinkgoT(), 1, sim.InstanceSpec{})
		Eventually(unbound("web")).Should(BeEmpty())
		Expect(spread("web", v1.LabelHostname)()).To(HaveLen(4))
	},
		Entry("resources", "containers: [{name: a, image: v1, resources: {requests: {cpu: 5}}}]", "Insufficient cpu"),
		Entry("host ports", "containers: [{name: a, image: v1, ports: [{containerPort: 80, hostPort: 80}]}]", "with a requested host port"),
		Entry("disks", "volumes: [{name: a, awsElasticBlockStore: {volumeID: vol-1}}]", "with a requested disk"),
		Entry("anti-affinity", term("podAntiAffinity", "web", v1.LabelHostname), "barred"))

	It("honours selectors, taints and absurd requests", func() {
		start()
		c.AddInstances(GinkgoT(), 1, sim.InstanceSpec{Labels: map[string]string{"gpu": "a"}, Taints: []v1.Taint{{Key: "gpu", Effect: v1.TaintEffectNoSchedule}}})
		deploy("intolerant", 1, with("nodeSelector: {gpu: a}"))
		deploy("tolerant", 2, with("{nodeSelector: {gpu: a}, tolerations: [{key: gpu, operator: Exists}]}"))
		deploy("huge", 1, with("containers: [{name: a, image: v1, resources: {requests: {cpu: 8E}}}]"))
		stays(spread("tolerant", "gpu"), counts{"a": 2})
		Expect(unbound("intolerant")()).To(ConsistOf(waitBecause("3 outside the Pod's node selector or affinity, 1 with the untolerated taint gpu")))
		Expect(unbound("huge")()).To(ConsistOf(waitBecause("Insufficient cpu")))
	})

	It("brings a Pod to those it wants once they exist, and keeps it from those that repel it", func() {
		start()
		deploy("cache", 2, with(term("podAffinity", "db", v1.LabelHostname)))
		Eventually(unbound("cache")).Should(And(HaveLen(2), HaveEach(waitBecause("affinity"))))
		deploy("db", 1, with(term("podAntiAffinity", "web", v1.LabelHostname)))
		stays(versions("cache"), counts{"v1": 2})
		home := podsOf("db")()[0].Spec.NodeName
		Expect(podsOf("cache")()).To(HaveEach(HaveField("Spec.NodeName", home)))
		deploy("web", 12)
		stays(versions("web"), counts{"v1": 12})
		Expect(podsOf("web")()).NotTo(ContainElement(HaveField("Spec.NodeName", home)))
	})

	It("keeps a topology spread over zones of unequal size", func() {
		start()
		c.AddInstances(GinkgoT(), 5, sim.InstanceSpec{Zone: c.Instances()[0].Zone})
		settle()
		deploy("web", 9, with(`topologySpreadConstraints:
- {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}`))
		stays(versions("web"), counts{"v1": 9})
		Expect(spread("web", v1.LabelTopologyZone)()).To(ConsistOf(3, 3, 3))
	})

	It("counts no Pod for a topology spread whose selector is empty", func() {
		start()
		deploy("web", 3, with(`{nodeSelector: {kubernetes.io/hostname: `+c.Instances()[0].NodeName+`}, topologySpreadConstraints: [
  {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Ignore, labelSelector: {}}]}`))
		stays(versions("web"), counts{"v1": 3})
	})

	It("keeps a Pod's place while its volume is made, so that Pods which start together end up apart", func() {
		start()
		c.AddInstances(GinkgoT(), 9, sim.InstanceSpec{Zone: c.Instances()[0].Zone})
		zonalClass()
		create(apps.StatefulSets(ns), parallelSet(term("podAntiAffinity", "db", v1.LabelTopologyZone)))
		stays(versions("db"), counts{"v1": 3})
		Expect(spread("db", v1.LabelTopologyZone)()).To(HaveLen(3))
		Eventually(eventsOf("db-0")).Should(ConsistOf(HavePrefix("Scheduled")))
	})

	It("gives Pods that start together one local volume each", func() {
		start()
		create(c.Client().StorageV1().StorageClasses(), &storagev1.StorageClass{
			ObjectMeta: named("local"), Provisioner: volume.NotSupportedProvisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		})
		for _, instance := range c.Instances() {
			c.ApplyYAML(GinkgoT(), fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {
  storageClassName: local, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[1]s]}]}]}}}}`, instance.NodeName))
		}
		settle()
		// The Pods all prefer one Node, and only one can have its volume.
		set := parallelSet(`affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
  {weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [` + c.Instances()[0].NodeName + `]}]}}]}}`)
		set.Spec.VolumeClaimTemplates[0].Spec.StorageClassName = new("local")
		create(apps.StatefulSets(ns), set)
		stays(versions("db"), counts{"v1": 3})
		Expect(spread("db", v1.LabelHostname)()).To(HaveLen(3))
	})

	It("chooses again for a claim whose Node has gone, and frees the place of a Pod that is deleted while it waits", func() {
		start(cluster.WithNodes(1), cluster.WithControllers("*", "-volumes"))
		zonalClass()
		claim := &v1.PersistentVolumeClaim{ObjectMeta: named("data"), Spec: claimSpec()}
		claim.Annotations = map[string]string{volume.AnnSelectedNode: "gone"}
		create(core.PersistentVolumeClaims(ns), claim)
		port := func(spec *v1.PodSpec) {
			spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		}
		runPod("db", "", port, func(spec *v1.PodSpec) {
			spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{
				PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
			}}}
		})
		Eventually(get(core.PersistentVolumeClaims(ns), "data")).Should(
			HaveField("Annotations", HaveKeyWithValue(volume.AnnSelectedNode, c.Instances()[0].NodeName)))
		runPod("web", "", port)
		Eventually(unbound("web")).Should(ConsistOf(waitBecause("host port")))
		Expect(core.Pods(ns).Delete(ctx, "db", metav1.DeleteOptions{})).To(Succeed())
		stays(versions("web"), counts{"v1": 1})
	})

	It("keeps each Service in one region and spreads it over zones under the affinity policy", func() {
		start(cluster.WithNodes(0), cluster.ExternalCCM(), cluster.WithSchedulerPolicy("affinity"))
		for i, place := range [][2]string{{"east", "east-a"}, {"east", "east-a"}, {"east", "east-b"}, {"west", "west-a"}, {"west", "west-a"}, {"west", "west-b"}, {}} {
			node := &v1.Node{ObjectMeta: named(fmt.Sprint("node-", i))}
			if place[0] != "" {
				node.Labels = map[string]string{v1.LabelTopologyRegion: place[0], v1.LabelTopologyZone: place[1]}
			}
			node.Status.Allocatable = v1.ResourceList{v1.ResourcePods: resource.MustParse("100")}
			create(core.Nodes(), node)
		}
		settle()
		regions := counts{}
		for _, name := range []string{"one", "two"} {
			expose(name)
			settle()
			deploy(name, 8)
			Eventually(spread(name, v1.LabelTopologyZone)).Should(And(ConsistOf(4, 4), Not(HaveKey(""))))
			for region, pods := range spread(name, v1.LabelTopologyRegion)() {
				regions[region] += pods
			}
		}
		Expect(regions).To(Equal(counts{"east": 8, "west": 8}))
	})
})
