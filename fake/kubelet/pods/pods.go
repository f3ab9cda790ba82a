// Package pods simulates the kubelets of a fleet, as far as Pods go. No
// container runs: a Pod has only a status, which says that all went well unless
// its [Annotation] asks for something else.
package pods

import (
	"cmp"
	"context"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// Name is the name of these kubelets among a cluster's controllers.
const Name = "kubelet"

// addressRetry is how often a Pod asks a full pod CIDR for an address.
const addressRetry = 10 * time.Second

// Env is what the kubelets are given: a client, a shared informer factory, a
// clock and an Event recorder.
type Env = component.Env

// Fleet gives the instance of a Node.
type Fleet func(nodeName string) (sim.Instance, bool)

// Kubelets run the Pods that are bound to the Nodes of a fleet.
type Kubelets struct {
	env       Env
	fleet     Fleet
	queue     *loop.Queue[cache.ObjectName]
	pods      *component.Cache[*v1.Pod]
	nodes     *component.Cache[*v1.Node]
	podsOn    func(nodeName string) []*v1.Pod
	addresses addresses
	// age counts from a Pod's start under its present annotation, and stopping
	// from its deletion.
	age, stopping *component.Stopwatch[types.UID]
}

// New returns the kubelets of a fleet.
func New(env Env, fleet Fleet) *Kubelets {
	k := &Kubelets{
		env: env, fleet: fleet, pods: env.Pods(), nodes: env.Nodes(),
		age: component.NewStopwatch[types.UID](env.Clock), stopping: component.NewStopwatch[types.UID](env.Clock),
	}
	k.queue, k.podsOn = component.NewQueue(env, "kubelet-pods", k.sync), component.PodsByNode(k.pods)
	k.pods.OnChange(func(old, now *v1.Pod) {
		if now == nil {
			k.addresses.release(old.UID)
			k.age.Forget(old.UID)
			k.stopping.Forget(old.UID)
		} else if now.Spec.NodeName != "" {
			k.queue.Add(cache.MetaObjectToName(now))
		}
	})
	k.nodes.OnChange(func(old, now *v1.Node) {
		if now != nil && (old == nil || old.Spec.PodCIDR != now.Spec.PodCIDR) {
			k.InstanceChanged(now.Name)
		}
	})
	return k
}

// InstanceChanged tells a kubelet that its instance was launched or changed.
func (k *Kubelets) InstanceChanged(nodeName string) {
	for _, pod := range k.podsOn(nodeName) {
		k.queue.Add(cache.MetaObjectToName(pod))
	}
}

// Run works until ctx ends.
func (k *Kubelets) Run(ctx context.Context) {
	k.addresses.adopt(k.pods.All())
	k.queue.Run(ctx)
}

// Idle reports that every Pod's status is up to date.
func (k *Kubelets) Idle() bool { return k.queue.Idle() }

func (k *Kubelets) sync(ctx context.Context, name cache.ObjectName) error {
	pod, found := k.pods.Get(name.Namespace, name.Name)
	if !found {
		return nil
	}
	instance, _ := k.fleet(pod.Spec.NodeName)
	node, registered := k.nodes.Get("", pod.Spec.NodeName)
	if !instance.Up() || !registered {
		return nil
	}
	client := k.env.Client.CoreV1().Pods(pod.Namespace)
	if podstate.Finished(pod) {
		k.addresses.release(pod.UID)
		if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 {
			return nil
		}
		return component.IgnoreNotFound(client.Delete(ctx, pod.Name, component.AtOnce(pod)))
	}
	changed := *pod
	changed.Status = *pod.Status.DeepCopy()
	if next := k.advance(&changed, node, instance); next > 0 {
		k.queue.AddAfter(name, next)
	}
	if equality.Semantic.DeepEqual(&pod.Status, &changed.Status) {
		return nil
	}
	written, err := client.UpdateStatus(ctx, &changed, metav1.UpdateOptions{})
	return component.IgnoreNotFound(k.pods.Await(ctx, written, err))
}

// advance brings a Pod's status up to date, and gives the time until its next
// change, or 0.
func (k *Kubelets) advance(pod *v1.Pod, node *v1.Node, instance sim.Instance) time.Duration {
	script, err := parseScript(pod.Annotations[Annotation])
	r := report{pod: pod, script: script, boot: strconv.Itoa(instance.Boots)}
	r.accept(instance.IP)
	if pod.DeletionTimestamp != nil {
		grace := component.Seconds(*cmp.Or(pod.DeletionGracePeriodSeconds, new(int64(0))))
		if left := min(script.stop, grace) - k.stopping.Elapsed(pod.UID, ""); left > 0 {
			return left
		}
		r.kill()
		return 0
	}
	if err != nil {
		return k.hold(r, "CreateContainerConfigError", err, 0)
	}
	if pod.Status.PodIP == "" {
		if node.Spec.PodCIDR == "" && !pod.Spec.HostNetwork {
			r.wait("ContainerCreating", "The Node has no pod CIDR yet.")
			return 0
		}
		ip, err := k.addresses.assign(pod, node, instance.IP)
		if err != nil {
			return k.hold(r, "CreatePodSandboxError", err, addressRetry)
		}
		pod.Status.PodIP, pod.Status.PodIPs = ip.String(), []v1.PodIP{{IP: ip.String()}}
	}
	return r.play(k.age.Elapsed(pod.UID, pod.Annotations[Annotation]))
}

// hold keeps a Pod from starting, and says why once.
func (k *Kubelets) hold(r report, reason string, err error, retry time.Duration) time.Duration {
	if containers := r.pod.Status.ContainerStatuses; len(containers) == 0 || containers[0].State.Waiting == nil || containers[0].State.Waiting.Message != err.Error() {
		k.env.Recorder.Event(r.pod, v1.EventTypeWarning, "Failed", err.Error())
	}
	r.wait(reason, err.Error())
	return retry
}
