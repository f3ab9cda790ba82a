package command

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const patience = 20 * time.Second

// contend stands for the Lease "test". Its work ignores its context, as an adapted provider may.
func contend(t *testing.T, c *cluster.Cluster) (leading <-chan struct{}, ended <-chan error) {
	s := &settings{cluster: c.Config()}
	election := &s.generic.LeaderElection
	election.ResourceLock, election.ResourceNamespace = "leases", metav1.NamespaceSystem
	election.LeaseDuration.Duration, election.RenewDeadline.Duration, election.RetryPeriod.Duration = time.Hour, time.Minute, 10*time.Millisecond
	started, result := make(chan struct{}), make(chan error, 1)
	go func() {
		result <- lead(t.Context(), s, "test", nil, func(context.Context) error {
			close(started)
			<-t.Context().Done()
			return nil
		})
	}()
	return started, result
}

func TestLostLeaseDoesNotWaitForTheWork(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t, cluster.ExternalCCM(), cluster.WithNodes(0))
	leading, ended := contend(t, c)
	g.Eventually(leading, patience).Should(BeClosed())
	g.Expect(c.Client().CoordinationV1().Leases(metav1.NamespaceSystem).Patch(t.Context(), "test", types.MergePatchType,
		[]byte(`{"spec":{"holderIdentity":"another"}}`), metav1.PatchOptions{})).NotTo(BeNil())
	g.Eventually(ended, patience).Should(Receive(MatchError(errLeaseLost)))
}

func TestStandbyRidesOutADenial(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t, cluster.ExternalCCM(), cluster.WithNodes(0))
	leading, _ := contend(t, c)
	g.Eventually(leading, patience).Should(BeClosed())
	reads := func(fault sim.Fault) {
		hits := make(chan struct{}, 2)
		fault.Call, fault.Times, fault.OnHit = "api:get:leases", cap(hits), func() { hits <- struct{}{} }
		c.AddFault(t, fault)
		g.Eventually(hits, patience).Should(HaveLen(cap(hits)))
	}
	_, ended := contend(t, c)
	reads(sim.Fault{})
	reads(sim.Fault{Error: "Forbidden"})
	g.Expect(ended).NotTo(Receive())
}
