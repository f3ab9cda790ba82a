package workloads_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"

	"github.com/isobar-k8s/isobar/fake/sim"
)

func haveReason(reason string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(HaveField("Reason", reason)))
}

func claimSpec() v1.PersistentVolumeClaimSpec {
	return v1.PersistentVolumeClaimSpec{
		AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce},
		Resources:   v1.VolumeResourceRequirements{Requests: v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}},
	}
}

// zonalClass makes a default class whose volumes wait for their first Pod.
func zonalClass() {
	create(c.Client().StorageV1().StorageClasses(), &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "zonal", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: "example.com/disks", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	settle()
}

var _ = Describe("A Deployment", func() {
	BeforeEach(func() { start() })

	It("rolls within its surge and availability, times out, and rolls back to its old ReplicaSet", func() {
		deploy("web", 4)
		stays(versions("web"), counts{"v1": 4})
		patch(apps.Deployments(ns), "web", release("v2", "unready"))
		stays(versions("web"), counts{"v1": 3, "v2 unready": 2})
		hurry()
		Eventually(get(apps.Deployments(ns), "web")).Should(haveReason("ProgressDeadlineExceeded"))
		patch(apps.Deployments(ns), "web", release("v1", ""))
		stays(versions("web"), counts{"v1": 4})
		Eventually(get(apps.Deployments(ns), "web")).Should(And(haveReason("NewReplicaSetAvailable"),
			HaveField("Annotations", HaveKeyWithValue("deployment.kubernetes.io/revision", "3"))))
		Expect(must(apps.ReplicaSets(ns).List(ctx, metav1.ListOptions{})).Items).To(HaveLen(2))
	})

	It("keeps the generation that its author gave it", func() {
		deploy("web", 1)
		stays(versions("web"), counts{"v1": 1})
		patch(apps.Deployments(ns), "web", release("v2", ""))
		stays(versions("web"), counts{"v2": 1})
		Expect(get(apps.Deployments(ns), "web")()).To(And(HaveField("Generation", BeEquivalentTo(2)),
			HaveField("Annotations", HaveKeyWithValue("deployment.kubernetes.io/revision", "2"))))
	})

	It("recreates only when every old Pod has stopped", func() {
		deploy("web", 2, func(d *appsv1.DeploymentSpec) {
			d.Strategy.Type, d.Template, d.RevisionHistoryLimit = appsv1.RecreateDeploymentStrategyType, template("web", "stop=25s"), new(int32(0))
		})
		stays(versions("web"), counts{"v1": 2})
		patch(apps.Deployments(ns), "web", release("v2", ""))
		stays(versions("web"), counts{"v1 terminating": 2})
		hurry()
		stays(versions("web"), counts{"v2": 2})
		Eventually(func() []appsv1.ReplicaSet { return must(apps.ReplicaSets(ns).List(ctx, metav1.ListOptions{})).Items }).Should(HaveLen(1))
	})

	It("scales but does not roll while paused, and waits out minReadySeconds", func() {
		deploy("web", 1, func(d *appsv1.DeploymentSpec) { d.MinReadySeconds = 300 })
		stays(versions("web"), counts{"v1": 1})
		patch(apps.Deployments(ns), "web", `{"spec":{"paused":true,"replicas":3}}`)
		patch(apps.Deployments(ns), "web", release("v2", ""))
		stays(versions("web"), counts{"v1": 3})
		Expect(get(apps.Deployments(ns), "web")()).To(HaveField("Status.AvailableReplicas", BeZero()))
		hurry()
		Eventually(get(apps.Deployments(ns), "web")).Should(HaveField("Status.AvailableReplicas", BeEquivalentTo(3)))
	})
})

var _ = Describe("A ReplicationController", func() {
	It("adopts a matching Pod, and replaces one that is relabelled", func() {
		start()
		runPod("web", "")
		create(core.ReplicationControllers(ns), &v1.ReplicationController{ObjectMeta: named("web"), Spec: v1.ReplicationControllerSpec{
			Replicas: new(int32(2)), Template: new(template("web", "")),
		}})
		stays(versions("web"), counts{"v1": 2})
		Expect(get(core.Pods(ns), "web")()).To(HaveField("OwnerReferences", HaveLen(1)))
		patch(core.Pods(ns), "web", `{"metadata":{"labels":{"app":"other"}}}`)
		Eventually(get(core.Pods(ns), "web")).Should(HaveField("OwnerReferences", BeEmpty()))
		stays(versions("web"), counts{"v1": 2})
		Expect(get(core.ReplicationControllers(ns), "web")()).To(HaveField("Status.ReadyReplicas", BeEquivalentTo(2)))
	})
})

var _ = Describe("A DaemonSet", func() {
	It("follows the Nodes that suit it, and updates one at a time", func() {
		start()
		create(apps.DaemonSets(ns), &appsv1.DaemonSet{ObjectMeta: named("agent"), Spec: appsv1.DaemonSetSpec{Selector: selector("agent"), Template: template("agent", "")}})
		c.AddInstances(GinkgoT(), 1, sim.InstanceSpec{})
		c.AddInstances(GinkgoT(), 1, sim.InstanceSpec{Taints: []v1.Taint{{Key: "gpu", Effect: v1.TaintEffectNoSchedule}}})
		stays(versions("agent"), counts{"v1": 4})
		Expect(spread("agent", v1.LabelHostname)()).To(HaveLen(4))
		patch(apps.DaemonSets(ns), "agent", release("v2", "slow=10m"))
		stays(versions("agent"), counts{"v1": 3, "v2 unready": 1})
		hurry()
		stays(versions("agent"), counts{"v2": 4})
		Expect(get(apps.DaemonSets(ns), "agent")()).To(HaveField("Status.UpdatedNumberScheduled", BeEquivalentTo(4)))
	})

	It("starts a Node's new Pod only when the old one has stopped", func() {
		start()
		create(apps.DaemonSets(ns), &appsv1.DaemonSet{ObjectMeta: named("agent"), Spec: appsv1.DaemonSetSpec{Selector: selector("agent"), Template: template("agent", "stop=25s")}})
		stays(versions("agent"), counts{"v1": 3})
		patch(apps.DaemonSets(ns), "agent", release("v2", ""))
		stays(versions("agent"), counts{"v1": 2, "v1 terminating": 1})
		hurry()
		stays(versions("agent"), counts{"v2": 3})
	})
})

var _ = Describe("A StatefulSet", func() {
	It("starts in order with a volume each, honours its partition, and follows its retention policy", func() {
		start()
		zonalClass()
		create(apps.StatefulSets(ns), &appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(3)), Selector: selector("db"), Template: template("db", "slow=10m"),
			VolumeClaimTemplates:                 []v1.PersistentVolumeClaim{{ObjectMeta: named("data"), Spec: claimSpec()}},
			PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete", WhenDeleted: "Retain"},
		}})
		stays(versions("db"), counts{"v1 unready": 1})
		hurry()
		stays(versions("db"), counts{"v1": 3})
		volumes := func() []v1.PersistentVolume {
			return must(core.PersistentVolumes().List(ctx, metav1.ListOptions{})).Items
		}
		Expect(volumes()).To(And(HaveLen(3), HaveEach(HaveField("Spec.NodeAffinity", Not(BeNil())))))
		zones := spread("db", v1.LabelTopologyZone)()

		patch(apps.StatefulSets(ns), "db", `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}}}}`)
		patch(apps.StatefulSets(ns), "db", release("v2", ""))
		stays(versions("db"), counts{"v1": 1, "v2": 2})
		Expect(spread("db", v1.LabelTopologyZone)()).To(Equal(zones))

		patch(apps.StatefulSets(ns), "db", `{"spec":{"replicas":2}}`)
		Eventually(volumes).Should(HaveLen(2))
		Expect(apps.StatefulSets(ns).Delete(ctx, "db", metav1.DeleteOptions{})).To(Succeed())
		stays(versions("db"), counts{})
		Expect(volumes()).To(And(HaveLen(2), HaveEach(HaveField("Status.Phase", v1.VolumeBound))))
	})

	It("updates parallel Pods one at a time from the top, ready or not", func() {
		start()
		create(apps.StatefulSets(ns), &appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(3)), Selector: selector("db"), Template: template("db", "unready"), PodManagementPolicy: appsv1.ParallelPodManagement,
		}})
		stays(versions("db"), counts{"v1 unready": 3})
		patch(apps.StatefulSets(ns), "db", release("v2", "slow=10m"))
		stays(versions("db"), counts{"v1 unready": 2, "v2 unready": 1})
		Expect(get(core.Pods(ns), "db-2")()).To(HaveField("Spec.Containers", ConsistOf(HaveField("Image", "v2"))))
		hurry()
		stays(versions("db"), counts{"v2": 3})
	})
})

