package lb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

const (
	defaultTier = "PREMIUM"
	// sharedPurpose lets several internal rules use one address.
	sharedPurpose = "SHARED_LOADBALANCER_VIP"
)

// front is a load balancer's IP and rules.
//
// A rule's IP is ephemeral, and goes with the rule. So before a rule is replaced,
// the IP is reserved as an address named after the load balancer. That
// hold ends only once the rules are right: after any failure, the next plan
// finds the IP by its name. Two rules can share only a reserved IP, so a Service
// with both protocols keeps its hold.
type front struct {
	*job
	want  *spec.Spec
	rules []*pb.ForwardingRule
	ip    *parts.IP
	// tier is that of the IP, and is empty for an internal one.
	tier string

	// outdated are the rules to delete, with the reason. Missing are those to make.
	outdated map[string]string
	missing  []*pb.ForwardingRule

	// hold is the address to reserve, if any, in place of any that is held.
	hold *pb.Address
	// wish is an IP that the hold or the rule takes if it is still free.
	wish string
	// keep is true if the hold outlasts the plan.
	keep bool
}

// chooseFront decides on the IP: the one asked for, else the one in use, else
// the one that was held or last shown, else a new one.
func (j *job) chooseFront(ctx context.Context, want *spec.Spec, target parts.Target, lastIP string) (*front, error) {
	f := &front{job: j, want: want, rules: target.Rules(), ip: &parts.IP{}}
	var heldIP string
	if j.held != nil && f.suitsAddress(j.held) {
		if heldIP = j.held.GetAddress(); heldIP == "" {
			return nil, cloudprovider.Pending(api.BusyDelay, errors.New("the IP is still being reserved"))
		}
	}
	serving := f.serving()
	f.ip.Value = cmp.Or(want.IP, serving.GetIPAddress(), heldIP)
	f.compareRules(target.Displaces())
	if f.ip.Value == "" && len(j.HaveRules) == 0 {
		if err := f.recall(ctx, lastIP); err != nil {
			return nil, err
		}
	}
	// On a legacy network no internal IP can be reserved.
	if legacy := want.Scheme == spec.Internal && f.subnet() == ""; legacy || len(f.missing) == 0 && !want.Mixed() {
		return f, nil
	}
	return f, f.chooseHold(ctx, serving)
}

func (f *front) subnet() string { return f.rules[0].GetSubnetwork() }

// suits reports whether an IP of this kind can serve the wanted rules.
func (f *front) suits(scheme spec.Scheme, tier, subnet string) bool {
	return scheme == f.want.Scheme && (f.want.Tier == "" || tier == f.want.Tier) && (f.subnet() == "" || api.Partial(subnet) == f.subnet())
}

func (f *front) suitsAddress(address *pb.Address) bool {
	return f.suits(cmp.Or(spec.Scheme(address.GetAddressType()), spec.External), address.GetNetworkTier(), address.GetSubnetwork())
}

// serving gives a rule whose IP can stay, or nil.
func (f *front) serving() *pb.ForwardingRule {
	for _, name := range f.Names.Rules() {
		if rule := f.HaveRules[name]; rule != nil && f.suits(schemeOf(rule), rule.GetNetworkTier(), rule.GetSubnetwork()) {
			return rule
		}
	}
	return nil
}

// recall goes back to the IP in the Service's status when no rule or hold is
// left to tell it: a user's address is never held, and rules get deleted by hand.
func (f *front) recall(ctx context.Context, lastIP string) error {
	if ip, err := netip.ParseAddr(lastIP); err != nil || !ip.Is4() {
		return nil //nolint:nilerr // There is nothing to go back to.
	}
	owner, err := f.ownerOf(ctx, lastIP)
	switch {
	case owner != nil && f.suitsAddress(owner) && !isHold(owner):
		var free bool
		if free, err = f.hasRoom(ctx, owner); free {
			f.ip.Value = lastIP
		}
	case owner == nil && f.want.Scheme == spec.Internal:
		f.wish = lastIP
	}
	return err
}

// isHold reports whether an address is some load balancer's hold.
func isHold(address *pb.Address) bool { return naming.ForService(address.GetName()) }

// ownerOf gives the address that reserves an IP, or nil.
func (f *front) ownerOf(ctx context.Context, ip string) (*pb.Address, error) {
	if ip == "" {
		return nil, nil
	} else if f.held.GetAddress() == ip {
		return f.held, nil
	}
	listed, err := f.addresses.List(ctx, "address eq "+ip)
	// Another network can have the same internal IP.
	at := slices.IndexFunc(listed, func(address *pb.Address) bool {
		return address.GetAddress() == ip && (f.want.Scheme == spec.External || f.suitsAddress(address))
	})
	if at < 0 {
		return nil, err
	}
	return listed[at], nil
}

