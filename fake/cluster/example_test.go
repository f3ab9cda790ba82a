package cluster_test

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const webManifest = `
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{port: 80}]
  loadBalancerSourceRanges: [203.0.113.0/24]
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  containers: [{name: web, image: nginx}]
`

func Example() {
	t := &exampleT{} // A test passes its own.
	defer t.end()

	c := cluster.Start(t)
	c.ApplyYAML(t, webManifest)
	c.Settle(t)

	for _, client := range []string{"203.0.113.7", "198.51.100.7"} {
		trace := c.TraceFrom(t, netip.MustParseAddr(client), "default/web:80")
		fmt.Println(client, "gets through:", trace.Err() == nil)
	}
	// Output:
	// 203.0.113.7 gets through: true
	// 198.51.100.7 gets through: false
}

func ExampleCluster_AddFault() {
	t := &exampleT{}
	defer t.end()

	c := cluster.Start(t)
	c.AddFault(t, sim.Fault{Call: "CreateLoadBalancer", Error: "QuotaExceeded"})
	c.ApplyYAML(t, webManifest)
	c.Settle(t)
	fmt.Println("over quota:", len(c.Cloud().LoadBalancers()))

	c.ClearFaults()
	c.Advance(10 * time.Minute) // Past the controller's back-off.
	c.Settle(t)
	fmt.Println("after a retry:", len(c.Cloud().LoadBalancers()))
	// Output:
	// over quota: 0
	// after a retry: 1
}

func ExampleCluster_TerminateInstance() {
	t := &exampleT{}
	defer t.end()

	c := cluster.Start(t, cluster.WithNodes(2))
	c.Settle(t)
	c.TerminateInstance(t, "node-1")
	c.Settle(t)

	nodes, err := c.Client().CoreV1().Nodes().List(context.Background(), metav1.ListOptions{})
	if err != nil {
		t.Fatalf("%v", err)
	}
	for _, node := range nodes.Items {
		fmt.Println(node.Name, node.Spec.ProviderID)
	}
	c.AssertNoLeaks(t)
	// Output: node-2 fake://fake-1b/vm-00002
}

// exampleT stands in for *testing.T, which an example does not have.
type exampleT struct{ cleanups []func() }

func (t *exampleT) Helper()                           {}
func (t *exampleT) Failed() bool                      { return false }
func (t *exampleT) Cleanup(cleanup func())            { t.cleanups = append(t.cleanups, cleanup) }
func (t *exampleT) Logf(string, ...any)               {}
func (t *exampleT) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (t *exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func (t *exampleT) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}
