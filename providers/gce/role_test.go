package gce_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
)

// tour uses every feature, and stops at the first denial.
func tour(t *testing.T, permissions []string) []simgce.Denial {
	w := newCloud(t, simgce.Permissions(permissions...), simgce.OperationTime(time.Microsecond),
		simgce.AutoNetwork(), simgce.Setting("subnetwork-name"), simgce.Setting("project-id", simgce.ProjectNumber))
	w.addNodes(4, "")
	all := w.nodes
	w.nodes = all[:1]
	steps := []func() error{
		w.start,
		func() error {
			_, err := w.lbs.(cloudprovider.LoadBalancerLister).List(w.ctx)
			return err
		},
		func() error { return w.provider.Instances().Lookup(w.ctx, all)[0].Err },
		func() error { return w.routes().Create(w.ctx, podCIDR(0), all[0]) },
		func() error { return w.routes().Create(w.ctx, podCIDR(0), all[0]) },
		func() error {
			return w.routes().Delete(w.ctx, cloudprovider.Route{Name: "isobar-" + string(all[0].UID)})
		},
	}
	for _, scheme := range schemes {
		svc := service(scheme, sharing)
		steps = append(steps,
			func() error { return w.syncOnly(svc) },
			func() error { return w.syncOnly(edited(svc, local, tcp(443))) },
			func() error { return w.syncOnly(edited(svc, func(*v1.Service) { svc.Spec.HealthCheckNodePort++ })) },
			func() error {
				w.nodes = all[len(w.nodes)%2:][:3-len(w.nodes)]
				return w.syncBackends(svc)
			},
			func() error { return w.remove(svc) })
	}
	for _, step := range steps {
		err := step()
		if len(w.sim.Denials()) > 0 {
			break
		}
		w.Expect(err).NotTo(HaveOccurred())
	}
	return w.sim.Denials()
}

func TestTheRoleIsEnoughAndMinimal(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	g.Expect(tour(t, role())).To(BeEmpty())
	var unneeded []string
	for _, permission := range role() {
		if len(tour(t, roleWithout(permission))) == 0 {
			unneeded = append(unneeded, permission)
		}
	}
	g.Expect(unneeded).To(BeEmpty())
}
