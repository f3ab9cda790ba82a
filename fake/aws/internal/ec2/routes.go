package ec2

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

type routeTable struct {
	account.Meta
	id string
	// routes leaves out the VPC's local ones.
	routes []*route
}

// route has one target.
type route struct {
	destination         netip.Prefix
	gateway, natGateway string
	eni                 *networkInterface
}

func (t *routeTable) add(r *route) { t.routes = append(t.routes, r) }

func (t *routeTable) find(destination netip.Prefix) int {
	return slices.IndexFunc(t.routes, func(r *route) bool { return r.destination == destination })
}

func (s *Service) addRouteTable(meta account.Meta) *routeTable {
	table := &routeTable{Meta: meta, id: s.account.NewID("rtb")}
	s.routeTables.Add(table.id, table)
	return table
}

// InstanceRoute is a route to an instance, which may be terminated.
type InstanceRoute struct {
	Table       string
	Destination netip.Prefix
	Instance    *Instance
}

// InstanceRoutes gives the routes to instances, of all tables.
func (s *Service) InstanceRoutes() []InstanceRoute {
	var routes []InstanceRoute
	for _, table := range s.routeTables.All() {
		for _, r := range table.routes {
			if r.eni != nil && r.eni.instance != nil {
				routes = append(routes, InstanceRoute{table.id, r.destination, r.eni.instance})
			}
		}
	}
	return routes
}

func (s *Service) routeTableKind() kind[*routeTable] {
	return kind[*routeTable]{
		service: s, name: "route-table", prefix: "rtb", table: &s.routeTables, minPage: 5, maxPage: 100,
		notFound: "InvalidRouteTableID.NotFound", malformed: "InvalidRouteTableId.Malformed",
	}
}

type routeTableXML struct {
	ID           string           `xml:"routeTableId"`
	VPC          string           `xml:"vpcId"`
	Routes       []routeXML       `xml:"routeSet>item"`
	Associations []associationXML `xml:"associationSet>item"`
	Tags         []tag            `xml:"tagSet>item"`
}

type routeXML struct {
	Destination netip.Prefix `xml:"destinationCidrBlock"`
	Gateway     string       `xml:"gatewayId,omitempty"`
	NATGateway  string       `xml:"natGatewayId,omitempty"`
	Instance    string       `xml:"instanceId,omitempty"`
	Interface   string       `xml:"networkInterfaceId,omitempty"`
	State       string       `xml:"state"`
	Origin      string       `xml:"origin"`
}

type associationXML struct {
	Table  string `xml:"routeTableId"`
	Subnet string `xml:"subnetId,omitempty"`
	Main   bool   `xml:"main"`
}

func (s *Service) routeTableXML(t *routeTable) routeTableXML {
	local := account.Map(s.vpc.blocks, func(block netip.Prefix) routeXML {
		return routeXML{Destination: block, Gateway: "local", State: "active", Origin: "CreateRouteTable"}
	})
	out := routeTableXML{ID: t.id, VPC: s.vpc.id, Routes: append(local, account.Map(t.routes, s.routeXML)...), Tags: tagList(t.Tags)}
	if t == s.vpc.main {
		out.Associations = []associationXML{{Table: t.id, Main: true}}
	}
	for _, subnet := range s.associated(t) {
		out.Associations = append(out.Associations, associationXML{Table: t.id, Subnet: subnet})
	}
	return out
}

func (s *Service) associated(t *routeTable) []string {
	var ids []string
	for _, subnet := range s.subnets.All() {
		if subnet.table == t {
			ids = append(ids, subnet.ID)
		}
	}
	return ids
}

func (s *Service) routeXML(r *route) routeXML {
	out := routeXML{Destination: r.destination, Gateway: r.gateway, NATGateway: r.natGateway, State: "active", Origin: "CreateRoute"}
	if r.eni != nil {
		out.Interface = r.eni.id
		if _, exists := s.interfaces.Get(r.eni.id); !exists {
			out.State = "blackhole"
		} else if r.eni.instance != nil {
			out.Instance = r.eni.instance.ID
		}
	}
	return out
}

type describeRouteTablesInput struct {
	IDs []string `xml:"RouteTableId"`
	listing
}

type describeRouteTablesOutput struct {
	Tables    []routeTableXML `xml:"routeTableSet>item"`
	NextToken string          `xml:"nextToken,omitempty"`
}

func (s *Service) describeRouteTables(in *describeRouteTablesInput) (describeRouteTablesOutput, error) {
	tables, next, err := s.routeTableKind().list(in.IDs, in.listing, fields[*routeTable]{
		"route-table-id":        func(t *routeTable) []string { return is(t.id) },
		"vpc-id":                func(*routeTable) []string { return is(s.vpc.id) },
		"association.main":      func(t *routeTable) []string { return is(strconv.FormatBool(t == s.vpc.main)) },
		"association.subnet-id": s.associated,
	})
	return describeRouteTablesOutput{account.Map(tables, s.routeTableXML), next}, err
}