var _ = Describe("A claim", func() {
	It("takes a volume that exists before one is made, and explains a missing class", func() {
		start()
		create(core.PersistentVolumes(), &v1.PersistentVolume{ObjectMeta: named("disk"), Spec: v1.PersistentVolumeSpec{
			Capacity: claimSpec().Resources.Requests, AccessModes: claimSpec().AccessModes,
			PersistentVolumeSource: v1.PersistentVolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/data"}},
		}})
		settle()
		claims := core.PersistentVolumeClaims(ns)
		for _, name := range []string{"first", "second"} {
			create(claims, &v1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: claimSpec()})
			Eventually(get(claims, name)).Should(HaveField("Status.Phase", v1.ClaimBound))
		}
		Expect(get(claims, "first")()).To(HaveField("Spec.VolumeName", "disk"))
		Expect(claims.Delete(ctx, "first", metav1.DeleteOptions{})).To(Succeed())
		Eventually(get(core.PersistentVolumes(), "disk")).Should(HaveField("Status.Phase", v1.VolumeReleased))

		lost := &v1.PersistentVolumeClaim{ObjectMeta: named("lost"), Spec: claimSpec()}
		lost.Spec.StorageClassName = new("gp3")
		create(claims, lost)
		Eventually(eventsOf("lost")).Should(ContainElement(ContainSubstring(`no StorageClass "gp3"`)))
	})
})

