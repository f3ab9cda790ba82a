// Package secgroup plans security groups: those made for one load balancer,
// in which every rule is ours, and the Nodes' groups, in which only some are.
package secgroup

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
)

const pageSize = 1000

// Group is a security group.
type Group struct {
	ID, Name, Description string
	Tags                  cluster.Tags
	Rules                 Rules
	egress                Rules
}

// Groups are the VPC's security groups, by ID. Plans share them, and must not
// change them.
type Groups map[string]Group

// Named finds a group by its name.
func (g Groups) Named(name string) (Group, bool) {
	for _, group := range g {
		if strings.EqualFold(group.Name, name) {
			return group, true
		}
	}
	return Group{}, false
}

// Store reads and writes the security groups of the cluster's VPC.
type Store struct {
	cluster *cluster.Cluster
	listing *view.Listing[Group]
	// writers are by group.
	writers memo.Map[string, *batch.Batcher[*edit, error]]

	// mu makes claiming a rule and deciding to revoke it exclude each other.
	mu     sync.Mutex
	claims map[string]*claimed
	// revoking holds, by group, the rules whose revocation has been sent.
	revoking map[string]Rules
}

// NewStore returns a Store that has read nothing.
func NewStore(c *cluster.Cluster) *Store {
	s := &Store{cluster: c, claims: map[string]*claimed{}, revoking: map[string]Rules{}}
	s.listing = view.NewListing(c.Clock, s.describe)
	return s
}

// Get gives the groups by a read that began after since.
func (s *Store) Get(ctx context.Context, since time.Time) (Groups, error) {
	return s.listing.Get(ctx, since)
}

// Require checks that groups exist before anything is built on them. It gives
// groups, with any of them that were too new for it.
func (s *Store) Require(ctx context.Context, groups Groups, ids []string) (Groups, error) {
	for _, id := range ids {
		if _, found := groups[id]; found {
			continue
		}
		fresh, err := s.Get(ctx, s.cluster.Clock.Now())
		if err != nil {
			return nil, err
		}
		group, found := fresh[id]
		if !found {
			return nil, cloudprovider.WithRemedy(fmt.Errorf("there is no security group %s in %s", id, s.cluster.VPC),
				"correct the security-groups or extra-security-groups annotation, or ElbSecurityGroup in the cloud config")
		}
		groups = maps.Clone(groups)
		groups[id] = group
	}
	return groups, nil
}

func (s *Store) describe(ctx context.Context) (map[string]Group, error) {
	groups := Groups{}
	input := &ec2.DescribeSecurityGroupsInput{Filters: s.cluster.InVPC(), MaxResults: new(int32(pageSize))}
	err := api.EachPage(ctx, ec2.NewDescribeSecurityGroupsPaginator(s.cluster.EC2, input), func(page *ec2.DescribeSecurityGroupsOutput) {
		for _, raw := range page.SecurityGroups {
			groups[aws.ToString(raw.GroupId)] = Group{
				ID:          aws.ToString(raw.GroupId),
				Name:        aws.ToString(raw.GroupName),
				Description: aws.ToString(raw.Description),
				Tags:        cluster.TagsOf(raw.Tags),
				Rules:       rulesOf(raw.IpPermissions),
				egress:      rulesOf(raw.IpPermissionsEgress),
			}
		}
	})
	return groups, err
}