// chooseHold decides what must be reserved before rules are deleted or made.
func (f *front) chooseHold(ctx context.Context, serving *pb.ForwardingRule) error {
	ip := f.ip.Value
	owner, err := f.ownerOf(ctx, ip)
	if err != nil {
		return err
	}
	if f.want.Scheme == spec.External {
		f.tier = cmp.Or(f.want.Tier, owner.GetNetworkTier(), serving.GetNetworkTier(), defaultTier)
	}
	switch {
	case owner != nil && owner != f.held:
		return f.useTheirs(ctx, owner, serving)
	case owner != nil && f.suitsAddress(owner) && f.canShare(owner):
	case ip == "" && f.ruleCanPick():
	case ip == "" || ip == serving.GetIPAddress() || f.want.Scheme == spec.Internal:
		f.hold = f.address(ip, f.tier)
	default:
		return cloudprovider.WithRemedy(
			fmt.Errorf("spec.loadBalancerIP %s is not a reserved %s address in %s", ip, f.tier, f.Cluster.Region),
			"reserve it with gcloud compute addresses create --region "+f.Cluster.Region+", or remove the field")
	}
	f.keep = f.want.Mixed()
	return nil
}

// ruleCanPick reports whether a new IP can be left to the rule. A first rule has
// no IP to lose, and a burst of holds would exhaust a small quota of addresses.
// But a second rule, and the firewall of a pool's own check, need it beforehand.
func (f *front) ruleCanPick() bool {
	return (len(f.HaveRules) == 0 || f.changesScheme()) && !f.want.Mixed() && (f.want.Scheme == spec.Internal || !f.want.Local)
}

func (f *front) canShare(address *pb.Address) bool {
	return !f.want.Mixed() || f.want.Scheme == spec.External || address.GetPurpose() == sharedPurpose
}

// useTheirs checks a user's address. The IP that it replaces is held until the
// new rule exists, so that a failed edit can be taken back.
func (f *front) useTheirs(ctx context.Context, owner *pb.Address, serving *pb.ForwardingRule) error {
	switch {
	case !f.suitsAddress(owner):
		return cloudprovider.WithRemedy(
			fmt.Errorf("address %s (%s) is %s and %s, but the Service needs one that is %s and %s", owner.GetName(), owner.GetAddress(),
				cmp.Or(owner.GetAddressType(), string(spec.External)), owner.GetNetworkTier(), f.want.Scheme, f.tier),
			"change spec.loadBalancerIP or the annotation cloud.google.com/network-tier")
	case !f.canShare(owner):
		return cloudprovider.WithRemedy(fmt.Errorf("address %s (%s) cannot serve both TCP and UDP", owner.GetName(), owner.GetAddress()),
			"reserve it with --purpose "+sharedPurpose)
	case serving == nil || serving.GetIPAddress() == owner.GetAddress():
		return nil
	}
	reserved, err := f.ownerOf(ctx, serving.GetIPAddress())
	if reserved == nil {
		f.hold = f.address(serving.GetIPAddress(), serving.GetNetworkTier())
	}
	return err
}

func (f *front) address(ip, tier string) *pb.Address {
	address := &pb.Address{Name: &f.Names.LB, Description: new(spec.Description(f.want.Service)), Address: optional.Of(ip)}
	if f.want.Scheme == spec.Internal {
		address.AddressType, address.Subnetwork, address.Purpose = new(string(spec.Internal)), new(f.subnet()), new(sharedPurpose)
	} else {
		address.NetworkTier = optional.Of(tier)
	}
	return address
}

func (f *front) planHold(after []*parts.Change) {
	if f.hold == nil {
		return
	}
	replaced := parts.Delete(f.Job, f.addresses, f.held, after...)
	f.ip.Secured = f.Add(parts.Change{
		Verb: cloudprovider.Create, Resource: f.addresses.Describe(f.Names.LB),
		Detail: "hold " + cmp.Or(f.hold.GetAddress(), f.wish, "a new IP"), Do: f.reserve,
	}, replaced)
}

func (f *front) reserve(ctx context.Context) error {
	err := f.takeIP(f.hold.GetAddress(), func(ip string) error {
		f.hold.Address = optional.Of(ip)
		if err := f.insert(ctx, f.hold); err != nil {
			return err
		}
		return f.giveBackIfTaken(ctx)
	})
	if err == nil && f.ip.Value == "" {
		f.ip.Value = f.held.GetAddress()
	}
	return err
}

// insert reserves once per set of rules, so that a former leader's request
// cannot land after the release and leave an address behind.
func (f *front) insert(ctx context.Context, address *pb.Address) (err error) {
	occasion := fmt.Sprintln(address.GetAddress(), address.GetNetworkTier(), address.GetSubnetwork(), f.serving().GetId())
	if err = f.addresses.InsertOnce(ctx, address, occasion); err != nil {
		return err
	}
	if f.held, err = readBack(ctx, f.addresses, f.Names.LB); !errors.Is(err, cloudprovider.ErrPending) {
		return err
	}
	// The occasion has come before, and its hold was released since.
	if err = f.addresses.Insert(ctx, address); err == nil {
		f.held, err = readBack(ctx, f.addresses, f.Names.LB)
	}
	return err
}

func (f *front) planRelease(after []*parts.Change) {
	if f.keep || f.hold == nil && (f.held == nil || f.isAdopted(f.held)) {
		return
	}
	f.Add(parts.Change{
		Verb: cloudprovider.Delete, Resource: f.addresses.Describe(f.Names.LB), Detail: "end the hold; the rule keeps its IP",
		Do: func(ctx context.Context) error { return f.addresses.Delete(ctx, f.held) },
	}, append([]*parts.Change{f.ip.Secured}, after...)...)
}
