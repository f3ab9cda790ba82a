package elbv2

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

var unsupportedType = regexp.MustCompile(`^(c1|cc1|cc2|cg1|cg2|cr1|g1|g2|hi1|hs1|m1|m2|m3|t1)\.`)

type target struct {
	instance *ec2.Instance
	port     int32
}

type targetXML struct {
	ID   string `xml:"Id" query:"required"`
	Port *int32
}

type targetsInput struct {
	groupRef
	Targets []targetXML `xml:"Targets>member" query:"required"`
}

// resolve gives a nil instance for an ID that names none.
func (s *Service) resolve(g *targetGroup, ref targetXML) target {
	instance, _ := s.EC2.Instance(ref.ID)
	return target{instance, *cmp.Or(ref.Port, &g.port)}
}

func (s *Service) registerTargets(g *targetGroup, in *targetsInput) (query.Empty, error) {
	added := map[target]struct{}{}
	var bad []string
	for _, ref := range in.Targets {
		if err := balancing.CheckPort("targets.port", ref.Port); err != nil {
			return query.Empty{}, err
		}
		t := s.resolve(g, ref)
		if t.instance == nil || t.instance.State != ec2.Running || unsupportedType.MatchString(t.instance.Type) {
			bad = append(bad, ref.ID)
		} else if _, held := g.targets[t]; !held {
			added[t] = struct{}{}
		}
	}
	if len(bad) > 0 {
		return query.Empty{}, query.Errorf("InvalidTarget",
			"The following targets are not in a running state or not supported, and cannot be registered: '%s'", strings.Join(bad, "', '"))
	}
	if quota := s.Account.Quotas.TargetsPerGroup; len(g.targets)+len(added) > quota {
		return query.Empty{}, query.Errorf("TooManyTargets", "A target group can have at most %d targets", quota)
	}
	if b := g.balancer(); b != nil {
		if err := s.checkTargetQuotas(b, b.targetGroups(), added); err != nil {
			return query.Empty{}, err
		}
	}
	for t := range added {
		g.targets[t] = struct{}{}
		delete(g.draining, t)
	}
	return query.Empty{}, nil
}

// checkTargetQuotas checks a load balancer that had these groups and further targets.
func (s *Service) checkTargetQuotas(b *balancer, groups []*targetGroup, added map[target]struct{}) error {
	quotas := s.Account.Quotas
	sets := append(account.Map(groups, func(g *targetGroup) map[target]struct{} { return g.targets }), added)
	total := 0
	for _, set := range sets {
		total += len(set)
	}
	if total > quotas.TargetsPerLoadBalancer {
		return query.Errorf("TooManyTargets", "A load balancer can have at most %d targets", quotas.TargetsPerLoadBalancer)
	}
	if total > quotas.TargetsPerZone && (b.attributes.enabled(crossZone) || fullestZone(sets) > quotas.TargetsPerZone) {
		return query.Errorf("TooManyTargets", "A load balancer can have at most %d targets per zone, or in all with cross-zone load balancing", quotas.TargetsPerZone)
	}
	return nil
}

func fullestZone(sets []map[target]struct{}) int {
	perZone := map[*ec2.Zone]int{}
	for _, set := range sets {
		for t := range set {
			perZone[t.instance.Zone]++
		}
	}
	return slices.Max(slices.Collect(maps.Values(perZone)))
}

func (s *Service) deregisterTargets(g *targetGroup, in *targetsInput) (query.Empty, error) {
	seconds, _ := strconv.Atoi(g.attributes[deregistrationDelay]) // It was checked when it was set.
	for _, ref := range in.Targets {
		t := s.resolve(g, ref)
		if _, held := g.targets[t]; held && s.Account.Delays.Draining {
			g.draining[t] = s.Account.Now().Add(time.Duration(seconds) * time.Second)
		}
		delete(g.targets, t)
	}
	return query.Empty{}, nil
}
