package ec2

import (
	"net/netip"
	"slices"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

type vpc struct {
	account.Meta
	id      string
	gateway string
	blocks  []netip.Prefix
	main    *routeTable
}

// InVPC reports whether an address lies in one of the VPC's blocks.
func (s *Service) InVPC(ip netip.Addr) bool {
	return slices.ContainsFunc(s.vpc.blocks, func(block netip.Prefix) bool { return block.Contains(ip) })
}

func (s *Service) checkVPC(id string) error {
	if id != s.vpc.id {
		return query.Errorf("InvalidVpcID.NotFound", "The vpc ID '%s' does not exist", id)
	}
	return nil
}

type describeVPCsInput struct {
	IDs []string `xml:"VpcId"`
	listing
}

type vpcXML struct {
	ID        string     `xml:"vpcId"`
	State     string     `xml:"state"`
	CIDR      string     `xml:"cidrBlock"`
	Blocks    []blockXML `xml:"cidrBlockAssociationSet>item"`
	IsDefault bool       `xml:"isDefault"`
	Tags      []tag      `xml:"tagSet>item"`
}

type blockXML struct {
	CIDR  string `xml:"cidrBlock"`
	State string `xml:"cidrBlockState>state"`
}

type describeVPCsOutput struct {
	VPCs []vpcXML `xml:"vpcSet>item"`
}

func (s *Service) vpcKind() kind[*vpc] {
	var table account.Table[*vpc]
	table.Add(s.vpc.id, s.vpc)
	return kind[*vpc]{
		service: s, name: "vpc", prefix: "vpc", table: &table, minPage: 5, maxPage: 1000,
		notFound: "InvalidVpcID.NotFound", malformed: "InvalidVpcID.Malformed",
	}
}

func (s *Service) describeVPCs(in *describeVPCsInput) (describeVPCsOutput, error) {
	found, _, err := s.vpcKind().list(in.IDs, in.listing, fields[*vpc]{"vpc-id": func(v *vpc) []string { return is(v.id) }})
	return describeVPCsOutput{account.Map(found, func(v *vpc) vpcXML {
		blocks := account.Map(v.blocks, func(block netip.Prefix) blockXML { return blockXML{block.String(), "associated"} })
		return vpcXML{ID: v.id, State: "available", CIDR: blocks[0].CIDR, Blocks: blocks, Tags: tagList(v.Tags)}
	})}, err
}
