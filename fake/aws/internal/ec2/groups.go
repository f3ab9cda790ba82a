package ec2

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

// groupText is what a group's name and any description may hold.
var groupText = regexp.MustCompile(`^[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]{0,255}$`)

// Group is a security group. It lets all traffic out.
type Group struct {
	account.Meta
	Usage
	ID   string
	Name string

	description string
	rules       []Rule
}

// Rules gives the inbound rules.
func (g *Group) Rules() []Rule { return g.rules }

// GroupIDs gives the IDs of groups.
func GroupIDs(groups []*Group) []string {
	return account.Map(groups, func(g *Group) string { return g.ID })
}

// Group gives the security group of an ID.
func (s *Service) Group(id string) (*Group, bool) { return s.groups.Get(id) }

func (s *Service) groupNamed(name string) (*Group, bool) {
	group, found := s.groupByName[strings.ToLower(name)]
	return group, found
}

// Groups gives all security groups.
func (s *Service) Groups() []*Group { return s.groups.All() }

// DefaultGroup gives the VPC's default security group.
func (s *Service) DefaultGroup() *Group { return s.defaultGroup }

func (s *Service) addGroup(name, description string, meta account.Meta) *Group {
	group := &Group{Meta: meta, ID: s.account.NewID("sg"), Name: name, description: description}
	s.groups.Add(group.ID, group)
	s.groupByName[strings.ToLower(name)] = group
	return group
}

func (s *Service) groupKind() kind[*Group] {
	return kind[*Group]{
		service: s, name: "security-group", prefix: "sg", table: &s.groups, minPage: 5, maxPage: 1000, twoBuckets: true,
		notFound: "InvalidGroup.NotFound", malformed: "InvalidGroupId.Malformed",
	}
}

type groupRefXML struct {
	ID   string `xml:"groupId"`
	Name string `xml:"groupName"`
}

func groupRefs(groups []*Group) []groupRefXML {
	return account.Map(groups, func(g *Group) groupRefXML { return groupRefXML{g.ID, g.Name} })
}

type groupXML struct {
	groupRefXML
	Owner       string       `xml:"ownerId"`
	Description string       `xml:"groupDescription"`
	VPC         string       `xml:"vpcId"`
	Ingress     []permission `xml:"ipPermissions>item"`
	Egress      []permission `xml:"ipPermissionsEgress>item"`
	Tags        []tag        `xml:"tagSet>item"`
}

type describeGroupsInput struct {
	IDs []string `xml:"GroupId"`
	listing
}

type describeGroupsOutput struct {
	Groups    []groupXML `xml:"securityGroupInfo>item"`
	NextToken string     `xml:"nextToken,omitempty"`
}

func (s *Service) describeGroups(in *describeGroupsInput) (describeGroupsOutput, error) {
	k := s.groupKind()
	k.unique = map[string]func(string) (*Group, bool){"group-id": s.Group, "group-name": s.groupNamed}
	groups, next, err := k.list(in.IDs, in.listing, fields[*Group]{
		"group-id":               func(g *Group) []string { return is(g.ID) },
		"group-name":             func(g *Group) []string { return is(g.Name) },
		"description":            func(g *Group) []string { return is(g.description) },
		"vpc-id":                 func(*Group) []string { return is(s.vpc.id) },
		"ip-permission.group-id": (*Group).sources,
	})
	egress := permissions([]Rule{{Match: Match{Protocol: allProtocols, CIDR: anywhere()}}})
	return describeGroupsOutput{account.Map(groups, func(g *Group) groupXML {
		return groupXML{groupRefXML{g.ID, g.Name}, account.ID, g.description, s.vpc.id, permissions(g.rules), egress, tagList(g.Tags)}
	}), next}, err
}

// sources gives the groups that the rules name.
func (g *Group) sources() []string {
	var ids []string
	for _, rule := range g.rules {
		if rule.Group != "" {
			ids = append(ids, rule.Group)
		}
	}
	return ids
}

type createGroupInput struct {
	Name        string `xml:"GroupName" query:"required"`
	Description string `xml:"GroupDescription" query:"required"`
	VPC         string `xml:"VpcId"`
	creation
}

func (in *createGroupInput) Scope(s *Service) query.Scope { return in.scope(s, "security-group") }

type createGroupOutput struct {
	ID   string `xml:"groupId"`
	Tags []tag  `xml:"tagSet>item"`
}

func (s *Service) createGroup(in *createGroupInput) (*createGroupOutput, error) {
	if in.VPC == "" {
		return nil, query.Errorf("VPCIdNotSpecified", "No default VPC for this user")
	}
	_, taken := s.groupNamed(in.Name)
	tags, err := in.tagsFor("security-group")
	switch err = cmp.Or(s.checkVPC(in.VPC), err); {
	case err != nil:
		return nil, err
	case !groupText.MatchString(in.Name) || strings.HasPrefix(in.Name, "sg-"):
		return nil, invalid("Invalid security group name. It must match %s and not begin with sg-", groupText)
	case !groupText.MatchString(in.Description):
		return nil, invalid("Invalid security group description. It must match %s", groupText)
	case taken:
		return nil, query.Errorf("InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", in.Name, in.VPC)
	case len(s.groups.All()) >= s.account.Quotas.SecurityGroups:
		return nil, query.Errorf("SecurityGroupLimitExceeded", "The maximum number of security groups has been reached.")
	}
	group := s.addGroup(in.Name, in.Description, s.account.NewMeta(tags))
	return &createGroupOutput{group.ID, tagList(tags)}, nil
}

type groupInput struct {
	ID string `xml:"GroupId" query:"required"`
}

func (in *groupInput) Scope(s *Service) query.Scope { return s.groupKind().scope(in.ID) }

func (s *Service) deleteGroup(in *groupInput) (done, error) {
	group, err := s.groupKind().get(in.ID)
	if err != nil {
		return done{}, err
	}
	if group == s.defaultGroup {
		return done{}, query.Errorf("CannotDelete", "The default security group cannot be deleted")
	}
	names := func(other *Group) bool { return other != group && slices.Contains(other.sources(), group.ID) }
	if group.InUse(s.account.Now()) || slices.ContainsFunc(s.groups.All(), names) {
		return done{}, query.Errorf("DependencyViolation", "resource %s has a dependent object", group.ID)
	}
	s.groups.Delete(group.ID)
	delete(s.groupByName, strings.ToLower(group.Name))
	return succeeded()
}
