package compute

import (
	"encoding/json"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

const maxGroupMembers = 2000

// instanceGroup is an unmanaged group. The store holds its members.
type instanceGroup struct {
	Meta
	NamedPorts []namedPort `json:"namedPorts,omitempty"`
	Network    string      `json:"network,omitempty"`
	Subnetwork string      `json:"subnetwork,omitempty"`
	Size       int         `json:"size"`
}

type namedPort struct {
	Name string `json:"name"`
	Port int32  `json:"port"`
}

func (g *instanceGroup) quota() Quota { return InstanceGroups }

func (g *instanceGroup) admit(c *call, _ resource) (err error) {
	if g.Subnetwork = ""; g.Network != "" {
		_, err = use[*network](c, "resource.network", &g.Network, "networks", "networks.use")
	}
	return err
}

func (g *instanceGroup) compute(c *Cloud) resource {
	shown := *g
	if shown.Size = len(c.members[g.SelfLink]); shown.Size > 0 {
		shown.Network, shown.Subnetwork = c.Link(c.Network()), c.subnetworkOf(g)
	}
	return &shown
}

// subnetworkOf gives the subnetwork that all members share, if there are any.
func (c *Cloud) subnetworkOf(group *instanceGroup) string {
	for member := range c.members[group.SelfLink] {
		return c.byLink[member].(*Instance).subnetwork()
	}
	return ""
}

// editMembers plans to apply a change to each of the sent instances. One that
// fails the check fails them all.
func editMembers(c *call, check func(*instanceGroup, []*Instance) error, apply func(group, instance string)) (change, error) {
	group, err := writeTarget[*instanceGroup](c)
	if err != nil {
		return change{}, err
	}
	links, err := c.sentInstances()
	if err != nil {
		return change{}, err
	}
	instances := make([]*Instance, len(links))
	for i := range links {
		if instances[i], err = use[*Instance](c, "resource.instances", &links[i], "instances", "instances.use"); err != nil {
			return change{}, err
		}
	}
	commit := func() {
		for _, link := range links {
			apply(group.SelfLink, link)
		}
	}
	return change{members: len(links), commit: commit}, check(group, instances)
}

func addGroupInstances(c *call) (change, error) {
	return editMembers(c, c.checkJoining, c.join)
}

func (c *call) checkJoining(group *instanceGroup, instances []*Instance) error {
	members := c.members[group.SelfLink]
	if len(members)+len(instances) > maxGroupMembers {
		return invalid("resource.instances", len(instances), "An instance group holds at most %d instances.", maxGroupMembers)
	}
	subnet := instances[0].subnetwork()
	if len(members) > 0 {
		subnet = c.subnetworkOf(group)
	}
	for _, instance := range instances {
		switch {
		case instance.Zone != group.Zone:
			return invalid("resource.instances", instance.path, "It must be in the zone %s.", group.path.Location)
		case members.Has(instance.SelfLink):
			return Errorf(MemberAlreadyExists, "The instance '%s' is already a member of '%s'.", instance.path, group.path)
		case instance.subnetwork() != subnet:
			return Errorf(WrongSubnetwork, "The instance '%s' is expected to be in the subnetwork '%s'.", instance.path, subnet)
		case c.holders[group.SelfLink] != nil:
			if err := c.checkBalancedOnce(instance.SelfLink, group.SelfLink, c.isBalanced); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cloud) isBalanced(group string) bool { return c.holders[group] != nil }

// checkBalancedOnce refuses an instance that is in another load-balanced group.
func (c *Cloud) checkBalancedOnce(instance, group string, balanced func(group string) bool) error {
	for other := range c.groups[instance] {
		if other != group && balanced(other) {
			return Errorf(InMultipleGroups, "Validation failed for instance '%s': instance may belong to at most one load-balanced instance group.",
				c.byLink[instance].meta().path)
		}
	}
	return nil
}

func removeGroupInstances(c *call) (change, error) {
	return editMembers(c, func(group *instanceGroup, instances []*Instance) error {
		for _, instance := range instances {
			if !c.members[group.SelfLink].Has(instance.SelfLink) {
				return Errorf(MemberNotFound, "The instance '%s' is not a member of '%s'.", instance.path, group.path)
			}
		}
		return nil
	}, c.leave)
}

func setNamedPorts(c *call) (change, error) {
	old, err := writeTarget[*instanceGroup](c)
	if err != nil {
		return change{}, err
	}
	var body struct {
		NamedPorts []namedPort `json:"namedPorts"`
	}
	err = decode(c.Body, &body)
	group := *old
	group.NamedPorts = body.NamedPorts
	return change{commit: func() { c.put(&group) }}, err
}

type groupMember struct {
	Instance   string      `json:"instance"`
	Status     string      `json:"status"`
	NamedPorts []namedPort `json:"namedPorts,omitempty"`
}

func listGroupInstances(c *call) (any, error) {
	group, err := target[*instanceGroup](c)
	if err != nil {
		return nil, err
	}
	state, err := c.sentInstanceState()
	if err != nil {
		return nil, err
	}
	links := sets.List(c.members[group.SelfLink])
	return paginate(c, "instanceGroupsListInstances", groupMember{}, func(from string) iter.Seq2[string, groupMember] {
		return func(yield func(string, groupMember) bool) {
			start, _ := slices.BinarySearch(links, from)
			for _, link := range links[start:] {
				member := groupMember{link, c.byLink[link].(*Instance).Status, group.NamedPorts}
				if (state == "ALL" || member.Status == statusRunning) && !yield(link, member) {
					return
				}
			}
		}
	})
}

// sentInstanceState is the one reader of a body that lets unknown fields pass:
// Google's Go client posts its whole request message in place of the body.
func (c *call) sentInstanceState() (string, error) {
	var body struct {
		InstanceState string `json:"instanceState"`
	}
	if len(c.Body) > 0 {
		if err := json.Unmarshal(c.Body, &body); err != nil {
			return "", malformed(err)
		}
	}
	err := choose("resource.instanceState", &body.InstanceState, "ALL", statusRunning)
	return body.InstanceState, err
}