type createRouteTableInput struct {
	VPC         string `xml:"VpcId" query:"required"`
	ClientToken string
	creation
}

func (in *createRouteTableInput) Scope(s *Service) query.Scope { return in.scope(s, "route-table") }

type createRouteTableOutput struct {
	Table routeTableXML `xml:"routeTable"`
}

func (s *Service) createRouteTable(in *createRouteTableInput) (*createRouteTableOutput, error) {
	tags, err := in.tagsFor("route-table")
	if err = cmp.Or(s.checkVPC(in.VPC), err); err != nil {
		return nil, err
	}
	return &createRouteTableOutput{s.routeTableXML(s.addRouteTable(s.account.NewMeta(tags)))}, nil
}

type routeTableInput struct {
	Table string `xml:"RouteTableId" query:"required"`
}

func (in *routeTableInput) Scope(s *Service) query.Scope { return s.routeTableKind().scope(in.Table) }

type associateInput struct {
	routeTableInput
	Subnet string `xml:"SubnetId" query:"required"`
}

type associateOutput struct {
	ID string `xml:"associationId"`
}

func (s *Service) associateRouteTable(in *associateInput) (*associateOutput, error) {
	table, tableErr := s.routeTableKind().get(in.Table)
	subnet, subnetErr := s.subnetKind().get(in.Subnet)
	if err := cmp.Or(tableErr, subnetErr); err != nil {
		return nil, err
	}
	if subnet.table != nil && subnet.table != table {
		return nil, query.Errorf("Resource.AlreadyAssociated", "The subnet %s is associated with %s", subnet.ID, subnet.table.id)
	}
	subnet.table = table
	return &associateOutput{s.account.NewID("rtbassoc")}, nil
}

type routeInput struct {
	routeTableInput
	Destination string `xml:"DestinationCidrBlock" query:"required"`
}

func (s *Service) parseRoute(in routeInput) (*routeTable, netip.Prefix, error) {
	destination, err := netip.ParsePrefix(in.Destination)
	if err != nil || !destination.Addr().Is4() {
		return nil, destination, invalid("Value (%s) for parameter DestinationCidrBlock is invalid. This is not a valid CIDR block.", in.Destination)
	}
	table, err := s.routeTableKind().get(in.Table)
	return table, destination.Masked(), err
}

type createRouteInput struct {
	routeInput
	Instance  string `xml:"InstanceId"`
	Interface string `xml:"NetworkInterfaceId"`
	Gateway   string `xml:"GatewayId"`
}

func (s *Service) createRoute(in *createRouteInput) (done, error) {
	table, destination, err := s.parseRoute(in.routeInput)
	if err != nil {
		return done{}, err
	}
	added := &route{destination: destination, gateway: in.Gateway}
	switch added.eni, err = s.routeTarget(in); {
	case err != nil:
		return done{}, err
	case destination.Bits() >= 16 && s.InVPC(destination.Addr()):
		return done{}, invalid("The destination CIDR block %s is equal to or more specific than one of this VPC's CIDR blocks.", destination)
	case table.find(destination) >= 0:
		return done{}, query.Errorf("RouteAlreadyExists", "The route identified by %s already exists.", destination)
	case len(table.routes) >= s.account.Quotas.RoutesPerTable:
		return done{}, query.Errorf("RouteLimitExceeded", "The maximum number of routes has been reached.")
	}
	table.add(added)
	return succeeded()
}

// routeTarget gives no interface for a route to the internet gateway.
func (s *Service) routeTarget(in *createRouteInput) (*networkInterface, error) {
	switch targets := in.Instance + in.Interface + in.Gateway; targets {
	case "":
		return nil, query.Errorf("MissingParameter", "The request must contain exactly one of GatewayId, NetworkInterfaceId or InstanceId")
	case in.Instance:
		return s.onlyInterface(in.Instance)
	case in.Interface:
		return s.interfaceKind().get(in.Interface)
	case s.vpc.gateway:
		return nil, nil
	case in.Gateway:
		return nil, query.Errorf("InvalidGatewayID.NotFound", "The gateway ID '%s' does not exist", in.Gateway)
	default:
		return nil, query.Errorf("InvalidParameterCombination", "A route can have only one target")
	}
}

func (s *Service) deleteRoute(in *routeInput) (done, error) {
	table, destination, err := s.parseRoute(*in)
	if err != nil {
		return done{}, err
	}
	at := table.find(destination)
	if at < 0 {
		return done{}, query.Errorf("InvalidRoute.NotFound", "no route with destination-cidr-block %s in route table %s", destination, table.id)
	}
	table.routes = slices.Delete(table.routes, at, at+1)
	return succeeded()
}
