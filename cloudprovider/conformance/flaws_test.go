package conformance_test

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// mistake is a flaw, with the check that must catch it and what that must say.
type mistake struct {
	name, check, says string
	flaw              flaw
}

func eachResult(change func(cloudprovider.Node, *cloudprovider.InstanceResult)) flaw {
	return func(broken *methods, sound methods) {
		broken.lookup = func(ctx context.Context, all nodes) results {
			found := sound.lookup(ctx, all)
			for i := range found {
				change(all[i], &found[i])
			}
			return found
		}
	}
}

func onLookup(wrap func(ctx context.Context, all nodes, sound methods) results) flaw {
	return func(broken *methods, sound methods) {
		broken.lookup = func(ctx context.Context, all nodes) results { return wrap(ctx, all, sound) }
	}
}

var errorsAreAbsence = eachResult(func(_ cloudprovider.Node, result *cloudprovider.InstanceResult) {
	if result.Err != nil {
		result.Err = cloudprovider.InstanceNotFound
	}
})

var instanceMistakes = []mistake{
	{"loses the address", "Instances/ByProviderID", "InternalIP", eachResult(func(_ cloudprovider.Node, result *cloudprovider.InstanceResult) {
		result.Instance.Addresses = nil
	})},
	{"echoes the provider ID", "Instances/ByName", "provider ID", eachResult(func(node cloudprovider.Node, result *cloudprovider.InstanceResult) {
		result.Instance.ProviderID = node.ProviderID
	})},
	{"flattens its errors", "Instances/Missing", "should give InstanceNotFound", eachResult(func(_ cloudprovider.Node, result *cloudprovider.InstanceResult) {
		if result.Err != nil {
			result.Err = errors.New(result.Err.Error())
		}
	})},
	{"takes errors for absence", "Instances/Foreign", "should give ErrNotOurs", errorsAreAbsence},
	{"takes errors for absence", "Instances/FailureIsNoProof", "would delete the Node", errorsAreAbsence},
	{"takes errors for absence", "Instances/OutageIsNoProof", "would delete the Node", errorsAreAbsence},
	{"takes errors for absence", "Instances/Cancellation", "gave InstanceNotFound", errorsAreAbsence},
	{"fails a batch for one Node", "Instances/BadMembers", "exists, but gave", onLookup(func(ctx context.Context, all nodes, sound methods) results {
		found := sound.lookup(ctx, all)
		if i := slices.IndexFunc(found, func(r cloudprovider.InstanceResult) bool { return r.Err != nil }); i >= 0 {
			return slices.Repeat(found[i:i+1], len(all))
		}
		return found
	})},
	{"stops after one page", "Instances/BadMembers", "got 1000 results", onLookup(func(ctx context.Context, all nodes, sound methods) results {
		return sound.lookup(ctx, all[:min(len(all), 1000)])
	})},
	{"ignores its context", "Instances/Cancellation", "had not returned", onLookup(func(ctx context.Context, all nodes, sound methods) results {
		return sound.lookup(context.WithoutCancel(ctx), all)
	})},
	{"takes stopped for destroyed", "Instances/States", "should give InstanceStopped", eachResult(func(_ cloudprovider.Node, result *cloudprovider.InstanceResult) {
		if result.Instance.State == cloudprovider.InstanceStopped {
			result.Instance.State = cloudprovider.InstanceDestroyed
		}
	})},
	{"answers from a cache", "Instances/States", "should give InstanceStopped", func(broken *methods, sound methods) {
		var cache sync.Map
		eachResult(func(node cloudprovider.Node, result *cloudprovider.InstanceResult) {
			first, _ := cache.LoadOrStore(node.Name, *result)
			*result = first.(cloudprovider.InstanceResult)
		})(broken, sound)
	}},
	{"batches on the callers' contexts", "Instances/Concurrency", "canceled", func(broken *methods, sound methods) {
		batch, cancel := context.WithCancel(context.Background())
		broken.lookup = func(ctx context.Context, all nodes) results {
			if ctx.Err() != nil {
				cancel()
			}
			<-batch.Done()
			return sound.lookup(batch, all)
		}
	}},
	{"omits a zone", "Zones/Topology", "not among", func(broken *methods, sound methods) {
		broken.listZones = func(ctx context.Context) ([]cloudprovider.Zone, error) {
			listed, err := sound.listZones(ctx)
			return listed[1:], err
		}
	}},
}

