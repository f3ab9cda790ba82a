package elbv2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

const maxListeners = 50

type listener struct {
	account.Meta
	arn      string
	balancer *balancer
	listenerSettings
}

type listenerSettings struct {
	port                   int32
	protocol               string
	certificate, tlsPolicy string
	group                  *targetGroup
}

// listenerFields is the wire form of a listener's settings, or of a change to them.
type listenerFields struct {
	Port         int32
	Protocol     string
	Certificates []certificate `xml:"Certificates>member"`
	TLSPolicy    string        `xml:"SslPolicy,omitempty"`
	Actions      []action      `xml:"DefaultActions>member"`
}

type certificate struct {
	CertificateArn string
}

type action struct {
	Type           string `query:"required"`
	TargetGroupArn string
	Forward        []forwardTuple `xml:"ForwardConfig>TargetGroups>member"`
}

type forwardTuple struct {
	TargetGroupArn string
}

// settle gives a listener's settings after a change.
func (s *Service) settle(next listenerSettings, change listenerFields) (listenerSettings, error) {
	next.port, next.protocol = cmp.Or(change.Port, next.port), cmp.Or(change.Protocol, next.protocol)
	if !isProtocol(next.protocol) {
		return next, balancing.Invalid("The listener protocol '%s' is not TCP, TLS, UDP or TCP_UDP", next.protocol)
	}
	err := cmp.Or(balancing.CheckPort("port", &next.port), next.settleTLS(change))
	if err == nil && (len(change.Actions) > 0 || next.group == nil) {
		next.group, err = s.forwardTarget(change.Actions)
	}
	if err == nil && !forwards(next.protocol, next.group.protocol) {
		err = query.Errorf("IncompatibleProtocols", "A %s listener cannot use the %s target group '%s'", next.protocol, next.group.protocol, next.group.arn)
	}
	return next, err
}

func (l *listenerSettings) settleTLS(change listenerFields) error {
	if l.protocol != "TLS" {
		if l.certificate, l.tlsPolicy = "", ""; len(change.Certificates) > 0 || change.TLSPolicy != "" {
			return balancing.Invalid("A certificate or a security policy cannot be specified for %s listeners", l.protocol)
		}
		return nil
	}
	if len(change.Certificates) == 1 {
		l.certificate = change.Certificates[0].CertificateArn
	}
	if l.certificate == "" || len(change.Certificates) > 1 {
		return balancing.Invalid("Exactly one certificate must be specified for TLS listeners")
	}
	if l.tlsPolicy = cmp.Or(change.TLSPolicy, l.tlsPolicy, balancing.DefaultTLSPolicy); !balancing.IsTLSPolicy(l.tlsPolicy) {
		return query.Errorf("SSLPolicyNotFound", "SSL policy '%s' not found", l.tlsPolicy)
	}
	return balancing.CheckCertificate(l.certificate)
}

func (s *Service) forwardTarget(actions []action) (*targetGroup, error) {
	if len(actions) != 1 || actions[0].Type != "forward" {
		return nil, query.Errorf("InvalidLoadBalancerAction", "A listener of a Network Load Balancer needs one action, of type forward")
	}
	arn := actions[0].TargetGroupArn
	for _, tuple := range actions[0].Forward {
		if arn = cmp.Or(arn, tuple.TargetGroupArn); arn != tuple.TargetGroupArn {
			return nil, query.NotSimulated("Forwarding to several target groups")
		}
	}
	return s.targetGroups.find(arn)
}

func forwards(listener, group string) bool {
	return listener == group || (listener == "TLS" && group == "TCP") || (listener != "TLS" && group == "TCP_UDP")
}

func (b *balancer) listenerOn(port int32) *listener {
	if at := slices.IndexFunc(b.listeners, func(l *listener) bool { return l.port == port }); at >= 0 {
		return b.listeners[at]
	}
	return nil
}

// apply gives a listener, new or old, its settings.
func (s *Service) apply(l *listener, next listenerSettings) error {
	b := l.balancer
	if other := b.listenerOn(next.port); other != nil && other != l {
		return query.Errorf("DuplicateListener", "A listener already exists on port %d", next.port)
	}
	if owner := next.group.balancer(); owner != nil && owner != b {
		return query.Errorf("TargetGroupAssociationLimit", "The target group '%s' cannot be associated with more than one load balancer", next.group.arn)
	}
	groups := []*targetGroup{next.group}
	for _, other := range b.listeners {
		if other != l {
			groups = append(groups, other.group)
		}
	}
	if err := s.checkTargetQuotas(b, account.InOrder(groups), nil); err != nil {
		return err
	}
	if l.group != nil {
		l.group.listeners = without(l.group.listeners, l)
	}
	l.listenerSettings = next
	l.group.listeners = append(l.group.listeners, l)
	return nil
}

