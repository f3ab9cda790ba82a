package elbv2

import (
	"maps"
	"slices"
	"strconv"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
)

const (
	deletionProtection  = "deletion_protection.enabled"
	crossZone           = "load_balancing.cross_zone.enabled"
	accessLogs          = "access_logs.s3.enabled"
	accessLogsBucket    = "access_logs.s3.bucket"
	deregistrationDelay = "deregistration_delay.timeout_seconds"
	preserveClientIP    = "preserve_client_ip.enabled"
)

// attributes hold a value for every key of their schema.
type attributes map[string]string

type schema map[string]struct {
	initial string
	valid   func(string) bool
}

func isBool(value string) bool { return value == "true" || value == "false" }
func isText(value string) bool { return len(value) <= 1024 }

func isDelay(value string) bool {
	seconds, err := strconv.Atoi(value)
	return err == nil && seconds >= 0 && seconds <= 3600
}

func balancerAttributes() schema {
	return schema{
		deletionProtection:      {"false", isBool},
		crossZone:               {"false", isBool},
		accessLogs:              {"false", isBool},
		accessLogsBucket:        {"", isText},
		"access_logs.s3.prefix": {"", isText},
	}
}

func groupAttributes() schema {
	return schema{
		deregistrationDelay:         {"300", isDelay},
		preserveClientIP:            {"true", isBool},
		"proxy_protocol_v2.enabled": {"false", isBool},
		"stickiness.enabled":        {"false", isBool},
	}
}

func defaults(keys schema) attributes {
	values := attributes{}
	for key, rule := range keys {
		values[key] = rule.initial
	}
	return values
}

func (a attributes) enabled(key string) bool { return a[key] == "true" }

type attribute struct {
	Key   string `query:"required"`
	Value string
}

type attributeList struct {
	Attributes []attribute `xml:"Attributes>member" query:"required"`
}

func (a attributes) list() *attributeList {
	return &attributeList{account.Map(slices.Sorted(maps.Keys(a)), func(key string) attribute { return attribute{key, a[key]} })}
}

func (a attributes) with(changes []attribute, keys schema) (attributes, error) {
	changed := maps.Clone(a)
	for _, change := range changes {
		rule, known := keys[change.Key]
		if !known {
			return nil, balancing.Invalid("The attribute key '%s' is not recognized, or not simulated", change.Key)
		}
		if !rule.valid(change.Value) {
			return nil, balancing.Invalid("The value '%s' is not valid for the attribute '%s'", change.Value, change.Key)
		}
		changed[change.Key] = change.Value
	}
	return changed, nil
}

func (s *Service) describeBalancerAttributes(b *balancer, _ *balancerRef) (*attributeList, error) {
	return b.attributes.list(), nil
}

type modifyBalancerAttributesInput struct {
	balancerRef
	attributeList
}

func (s *Service) modifyBalancerAttributes(b *balancer, in *modifyBalancerAttributesInput) (*attributeList, error) {
	changed, err := b.attributes.with(in.Attributes, balancerAttributes())
	if err != nil {
		return nil, err
	}
	if changed.enabled(accessLogs) && changed[accessLogsBucket] == "" {
		return nil, balancing.Invalid("The value of '%s' cannot be empty while access logs are enabled", accessLogsBucket)
	}
	b.attributes = changed
	return changed.list(), nil
}

func (s *Service) describeGroupAttributes(g *targetGroup, _ *groupRef) (*attributeList, error) {
	return g.attributes.list(), nil
}

type modifyGroupAttributesInput struct {
	groupRef
	attributeList
}

func (s *Service) modifyGroupAttributes(g *targetGroup, in *modifyGroupAttributesInput) (*attributeList, error) {
	changed, err := g.attributes.with(in.Attributes, groupAttributes())
	if err != nil {
		return nil, err
	}
	if !changed.enabled(preserveClientIP) && carriesUDP(g.protocol) {
		return nil, balancing.Conflict("Client IP preservation cannot be disabled for %s target groups", g.protocol)
	}
	g.attributes = changed
	return changed.list(), nil
}