// misreading plans for another Service than the one given.
func misreading(change func(*v1.Service)) flaw {
	return func(broken *methods, sound methods) {
		broken.plan = func(ctx context.Context, svc *v1.Service, all nodes) (*plan, error) {
			svc = svc.DeepCopy()
			change(svc)
			return sound.plan(ctx, svc, all)
		}
	}
}

func afterPlan(change func(context.Context, *v1.Service, *plan, methods) error) flaw {
	return func(broken *methods, sound methods) {
		broken.plan = func(ctx context.Context, svc *v1.Service, all nodes) (*plan, error) {
			made, err := sound.plan(ctx, svc, all)
			if err != nil {
				return nil, err
			}
			return made, change(ctx, svc, made, sound)
		}
	}
}

func onDelete(wrap func(context.Context, *v1.Service, methods) (*plan, error)) flaw {
	return func(broken *methods, sound methods) {
		broken.planDelete = func(ctx context.Context, svc *v1.Service) (*plan, error) { return wrap(ctx, svc, sound) }
	}
}

// deleteNothing is a write, on a cloud that has no such route.
func deleteNothing(ctx context.Context, sound methods) error {
	return sound.deleteRoute(ctx, cloudprovider.Route{Destination: netip.MustParsePrefix("192.0.2.0/24")})
}

var sharesOneName = misreading(func(svc *v1.Service) { svc.UID = "shared" })

var balancerMistakes = []mistake{
	{"always sees a difference", "LoadBalancers/Ensure", "should have no changes", afterPlan(func(_ context.Context, _ *v1.Service, made *plan, _ methods) error {
		made.Add(cloudprovider.Change{Verb: cloudprovider.Update, Do: func(context.Context) error { return nil }})
		return nil
	})},
	{"writes to the Service", "LoadBalancers/Ensure", "changed the Service", afterPlan(func(_ context.Context, svc *v1.Service, _ *plan, _ methods) error {
		svc.Annotations["seen"] = "true"
		return nil
	})},
	{"hides a finalizer", "LoadBalancers/Ensure", "Traits does not list", afterPlan(func(_ context.Context, _ *v1.Service, made *plan, _ methods) error {
		made.Finalizers = []string{"example.com/secret"}
		return nil
	})},
	{"writes while planning", "LoadBalancers/PlansOnlyRead", "1 writes", afterPlan(func(ctx context.Context, _ *v1.Service, _ *plan, sound methods) error {
		return deleteNothing(ctx, sound)
	})},
	{"writes blindly", "LoadBalancers/NoWriteWhenConverged", "1 writes", afterPlan(func(_ context.Context, _ *v1.Service, made *plan, sound methods) error {
		made.Add(cloudprovider.Change{Blind: true, Do: func(ctx context.Context) error { return deleteNothing(ctx, sound) }})
		return nil
	})},
	{"sends to the wrong port", "LoadBalancers/Traffic", "arrives on port", misreading(func(svc *v1.Service) { svc.Spec.Ports[0].NodePort++ })},
	{"serves one port", "LoadBalancers/Ports", "port 443", misreading(func(svc *v1.Service) { svc.Spec.Ports = svc.Spec.Ports[:1] })},
	{"replaces on an edit", "LoadBalancers/Ports", "the address went", misreading(func(svc *v1.Service) { svc.UID = svc.UID[len(svc.Spec.Ports):] })},
	{"ignores source ranges", "LoadBalancers/SourceRanges", "should be dropped", misreading(func(svc *v1.Service) { svc.Spec.LoadBalancerSourceRanges = nil })},
	{"ignores Nodes", "LoadBalancers/Backends", "the backends are", func(broken *methods, _ methods) {
		broken.planBackends = func(context.Context, *v1.Service, nodes) (*plan, error) { return &plan{}, nil }
	}},
	{"cannot resume", "LoadBalancers/ResumeHalfMade", "exists already", afterPlan(func(_ context.Context, _ *v1.Service, made *plan, _ methods) error {
		if parts := len(made.Changes()); parts == 1 || parts == 2 {
			return errors.New("exists already")
		}
		return nil
	})},
	{"ignores its context", "LoadBalancers/Cancellation", "had not returned", func(broken *methods, sound methods) {
		broken.plan = func(ctx context.Context, svc *v1.Service, all nodes) (*plan, error) {
			return sound.plan(context.WithoutCancel(ctx), svc, all)
		}
	}},
	{"shares one name", "LoadBalancers/Concurrency", "concurrent ensures", sharesOneName},
	{"shares one name", "LoadBalancers/Listing", "should have an owned entry", sharesOneName},
	{"gives a nil plan", "LoadBalancers/Delete", "no plan and no error", onDelete(func(context.Context, *v1.Service, methods) (*plan, error) {
		return nil, nil
	})},
	{"leaves the firewall", "LoadBalancers/Delete", "left in the cloud: firewall", onDelete(func(ctx context.Context, svc *v1.Service, sound methods) (*plan, error) {
		made, err := sound.planDelete(ctx, svc)
		for _, change := range made.Changes() {
			if strings.HasPrefix(change.Resource, "firewall") {
				change.Do = func(context.Context) error { return nil }
			}
		}
		return made, err
	})},
	{"goes by the type", "LoadBalancers/DeleteAfterChangeOfType", "left in the cloud", onDelete(func(ctx context.Context, svc *v1.Service, sound methods) (*plan, error) {
		if svc.Spec.Type != v1.ServiceTypeLoadBalancer {
			return &plan{}, nil
		}
		return sound.planDelete(ctx, svc)
	})},
	{"goes by the status", "LoadBalancers/DeleteHalfMade", "left in the cloud", onDelete(func(ctx context.Context, svc *v1.Service, sound methods) (*plan, error) {
		if len(svc.Status.LoadBalancer.Ingress) == 0 {
			return &plan{}, nil
		}
		return sound.planDelete(ctx, svc)
	})},
	{"takes errors for absence", "LoadBalancers/DeleteReportsFailure", "left in the cloud", onDelete(func(ctx context.Context, svc *v1.Service, sound methods) (*plan, error) {
		if made, err := sound.planDelete(ctx, svc); err == nil {
			return made, nil
		}
		return &plan{}, nil
	})},
	{"deletes all it finds", "LoadBalancers/DeleteSparesNeighbour", "neighbour", onDelete(func(ctx context.Context, _ *v1.Service, sound methods) (*plan, error) {
		listed, err := sound.listBalancers(ctx)
		all := &plan{}
		for _, lb := range listed {
			one, planErr := sound.planDeleteListed(ctx, lb)
			all.Add(cloudprovider.Change{Do: one.Apply})
			err = errors.Join(err, planErr)
		}
		return all, err
	})},
}

