package lb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

var errIPInUse = errors.New("the IP is in use")

// otherUsers gives the partial URLs of what uses an address, less our own rules.
func (f *front) otherUsers(address *pb.Address) []string {
	return slices.DeleteFunc(api.Partials(address.GetUsers()), func(link string) bool {
		return link == f.Rules.Link(f.Names.LB) || link == f.Rules.Link(f.Names.UDP())
	})
}

// isAdopted reports whether a hold has become more than that: something else
// uses it, or the Service asks for it as it would for an address of the user's.
func (f *front) isAdopted(held *pb.Address) bool {
	return len(f.otherUsers(held)) > 0 || f.want.Scheme == spec.External && f.want.IP != "" && f.want.IP == held.GetAddress()
}

// hasRoom reports whether the wanted rules can join whatever uses an address.
func (f *front) hasRoom(ctx context.Context, address *pb.Address) (bool, error) {
	var names []string
	for _, link := range f.otherUsers(address) {
		name := api.NameIn(link)
		if link != f.Rules.Link(name) || f.want.Scheme == spec.Internal && address.GetPurpose() != sharedPurpose {
			return false, nil
		}
		names = append(names, name)
	}
	theirs, err := f.Rules.Find(ctx, names)
	for _, other := range theirs {
		if slices.ContainsFunc(f.rules, func(rule *pb.ForwardingRule) bool { return clash(rule, other) }) {
			return false, nil
		}
	}
	return err == nil, err
}

// clash reports whether one packet could match both rules.
func clash(a, b *pb.ForwardingRule) bool {
	return a.GetIPProtocol() == b.GetIPProtocol() &&
		(a.GetAllPorts() || b.GetAllPorts() || spec.Overlap(strings.Split(portsOf(a), ","), strings.Split(portsOf(b), ",")))
}

// giveBackIfTaken ends a new hold that has caught another resource's IP. GCE
// lets any internal IP in use be reserved, and refuses only the rule, by when
// the old rule would be gone.
func (f *front) giveBackIfTaken(ctx context.Context) error {
	ip, users := f.held.GetAddress(), f.otherUsers(f.held)
	if len(users) == 0 || ip == f.serving().GetIPAddress() {
		return nil
	}
	if err := f.addresses.Delete(ctx, f.held); err != nil {
		return err
	}
	return cloudprovider.Refused(fmt.Errorf("%s: %w by %s", ip, errIPInUse, naming.Few(users)))
}

// takeIP creates a hold or a rule with the IP. If that is empty it tries the
// wished one, and then leaves the choice to GCE.
func (f *front) takeIP(ip string, create func(ip string) error) error {
	if ip == "" && f.wish != "" {
		if err := create(f.wish); !refusesIP(err) {
			return err
		}
	}
	switch err := create(ip); {
	case cloudprovider.Remedy(err) != "":
		return err
	case f.want.Subnet != "" && api.IsNotFound(err) && strings.Contains(err.Error(), "/subnetworks/"):
		return cloudprovider.WithRemedy(err, "name a subnet of the cluster's region and network in the annotation "+annotation.SubnetKey)
	case ip != "" && ip == f.want.IP && refusesIP(err):
		return cloudprovider.WithRemedy(err, "set spec.loadBalancerIP to an IP that is free and, if internal, in the subnet; or remove the field")
	default:
		return err
	}
}

// refusesIP reports whether a create can have failed for its IP. A name that is
// taken is pending, and so does not count.
func refusesIP(err error) bool {
	return api.IsInvalid(err) || errors.Is(err, errIPInUse) || api.IsTaken(err) && !errors.Is(err, cloudprovider.ErrPending)
}
