package secgroup

import (
	"cmp"
	"context"
	"maps"
	"math"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

// sender makes one call for some of a group's rules.
type sender func(ctx context.Context, groupID string, rules Rules) error

func (s *Store) authorize(ctx context.Context, groupID string, rules Rules) error {
	_, err := s.cluster.EC2.AuthorizeSecurityGroupIngress(ctx,
		&ec2.AuthorizeSecurityGroupIngressInput{GroupId: &groupID, IpPermissions: rules.permissions()})
	if api.HasCode(err, "InvalidPermission.Duplicate") {
		return oneByOne(ctx, groupID, rules, s.authorize)
	}
	if err == nil {
		s.listing.Edit(groupID, func(group *Group) { group.Rules = group.Rules.with(rules) })
	}
	return err
}

func (s *Store) revoke(ctx context.Context, groupID string, rules Rules) error {
	_, err := s.cluster.EC2.RevokeSecurityGroupIngress(ctx,
		&ec2.RevokeSecurityGroupIngressInput{GroupId: &groupID, IpPermissions: rules.permissions()})
	if api.HasCode(err, "InvalidPermission.NotFound") {
		err = oneByOne(ctx, groupID, rules, s.revoke)
	}
	if err = api.Ignore(err, "InvalidGroup.NotFound"); err == nil {
		s.listing.Edit(groupID, func(group *Group) { group.Rules = group.Rules.without(rules) })
	}
	return err
}

// oneByOne follows a call that did nothing because some rule was as wanted already.
func oneByOne(ctx context.Context, groupID string, rules Rules, send sender) error {
	if len(rules) == 1 {
		return nil
	}
	for rule, description := range rules {
		if err := send(ctx, groupID, Rules{rule: description}); err != nil {
			return err
		}
	}
	return nil
}

// edit is one load balancer's change to a group that others change too.
type edit struct {
	rules  Rules
	revoke bool
}

// write makes the edit, in one call with those that wait for the same group.
func (s *Store) write(ctx context.Context, groupID string, e *edit) error {
	writer := s.writers.Obtain(groupID, func() *batch.Batcher[*edit, error] {
		return batch.New(math.MaxInt, func(ctx context.Context, edits []*edit) (map[*edit]error, error) {
			return s.writeAll(ctx, groupID, edits), nil
		})
	})
	refusal, _, err := writer.Get(ctx, e)
	return cmp.Or(err, refusal)
}

// writeAll revokes first, which makes room.
func (s *Store) writeAll(ctx context.Context, groupID string, edits []*edit) map[*edit]error {
	var revocations, authorizations []*edit
	for _, e := range edits {
		if e.revoke {
			revocations = append(revocations, e)
		} else {
			authorizations = append(authorizations, e)
		}
	}
	errs := merged(ctx, groupID, revocations, s.revokeUnclaimed)
	maps.Copy(errs, merged(ctx, groupID, authorizations, s.authorizeMissing))
	return errs
}

// merged sends edits together. If AWS rejects that, each goes alone, so that
// one that does not fit fails no other.
func merged(ctx context.Context, groupID string, edits []*edit, send sender) map[*edit]error {
	all, errs := Rules{}, map[*edit]error{}
	for _, e := range edits {
		maps.Copy(all, e.rules)
	}
	err := send(ctx, groupID, all)
	for _, e := range edits {
		if errs[e] = err; api.Rejected(err) && len(edits) > 1 {
			errs[e] = send(ctx, groupID, e.rules)
		}
	}
	return errs
}

// authorizeMissing leaves out the rules that another plan has just added.
func (s *Store) authorizeMissing(ctx context.Context, groupID string, rules Rules) error {
	added := Groups{groupID: {}}
	s.listing.CatchUp(added)
	if rules = rules.without(added[groupID].Rules); len(rules) == 0 {
		return nil
	}
	return s.authorize(ctx, groupID, rules)
}

// revokeUnclaimed leaves out the rules that another plan has come to need.
func (s *Store) revokeUnclaimed(ctx context.Context, groupID string, rules Rules) error {
	s.mu.Lock()
	rules = maps.Clone(rules)
	maps.DeleteFunc(rules, func(rule Rule, _ string) bool { return s.isClaimed(groupID, rule) })
	s.revoking[groupID] = rules
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.revoking, groupID)
	}()
	if len(rules) == 0 {
		return nil
	}
	return s.revoke(ctx, groupID, rules)
}
