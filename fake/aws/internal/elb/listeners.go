package elb

import (
	"cmp"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

const maxListeners = 100

type listener struct {
	Protocol         string `query:"required"`
	LoadBalancerPort int32  `query:"required"`
	InstanceProtocol string
	InstancePort     int32  `query:"required"`
	Certificate      string `xml:"SSLCertificateId,omitempty"`
}

type listenerDescription struct {
	Listener listener
	Policies []string `xml:"PolicyNames>member"`
}

func (l listener) secure() bool { return l.Protocol == "SSL" || l.Protocol == "HTTPS" }

// plain gives a protocol without its encryption, or "" for an unknown one.
func plain(protocol string) string {
	return map[string]string{"TCP": "TCP", "SSL": "TCP", "HTTP": "HTTP", "HTTPS": "HTTP"}[protocol]
}

// normalize gives the listener as AWS reports it.
func (l listener) normalize() (listener, error) {
	l.Protocol = strings.ToUpper(l.Protocol)
	l.InstanceProtocol = cmp.Or(strings.ToUpper(l.InstanceProtocol), plain(l.Protocol))
	switch {
	case plain(l.Protocol) == "" || plain(l.InstanceProtocol) == "":
		return l, query.Errorf("UnsupportedProtocol", "A listener's protocols must be HTTP, HTTPS, TCP or SSL")
	case plain(l.Protocol) != plain(l.InstanceProtocol):
		return l, balancing.Invalid("A listener with the protocol %s cannot have the instance protocol %s", l.Protocol, l.InstanceProtocol)
	case l.secure() != (l.Certificate != ""):
		return l, balancing.Invalid("HTTPS and SSL listeners, and no others, need an SSLCertificateId")
	}
	err := cmp.Or(balancing.CheckPort("loadBalancerPort", &l.LoadBalancerPort), balancing.CheckPort("instancePort", &l.InstancePort))
	if l.secure() {
		err = cmp.Or(err, balancing.CheckCertificate(l.Certificate))
	}
	return l, err
}

func listenerOn(listeners []listenerDescription, port int32) *listenerDescription {
	if at := slices.IndexFunc(listeners, func(d listenerDescription) bool { return d.Listener.LoadBalancerPort == port }); at >= 0 {
		return &listeners[at]
	}
	return nil
}

func (b *balancer) listener(port int32) (*listenerDescription, error) {
	if found := listenerOn(b.listeners, port); found != nil {
		return found, nil
	}
	return nil, query.Errorf("ListenerNotFound", "The load balancer %s has no listener on port %d", b.Name, port)
}

// addListeners adds all or none. One that is there already is no error.
func (b *balancer) addListeners(added []listener) error {
	listeners, secure := slices.Clone(b.listeners), false
	for _, l := range added {
		l, err := l.normalize()
		if err != nil {
			return err
		}
		switch held := listenerOn(listeners, l.LoadBalancerPort); {
		case held == nil && l.secure():
			listeners, secure = append(listeners, listenerDescription{l, []string{balancing.DefaultTLSPolicy}}), true
		case held == nil:
			listeners = append(listeners, listenerDescription{Listener: l})
		case held.Listener != l:
			return query.Errorf("DuplicateListener", "A listener with other settings already exists on port %d", l.LoadBalancerPort)
		}
	}
	if len(listeners) > maxListeners {
		return balancing.Conflict("A load balancer can have at most %d listeners", maxListeners)
	}
	if b.listeners = listeners; secure && b.policy(balancing.DefaultTLSPolicy) == nil {
		b.policies = append(b.policies, policy{balancing.DefaultTLSPolicy, tlsPolicyType, []policyAttribute{{referencePolicy, balancing.DefaultTLSPolicy}}})
	}
	return nil
}

type createListenersInput struct {
	named
	Listeners []listener `xml:"Listeners>member" query:"required"`
}

func (s *Service) createListeners(b *balancer, in *createListenersInput) (query.Empty, error) {
	return query.Empty{}, b.addListeners(in.Listeners)
}

type deleteListenersInput struct {
	named
	Ports []int32 `xml:"LoadBalancerPorts>member" query:"required"`
}

func (s *Service) deleteListeners(b *balancer, in *deleteListenersInput) (query.Empty, error) {
	b.listeners = slices.DeleteFunc(b.listeners, func(d listenerDescription) bool { return slices.Contains(in.Ports, d.Listener.LoadBalancerPort) })
	return query.Empty{}, nil
}

type setCertificateInput struct {
	named
	Port        int32  `xml:"LoadBalancerPort" query:"required"`
	Certificate string `xml:"SSLCertificateId" query:"required"`
}

func (s *Service) setCertificate(b *balancer, in *setCertificateInput) (query.Empty, error) {
	found, err := b.listener(in.Port)
	if err = cmp.Or(err, balancing.CheckCertificate(in.Certificate)); err != nil {
		return query.Empty{}, err
	}
	if !found.Listener.secure() {
		return query.Empty{}, balancing.Conflict("The listener on port %d is not HTTPS or SSL", in.Port)
	}
	found.Listener.Certificate = in.Certificate
	return query.Empty{}, nil
}
