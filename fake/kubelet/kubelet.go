// Package kubelet simulates the kubelets of a fleet, as far as Nodes go: each
// registers a tainted Node when its instance boots and keeps its lease.
//
// A dead kubelet reports nothing, so when an instance goes down this package
// also does, at once, what a real cluster does after 50 seconds: it turns the
// Node's conditions to Unknown.
package kubelet

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/apimachinery/lease"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	workers      = 16
	leaseSeconds = 40
	// A real kubelet renews twice as often. Heartbeats are all that an idle
	// cluster does, so this halves its cost.
	renewInterval = 20 * time.Second
)

// Nodes is the Node half of all of a fleet's kubelets.
type Nodes struct {
	queue    *loop.Queue[string]
	client   kubernetes.Interface
	instance func(nodeName string) (sim.Instance, bool)

	heartbeats sync.WaitGroup
	mu         sync.Mutex
	kubelets   map[string]*kubelet
}

// kubelet is one instance's, and is touched only by the sync of its Node.
type kubelet struct {
	// registered is the boot in which the Node was last registered. Like a real
	// kubelet, it does not bring back a deleted Node until it restarts.
	registered    int
	stopHeartbeat context.CancelFunc
}

// NewNodes returns kubelets for the instances that the function describes.
func NewNodes(client kubernetes.Interface, instance func(nodeName string) (sim.Instance, bool)) *Nodes {
	n := &Nodes{client: client, instance: instance, kubelets: map[string]*kubelet{}}
	n.queue = loop.New(loop.Options{Name: "kubelet", Clock: clock.RealClock{}, Workers: workers, MaxBackoff: 5 * time.Second}, n.sync)
	return n
}

// InstanceChanged tells a kubelet that its instance was launched or changed.
func (n *Nodes) InstanceChanged(nodeName string) { n.queue.Add(nodeName) }

// Run works until ctx ends.
func (n *Nodes) Run(ctx context.Context) {
	n.queue.Run(ctx)
	n.heartbeats.Wait()
}

// Idle reports that every change has been reported to the API server.
func (n *Nodes) Idle() bool { return n.queue.Idle() }

func (n *Nodes) kubeletOf(nodeName string) *kubelet {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.kubelets[nodeName] == nil {
		n.kubelets[nodeName] = &kubelet{}
	}
	return n.kubelets[nodeName]
}

func (n *Nodes) sync(ctx context.Context, nodeName string) error {
	instance, exists := n.instance(nodeName)
	if !exists {
		return nil
	}
	k := n.kubeletOf(nodeName)
	if !instance.Up() {
		return n.fallSilent(ctx, k, instance)
	}
	if err := n.register(ctx, k, instance); err != nil {
		return err
	}
	if k.stopHeartbeat == nil {
		ctx, k.stopHeartbeat = context.WithCancel(ctx)
		unchanged := func(*coordinationv1.Lease) error { return nil }
		heartbeat := lease.NewController(clock.RealClock{}, n.client, nodeName, leaseSeconds, nil, renewInterval, nodeName, v1.NamespaceNodeLease, unchanged)
		n.heartbeats.Go(func() { heartbeat.Run(ctx) })
	}
	return nil
}

func (n *Nodes) register(ctx context.Context, k *kubelet, instance sim.Instance) error {
	if k.registered != instance.Boots {
		_, err := n.client.CoreV1().Nodes().Create(ctx, newNode(instance), metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("register the Node: %w", err)
		}
		if k.registered = instance.Boots; err == nil {
			return nil
		}
	}
	return n.report(ctx, instance)
}

func (n *Nodes) fallSilent(ctx context.Context, k *kubelet, instance sim.Instance) error {
	if k.stopHeartbeat != nil {
		k.stopHeartbeat()
		k.stopHeartbeat = nil
	}
	if err := n.report(ctx, instance); err != nil || instance.State != sim.Terminated {
		return err
	}
	return component.IgnoreNotFound(n.client.CoordinationV1().Leases(v1.NamespaceNodeLease).Delete(ctx, instance.NodeName, metav1.DeleteOptions{}))
}

func (n *Nodes) report(ctx context.Context, instance sim.Instance) error {
	var patch struct {
		Status struct {
			Conditions []v1.NodeCondition `json:"conditions"`
			NodeInfo   v1.NodeSystemInfo  `json:"nodeInfo"`
		} `json:"status"`
	}
	patch.Status.Conditions, patch.Status.NodeInfo = conditions(instance), systemInfo(instance)
	body, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode the Node's status: %w", err)
	}
	_, err = n.client.CoreV1().Nodes().Patch(ctx, instance.NodeName, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status")
	return component.IgnoreNotFound(err)
}

// Unregister removes an instance's Node and lease from an API server that
// outlives the fleet.
func (n *Nodes) Unregister(ctx context.Context, nodeName string) error {
	if err := component.IgnoreNotFound(n.client.CoreV1().Nodes().Delete(ctx, nodeName, metav1.DeleteOptions{})); err != nil {
		return err
	}
	return component.IgnoreNotFound(n.client.CoordinationV1().Leases(v1.NamespaceNodeLease).Delete(ctx, nodeName, metav1.DeleteOptions{}))
}