func onListRoutes(wrap func(context.Context, nodes, methods) ([]cloudprovider.Route, error)) flaw {
	return func(broken *methods, sound methods) {
		broken.listRoutes = func(ctx context.Context, all nodes) ([]cloudprovider.Route, error) { return wrap(ctx, all, sound) }
	}
}

var routeMistakes = []mistake{
	{"cannot create twice", "Routes/Create", "exists already", func(broken *methods, sound methods) {
		broken.createRoute = func(ctx context.Context, destination netip.Prefix, node cloudprovider.Node) error {
			if listed, _ := sound.listRoutes(ctx, nil); slices.Contains(listed, cloudprovider.Route{Destination: destination}) {
				return errors.New("exists already")
			}
			return sound.createRoute(ctx, destination, node)
		}
	}},
	{"deletes nothing", "Routes/Delete", "the routes are", func(broken *methods, _ methods) {
		broken.deleteRoute = func(context.Context, cloudprovider.Route) error { return nil }
	}},
	{"hides dead routes", "Routes/NodeGone", "the routes are", onListRoutes(func(ctx context.Context, all nodes, sound methods) ([]cloudprovider.Route, error) {
		listed, err := sound.listRoutes(ctx, all)
		return slices.DeleteFunc(listed, func(route cloudprovider.Route) bool { return route.NodeName == "" }), err
	})},
	{"swallows errors", "Routes/FailureIsNoEmptyTable", "no error", onListRoutes(func(ctx context.Context, all nodes, sound methods) ([]cloudprovider.Route, error) {
		listed, _ := sound.listRoutes(ctx, all)
		return listed, nil
	})},
	{"ignores its context", "Routes/Cancellation", "had not returned", onListRoutes(func(ctx context.Context, all nodes, sound methods) ([]cloudprovider.Route, error) {
		return sound.listRoutes(context.WithoutCancel(ctx), all)
	})},
}
