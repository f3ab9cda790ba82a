package compute

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
)

const maxBackends = 50

// backendService is the regional one of a passthrough load balancer.
type backendService struct {
	Meta
	Fingerprint         string     `json:"fingerprint"`
	LoadBalancingScheme string     `json:"loadBalancingScheme"`
	Protocol            string     `json:"protocol"`
	SessionAffinity     string     `json:"sessionAffinity"`
	TimeoutSec          int32      `json:"timeoutSec"`
	ConnectionDraining  draining   `json:"connectionDraining"`
	LogConfig           *logConfig `json:"logConfig,omitempty"`
	Network             string     `json:"network,omitempty"`
	HealthChecks        []string   `json:"healthChecks,omitempty"`
	Backends            []backend  `json:"backends,omitempty"`
}

type draining struct {
	DrainingTimeoutSec int32 `json:"drainingTimeoutSec"`
}

type backend struct {
	Group         string `json:"group"`
	BalancingMode string `json:"balancingMode"`
	Description   string `json:"description,omitempty"`
}

func (s *backendService) holds() []string { return append(s.groups(), s.HealthChecks...) }
func (s *backendService) quota() Quota    { return BackendServices }

func (s *backendService) groups() []string {
	var links []string
	for _, backend := range s.Backends {
		links = append(links, backend.Group)
	}
	return links
}

func (s *backendService) admit(c *call, old resource) error {
	if err := cmp.Or(
		choose("resource.loadBalancingScheme", &s.LoadBalancingScheme, external, internal),
		choose("resource.protocol", &s.Protocol, "TCP", "UDP", "UNSPECIFIED"),
		choose("resource.sessionAffinity", &s.SessionAffinity, "NONE", "CLIENT_IP", "CLIENT_IP_PROTO", "CLIENT_IP_PORT_PROTO"),
		bound("resource.timeoutSec", &s.TimeoutSec, 30, math.MaxInt32),
	); err != nil {
		return err
	}
	if old, ok := old.(*backendService); ok {
		if err := s.checkReplaces(c, old); err != nil {
			return err
		}
	}
	if s.LoadBalancingScheme == external && len(s.HealthChecks) > 0 {
		return Errorf(NotSimulated, "An external backend service needs a regional health check, which is not simulated.")
	}
	if s.Network != "" {
		if _, err := use[*network](c, "resource.network", &s.Network, "networks", "networks.use"); err != nil {
			return err
		}
	}
	c.lastID++
	s.Fingerprint = base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, c.lastID))
	return cmp.Or(useCheck[*healthCheck](c, s.HealthChecks, "healthChecks"), s.admitBackends(c))
}

func (s *backendService) checkReplaces(c *call, old *backendService) error {
	// After a patch, s has the old fingerprint even if the client sent none.
	var sent backendService
	if json.Unmarshal(c.Body, &sent) != nil || sent.Fingerprint != old.Fingerprint {
		return Errorf(ConditionNotMet, "Invalid fingerprint.")
	}
	if s.LoadBalancingScheme != old.LoadBalancingScheme {
		return invalid("resource.loadBalancingScheme", s.LoadBalancingScheme, "The load balancing scheme cannot be changed.")
	}
	if rules := holdersOf[*forwardingRule](&c.store, s.SelfLink); len(rules) > 0 && s.Protocol != old.Protocol {
		return invalid("resource.protocol", s.Protocol, "The protocol cannot be changed while '%s' uses the backend service.", rules[0].path)
	}
	return nil
}

func (s *backendService) admitBackends(c *call) error {
	if len(s.Backends) > maxBackends {
		return invalid("resource.backends", len(s.Backends), "At most %d backends can be specified.", maxBackends)
	}
	if len(s.Backends) > 0 && len(s.HealthChecks) == 0 {
		return invalid("resource.healthChecks", "", "A backend service with instance groups must have a health check.")
	}
	for i := range s.Backends {
		backend := &s.Backends[i]
		_, err := use[*instanceGroup](c, "resource.backends.group", &backend.Group, "instanceGroups", "instanceGroups.use")
		if err := cmp.Or(err, choose("resource.backends.balancingMode", &backend.BalancingMode, "CONNECTION")); err != nil {
			return err
		}
	}
	return s.checkGroups(c)
}

func (s *backendService) checkGroups(c *call) error {
	groups := s.groups()
	// balanced is true of a group that backs a service once s is stored.
	balanced := func(group string) bool {
		users := c.holders[group]
		return slices.Contains(groups, group) || len(users) > 1 || len(users) == 1 && !users.Has(s.SelfLink)
	}
	for i, group := range groups {
		if slices.Contains(groups[:i], group) {
			return invalid("resource.backends.group", group, "Duplicate instance groups in backends.")
		}
		if c.isBalanced(group) {
			continue // Its members were checked when it became so, or as they joined.
		}
		for member := range c.members[group] {
			if err := c.checkBalancedOnce(member, group, balanced); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *backendService) checkServes(rule *forwardingRule) error {
	if s.LoadBalancingScheme != rule.LoadBalancingScheme {
		return invalid("resource.loadBalancingScheme", rule.LoadBalancingScheme, "The backend service's is %s.", s.LoadBalancingScheme)
	}
	if s.Protocol != rule.IPProtocol && s.Protocol != "UNSPECIFIED" {
		return invalid("resource.IPProtocol", rule.IPProtocol, "The backend service's protocol is %s.", s.Protocol)
	}
	return nil
}
