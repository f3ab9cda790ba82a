package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
)

func routeChecks() []Check {
	return []Check{
		{"Routes/Create", routesAreCreated},
		{"Routes/Delete", routesAreDeleted},
		{"Routes/NodeGone", routeOutlivesNode},
		{"Routes/FailureIsNoEmptyTable", listReportsFailure},
		{"Routes/Cancellation", listIsCancelled},
	}
}

// table maps a destination to the name of its Node.
type table map[netip.Prefix]string

func (s *session) routes() cloudprovider.Routes {
	routes, has := s.Provider.Routes()
	s.needCapability(has, "Routes")
	return routes
}

// listRoutes leaves out the routes that no check made.
func (s *session) listRoutes(nodes []cloudprovider.Node) []cloudprovider.Route {
	listed, err := s.routes().List(s.ctx, nodes)
	s.must(err, "list the routes")
	return slices.DeleteFunc(listed, func(route cloudprovider.Route) bool { return !slices.Contains(s.PodCIDRs[:], route.Destination) })
}

func (s *session) expectRoutes(when string, nodes []cloudprovider.Node, want table) {
	s.eventually(when, func() error {
		listed, got := s.listRoutes(nodes), table{}
		for _, route := range listed {
			got[route.Destination] = route.NodeName
		}
		if len(listed) != len(want) || !maps.Equal(got, want) {
			return fmt.Errorf("the routes are %v, and should be %v", listed, want)
		}
		return nil
	})
}

func (s *session) deleteRoute(route cloudprovider.Route, doing string) {
	s.must(s.patiently(func() error { return s.routes().Delete(s.ctx, route) }), doing)
}

// createRoutes gives each of the first two Nodes a route, both at once.
func (s *session) createRoutes(doing string) table {
	routes, nodes := s.routes(), s.nodes()
	errs := loop.Each(2, 2, func(i int) error {
		return s.patiently(func() error { return routes.Create(s.ctx, s.PodCIDRs[i], nodes[i]) })
	})
	s.must(errors.Join(errs...), doing)
	want := table{s.PodCIDRs[0]: nodes[0].Name, s.PodCIDRs[1]: nodes[1].Name}
	s.expectRoutes(doing, nodes, want)
	return want
}

// withRoutes refuses to touch routes that were there before.
func (s *session) withRoutes() table {
	if taken := s.listRoutes(s.nodes()); len(taken) > 0 {
		s.failf("the routes %v exist already; give the harness other PodCIDRs", taken)
	}
	s.undo = append(s.undo, func() {
		for _, route := range s.listRoutes(s.nodes()) {
			s.deleteRoute(route, "clean up")
		}
	})
	return s.createRoutes("create routes")
}

func routesAreCreated(s *session) {
	s.withRoutes()
	s.restart()
	s.createRoutes("create routes that exist")
}

func routesAreDeleted(s *session) {
	want := s.withRoutes()
	route := s.listRoutes(s.nodes())[0]
	delete(want, route.Destination)
	for _, doing := range []string{"delete a route", "delete a route that is gone"} {
		s.deleteRoute(route, doing)
		s.expectRoutes(doing, s.nodes(), want)
	}
}

// routeOutlivesNode needs the route listed, or it would never be deleted.
func routeOutlivesNode(s *session) {
	want := s.withRoutes()
	want[s.PodCIDRs[0]] = ""
	s.expectRoutes("once a Node is gone", s.nodes()[1:], want)
}

func listReportsFailure(s *session) {
	s.needHook(s.Fail != nil, "Fail")
	routes := s.routes()
	s.disturb(s.Fail(0))
	if listed, err := routes.List(s.ctx, s.nodes()); err == nil {
		s.failf("List gave %v and no error, though every call failed", listed)
	}
}

func listIsCancelled(s *session) {
	routes := s.routes()
	_ = s.interrupt("List", func(ctx context.Context) error { // Any error will do.
		_, err := routes.List(ctx, s.nodes())
		return err
	})
}
