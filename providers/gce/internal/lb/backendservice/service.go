package backendservice

import (
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
)

// serviceName names the backend service behind a listener's rule.
func serviceName(job *parts.Job, want *spec.Spec, listener spec.Listener) string {
	if want.ShareBackend {
		return job.Names.SharedBackend(listener.Protocol, want.Affinity)
	}
	return listener.Name
}

// sharedNames names every backend service that the cluster's Services can share.
// Past the length of a name, a long cluster ID leaves none.
func sharedNames(names spec.Names) []string {
	var shared []string
	for _, protocol := range []string{"TCP", "UDP"} {
		shared = append(shared, names.SharedBackend(protocol, spec.NoAffinity), names.SharedBackend(protocol, spec.ClientIP))
	}
	return slices.DeleteFunc(shared, func(name string) bool { return !api.ValidName(name) })
}

// wanted describes the backend service behind a listener's rule.
func (t *target) wanted(listener spec.Listener) parts.Wanted[*pb.BackendService] {
	ours := &pb.BackendService{
		Name: new(serviceName(t.job, t.want, listener)), LoadBalancingScheme: new(string(spec.Internal)),
		Protocol: &listener.Protocol, SessionAffinity: new(string(t.want.Affinity)),
		HealthChecks: []string{t.checks.Link(t.job, t.want)},
	}
	if !t.want.ShareBackend {
		ours.Description = new(spec.Description(t.want.Service))
	}
	return t.describe(t.job, ours.GetName(), func(have *pb.BackendService) *pb.BackendService {
		next := withGroups(have, t.placement)
		next.HealthChecks, next.Description = nil, nil
		proto.Merge(next, ours)
		return next
	})
}

// regrouped describes a backend service that changes in nothing but its groups.
func (k *Kind) regrouped(job *parts.Job, have *pb.BackendService, p placement) parts.Wanted[*pb.BackendService] {
	return k.describe(job, have.GetName(), func(fresh *pb.BackendService) *pb.BackendService { return withGroups(fresh, p) })
}

func (k *Kind) describe(job *parts.Job, name string, build func(*pb.BackendService) *pb.BackendService) parts.Wanted[*pb.BackendService] {
	return parts.Wanted[*pb.BackendService]{
		In: k.services, Name: name, Shared: !slices.Contains(job.Names.Rules(), name), Make: build,
		Diff: func(have *pb.BackendService) parts.Diff { return diffServices(have, build(have)) },
	}
}

// withGroups copies a backend service, with its fingerprint and whatever was set
// by hand, and gives it the placement's groups.
func withGroups(have *pb.BackendService, p placement) *pb.BackendService {
	next := &pb.BackendService{}
	proto.Merge(next, have)
	kept := map[string]*pb.Backend{}
	for _, backend := range next.GetBackends() {
		kept[api.Partial(backend.GetGroup())] = backend
	}
	next.Backends = nil
	for _, link := range p.links(groupsOf(have)) {
		if kept[link] == nil {
			kept[link] = &pb.Backend{Group: &link}
		}
		next.Backends = append(next.Backends, kept[link])
	}
	return next
}

func diffServices(have, want *pb.BackendService) parts.Diff {
	var diff parts.Diff
	diff.Field("protocol", have.GetProtocol(), want.GetProtocol())
	diff.Field("session affinity", have.GetSessionAffinity(), want.GetSessionAffinity())
	diff.Field("scheme", have.GetLoadBalancingScheme(), want.GetLoadBalancingScheme())
	diff.Field("description", have.GetDescription(), want.GetDescription())
	diff.Set("health check", api.Partials(have.GetHealthChecks()), api.Partials(want.GetHealthChecks()))
	diff.Set("groups", shortGroups(have), shortGroups(want))
	return diff
}

// groupsOf gives the partial URLs of a backend service's groups, sorted.
func groupsOf(service *pb.BackendService) []string {
	var links []string
	for _, backend := range service.GetBackends() {
		links = append(links, api.Partial(backend.GetGroup()))
	}
	slices.Sort(links)
	return links
}

func shortGroups(service *pb.BackendService) []string {
	groups := groupsOf(service)
	for i, link := range groups {
		groups[i] = api.ZoneIn(link) + "/" + api.NameIn(link)
	}
	return groups
}