func without(listeners []*listener, l *listener) []*listener {
	return slices.DeleteFunc(listeners, func(other *listener) bool { return other == l })
}

type createListenerInput struct {
	balancerRef
	listenerFields
	balancing.Tagging
}

func (in *createListenerInput) Scope(s *Service) query.Scope {
	scope := s.scope(in.ARN)
	scope.Tags, scope.Creates = in.Map(), true
	return scope
}

func (s *Service) createListener(b *balancer, in *createListenerInput) (*listenersOutput, error) {
	tags, tagsErr := in.AddedTo(nil)
	settings, err := s.settle(listenerSettings{}, in.listenerFields)
	if err = cmp.Or(err, tagsErr); err != nil {
		return nil, err
	}
	if held := b.listenerOn(settings.port); held != nil && held.listenerSettings == settings {
		return listenersOf([]*listener{held}, ""), nil
	}
	if len(b.listeners) >= maxListeners {
		return nil, query.Errorf("TooManyListeners", "A load balancer can have at most %d listeners", maxListeners)
	}
	l := &listener{balancer: b}
	if err := s.apply(l, settings); err != nil {
		return nil, err
	}
	l.Meta, l.arn = s.Account.NewMeta(tags), strings.Replace(b.arn, s.balancers.segment, s.listeners.segment, 1)+"/"+s.Account.NewHex()
	b.listeners = append(b.listeners, l)
	s.listeners.Add(l.arn, l)
	return listenersOf([]*listener{l}, ""), nil
}

type listenerRef struct {
	ARN string `xml:"ListenerArn" query:"required"`
}

func (in listenerRef) arn() string                  { return in.ARN }
func (in listenerRef) Scope(s *Service) query.Scope { return s.scope(in.ARN) }

type modifyListenerInput struct {
	listenerRef
	listenerFields
}

func (s *Service) modifyListener(l *listener, in *modifyListenerInput) (*listenersOutput, error) {
	settings, err := s.settle(l.listenerSettings, in.listenerFields)
	if err == nil {
		err = s.apply(l, settings)
	}
	return listenersOf([]*listener{l}, ""), err
}

func (s *Service) deleteListener(l *listener, _ *listenerRef) (query.Empty, error) {
	s.removeListener(l)
	return query.Empty{}, nil
}

func (s *Service) removeListener(l *listener) {
	l.group.listeners = without(l.group.listeners, l)
	l.balancer.listeners = without(l.balancer.listeners, l)
	s.listeners.Delete(l.arn)
}

type describeListenersInput struct {
	Balancer string   `xml:"LoadBalancerArn"`
	ARNs     []string `xml:"ListenerArns>member"`
	balancing.Paging
}

func (s *Service) describeListeners(in *describeListenersInput) (*listenersOutput, error) {
	if (in.Balancer == "") == (len(in.ARNs) == 0) {
		return nil, balancing.Invalid("A request must have either a load balancer or listener ARNs")
	}
	if len(in.ARNs) > 0 {
		found, err := s.listeners.pick(s, in.ARNs)
		return listenersOf(found, ""), err
	}
	b, err := s.balancers.find(in.Balancer)
	if err != nil {
		return nil, err
	}
	found, next, err := balancing.Page(s.Account, b.listeners, in.Paging)
	return listenersOf(found, next), err
}

type listenersOutput struct {
	Listeners  []listenerXML `xml:"Listeners>member"`
	NextMarker string        `xml:",omitempty"`
}

type listenerXML struct {
	ListenerArn     string
	LoadBalancerArn string
	listenerFields
}

func listenersOf(listeners []*listener, next string) *listenersOutput {
	return &listenersOutput{account.Map(listeners, func(l *listener) listenerXML {
		fields := listenerFields{
			Port: l.port, Protocol: l.protocol, TLSPolicy: l.tlsPolicy,
			Actions: []action{{Type: "forward", TargetGroupArn: l.group.arn, Forward: []forwardTuple{{l.group.arn}}}},
		}
		if l.certificate != "" {
			fields.Certificates = []certificate{{l.certificate}}
		}
		return listenerXML{l.arn, l.balancer.arn, fields}
	}), next}
}