var _ = Describe("A Job", func() {
	var jobs batchclient.JobInterface
	BeforeEach(func() {
		start()
		jobs = c.Client().BatchV1().Jobs(ns)
	})
	run := func(behavior string, policy v1.RestartPolicy, spec batchv1.JobSpec) {
		spec.Template = template("task", behavior)
		spec.Template.Spec.RestartPolicy = policy
		create(jobs, &batchv1.Job{ObjectMeta: named("task"), Spec: spec})
	}
	end := func(kind batchv1.JobConditionType, reason string) OmegaMatcher {
		return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", kind), HaveField("Reason", reason))))
	}

	DescribeTable("runs exactly its completions", func(mode batchv1.CompletionMode, indexes string) {
		run("", v1.RestartPolicyNever, batchv1.JobSpec{Completions: new(int32(7)), Parallelism: new(int32(3)), CompletionMode: &mode})
		Eventually(get(jobs, "task")).Should(And(end(batchv1.JobComplete, "CompletionsReached"),
			HaveField("Status.Succeeded", BeEquivalentTo(7)), HaveField("Status.CompletedIndexes", indexes)))
		Expect(podsOf("task")()).To(And(HaveLen(7), HaveEach(HaveField("Finalizers", BeEmpty()))))
	}, Entry("plain", batchv1.NonIndexedCompletion, ""), Entry("indexed", batchv1.IndexedCompletion, "0-6"))

	It("keeps the index in the names of its Pods when its own is long, and lists two indexes apart", func() {
		job := &batchv1.Job{ObjectMeta: named(strings.Repeat("x", 60)), Spec: batchv1.JobSpec{
			Completions: new(int32(2)), CompletionMode: new(batchv1.IndexedCompletion), Template: template("task", ""),
		}}
		job.Spec.Template.Spec.RestartPolicy = v1.RestartPolicyNever
		create(jobs, job)
		Eventually(get(jobs, job.Name)).Should(HaveField("Status.CompletedIndexes", "0,1"))
		Expect(podsOf("task")()).To(ConsistOf(HaveField("Name", ContainSubstring("x-0-")), HaveField("Name", ContainSubstring("x-1-"))))
	})

	DescribeTable("fails", func(behavior string, policy v1.RestartPolicy, spec batchv1.JobSpec, reason string, failed int) {
		run(behavior, policy, spec)
		Eventually(podsOf("task")).ShouldNot(BeEmpty())
		hurry()
		Eventually(get(jobs, "task")).Should(And(end(batchv1.JobFailed, reason), HaveField("Status.Failed", BeEquivalentTo(failed))))
	},
		Entry("on failed Pods", "failing", v1.RestartPolicyNever, batchv1.JobSpec{BackoffLimit: new(int32(2))}, "BackoffLimitExceeded", 3),
		Entry("on restarts", "failing", v1.RestartPolicyOnFailure, batchv1.JobSpec{BackoffLimit: new(int32(2))}, "BackoffLimitExceeded", 1),
		Entry("at its deadline", "run=1000h", v1.RestartPolicyNever, batchv1.JobSpec{ActiveDeadlineSeconds: new(int64(90))}, "DeadlineExceeded", 1))

	DescribeTable("ends at its deadline though its Pod never found a Node", func(policy batchv1.PodReplacementPolicy) {
		spec := batchv1.JobSpec{ActiveDeadlineSeconds: new(int64(90)), PodReplacementPolicy: &policy, Template: template("task", "")}
		spec.Template.Spec.RestartPolicy, spec.Template.Spec.NodeSelector = v1.RestartPolicyNever, map[string]string{"no": "where"}
		create(jobs, &batchv1.Job{ObjectMeta: named("task"), Spec: spec})
		Eventually(podsOf("task")).ShouldNot(BeEmpty())
		hurry()
		Eventually(get(jobs, "task")).Should(end(batchv1.JobFailed, "DeadlineExceeded"))
		Eventually(podsOf("task")).Should(BeEmpty())
	}, Entry(nil, batchv1.TerminatingOrFailed), Entry(nil, batchv1.Failed))

	DescribeTable("replaces a Pod that is stuck on a stopped Node as its policy says", func(policy batchv1.PodReplacementPolicy, want counts) {
		run("run=100000h", v1.RestartPolicyNever, batchv1.JobSpec{
			PodReplacementPolicy: &policy, CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(1)),
		})
		stays(versions("task"), counts{"v1": 1})
		c.StopInstance(GinkgoT(), podsOf("task")()[0].Spec.NodeName)
		hurry()
		stays(versions("task"), want)
	},
		Entry(nil, batchv1.TerminatingOrFailed, counts{"v1 terminating": 1, "v1": 1}),
		Entry(nil, batchv1.Failed, counts{"v1 terminating": 1}))

	It("stops exactly the indexes that it is scaled down by", func() {
		run("run=10m", v1.RestartPolicyNever, batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(12)), Parallelism: new(int32(12)),
		})
		stays(versions("task"), counts{"v1": 12})
		patch(jobs, "task", `{"spec":{"completions":3,"parallelism":3}}`)
		stays(tally("task", func(pod *v1.Pod) string { return pod.Spec.Hostname }), counts{"task-0": 1, "task-1": 1, "task-2": 1})
	})

	It("stops its Pods without blame when suspended, and goes after its time to live", func() {
		run("run=10m", v1.RestartPolicyNever, batchv1.JobSpec{BackoffLimit: new(int32(0)), TTLSecondsAfterFinished: new(int32(60))})
		stays(versions("task"), counts{"v1": 1})
		patch(jobs, "task", `{"spec":{"suspend":true}}`)
		stays(versions("task"), counts{})
		patch(jobs, "task", `{"spec":{"suspend":false}}`)
		stays(versions("task"), counts{"v1": 1})
		hurry()
		Eventually(gone(jobs, "task")).Should(BeTrue())
		Expect(podsOf("task")()).To(BeEmpty())
	})
})
