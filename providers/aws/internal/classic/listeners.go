package classic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

type listener struct {
	protocol, nodeProtocol string
	nodePort               int32
	certificate            string
}

func (l listener) api(port int32) elbtypes.Listener {
	return elbtypes.Listener{
		LoadBalancerPort: port, Protocol: &l.protocol, InstancePort: &l.nodePort, InstanceProtocol: &l.nodeProtocol,
		SSLCertificateId: optional.Of(l.certificate),
	}
}

func wantedListeners(spec *lb.Spec) map[int32]listener {
	listeners := map[int32]listener{}
	for _, port := range spec.Ports {
		listeners[port.Port] = wantedListener(spec, port)
	}
	return listeners
}

func wantedListener(spec *lb.Spec, port v1.ServicePort) listener {
	if !spec.TerminatesTLS(port) {
		if spec.BackendProtocol == "http" {
			return listener{"HTTP", "HTTP", port.NodePort, ""}
		}
		return listener{"TCP", "TCP", port.NodePort, ""}
	}
	switch spec.BackendProtocol {
	case "https":
		return listener{"HTTPS", "HTTPS", port.NodePort, spec.Certificate}
	case "http":
		return listener{"HTTPS", "HTTP", port.NodePort, spec.Certificate}
	case "ssl":
		return listener{"SSL", "SSL", port.NodePort, spec.Certificate}
	}
	return listener{"SSL", "TCP", port.NodePort, spec.Certificate}
}

// planListeners deletes before it creates: a listener cannot be edited, and two
// cannot speak different protocols to one node port.
func (p *planner) planListeners() {
	wanted := wantedListeners(p.spec)
	// IAM's certificate names ignore letter case.
	for port, want := range wanted {
		if held := p.have.listeners[port].certificate; strings.EqualFold(held, want.certificate) {
			want.certificate = held
			wanted[port] = want
		}
	}
	var doomed []int32
	for _, port := range slices.Sorted(maps.Keys(p.have.listeners)) {
		if have := p.have.listeners[port]; have != wanted[port] && !recertified(have, wanted[port]) {
			doomed = append(doomed, port)
		}
	}
	var deleted *cloudprovider.Change
	if len(doomed) > 0 {
		deleted = p.update(fmt.Sprintf("delete the listeners on %d", doomed), func(ctx context.Context) error { return p.deleteListeners(ctx, doomed) }, nil)
		deleted.Disruptive = true
	}
	written := map[int32]*cloudprovider.Change{}
	for _, port := range slices.Sorted(maps.Keys(wanted)) {
		switch have, want := p.have.listeners[port], wanted[port]; {
		case have == want:
		case recertified(have, want):
			written[port] = p.update(fmt.Sprintf("certificate of port %d", port), func(ctx context.Context) error { return p.setCertificate(ctx, port, want) }, nil)
		default:
			written[port] = p.update(fmt.Sprintf("listen on %s %d for %s %d", want.protocol, port, want.nodeProtocol, want.nodePort),
				func(ctx context.Context) error { return p.createListener(ctx, port, want) }, nil, deleted)
		}
	}
	p.planTLSPolicy(wanted, written)
	p.planProxyPolicy(wanted, written)
}

// recertified reports whether two TLS listeners differ in the certificate alone.
func recertified(have, want listener) bool {
	differs := have.certificate != want.certificate
	have.certificate = want.certificate
	return differs && have == want
}

// setCertificate keeps the listener open, even if the certificate is bad.
// Where that is not permitted, it replaces the listener.
func (p *planner) setCertificate(ctx context.Context, port int32, want listener) error {
	_, err := p.ELB.SetLoadBalancerListenerSSLCertificate(ctx, &elb.SetLoadBalancerListenerSSLCertificateInput{
		LoadBalancerName: &p.req.Name, LoadBalancerPort: port, SSLCertificateId: &want.certificate,
	})
	if err == nil {
		p.listing.Edit(p.req.Name, func(b *balancer) { b.listeners = with(b.listeners, port, want) })
	}
	if !errors.Is(err, cloudprovider.ErrNotPermitted) {
		return err
	}
	p.req.Plan.Warn("PermissionMissing", "port %d closes for a moment to get its new certificate: %s", port, cloudprovider.Remedy(err))
	if err := p.deleteListeners(ctx, []int32{port}); err != nil {
		return err
	}
	return p.createListener(ctx, port, want)
}

func (p *planner) createListener(ctx context.Context, port int32, want listener) error {
	_, err := p.ELB.CreateLoadBalancerListeners(ctx,
		&elb.CreateLoadBalancerListenersInput{LoadBalancerName: &p.req.Name, Listeners: []elbtypes.Listener{want.api(port)}})
	if err == nil {
		p.listing.Edit(p.req.Name, func(b *balancer) { b.listeners = with(b.listeners, port, want) })
	}
	return err
}

func (p *planner) deleteListeners(ctx context.Context, ports []int32) error {
	_, err := p.ELB.DeleteLoadBalancerListeners(ctx, &elb.DeleteLoadBalancerListenersInput{LoadBalancerName: &p.req.Name, LoadBalancerPorts: ports})
	if err == nil {
		p.listing.Edit(p.req.Name, func(b *balancer) {
			b.listeners, b.listenerPolicies = maps.Clone(b.listeners), maps.Clone(b.listenerPolicies)
			for _, port := range ports {
				delete(b.listeners, port)
				delete(b.listenerPolicies, port)
			}
		})
	}
	return err
}
