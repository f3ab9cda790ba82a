package manager_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// heldWatches delivers nothing on any watch while the gate is locked.
type heldWatches struct {
	http.RoundTripper
	gate *sync.RWMutex
}

func (w heldWatches) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.RoundTripper.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") {
		response.Body = heldBody{response.Body, w.gate}
	}
	return response, err
}

type heldBody struct {
	io.ReadCloser
	gate *sync.RWMutex
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.gate.RLock()
	defer b.gate.RUnlock()
	return n, err
}

// standby gives a second manager with full caches, and the gate of its watches.
func (h *harness) standby(ctx context.Context, clock *sim.Clock) (*manager.Manager, *sync.RWMutex) {
	gate, config, access := &sync.RWMutex{}, h.Config(), h.Cloud().Access()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return heldWatches{next, gate} })
	opts := manager.DefaultOptions()
	opts.ClusterName, opts.CloudConfig, opts.Clock = "isobar", access.Config, clock
	m, err := manager.New(ctx, access.Factory, manager.Clients{Base: config}, opts)
	h.Expect(err).NotTo(HaveOccurred())
	h.t.Cleanup(m.Close)
	h.Expect(m.AwaitCaches(ctx)).To(Succeed())
	return m, gate
}

func TestStandbyCatchesUpBeforeItWrites(t *testing.T) {
	for name, missed := range map[string]func(*harness){
		"a new Node": func(h *harness) { h.AddInstances(h.t, 1, sim.InstanceSpec{}) },
		"an edit":    func(h *harness) { h.patchService("web", `{"spec":{"ports":[{"port":81}]}}`) },
		"a deleted Node": func(h *harness) {
			h.TerminateInstance(h.t, "node-1")
			h.Eventually(h.node).WithArguments("node-1").Should(BeNil())
		},
	} {
		t.Run(name, func(t *testing.T) {
			h, clock := start(t), &sim.Clock{}
			h.expose("web")
			m, gate := h.standby(t.Context(), clock)
			gate.Lock()
			resume := sync.OnceFunc(gate.Unlock)
			defer resume()
			missed(h)
			h.Settle(t)
			h.StopManager(t)
			h.ResetCalls()
			clock.Advance(time.Minute)

			ended := make(chan error)
			go func() { ended <- m.Run(t.Context()) }()
			t.Cleanup(func() { h.Expect(<-ended).To(Succeed()) })
			h.Consistently(h.Calls, 300*time.Millisecond).Should(HaveField("ByCall", BeEmpty()))
			resume()
			h.Eventually(h.Calls).Should(HaveField("ByCall", HaveKey("DescribeLoadBalancer")))
			h.Eventually(m.Idle).Should(BeTrue())
			h.Expect(h.Calls().Writes).To(BeZero())
		})
	}
}
