package nlb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

// planListeners changes a port's listener in place, whatever differs. It gives,
// by ARN, the changes after which a target group has no listener left.
func (p *planner) planListeners(routes []route, destinations []destination) map[string][]*cloudprovider.Change {
	released := map[string][]*cloudprovider.Change{}
	for _, port := range slices.Sorted(maps.Keys(p.haveListeners)) {
		if have := p.haveListeners[port]; !slices.ContainsFunc(routes, func(r route) bool { return r.port == port }) {
			released[have.group] = append(released[have.group], p.planDeleteListener(port, have))
		}
	}
	for i, r := range routes {
		d := destinations[i]
		have, exists := p.haveListeners[r.port]
		want := listener{arn: have.arn, protocol: r.protocol, certificate: r.certificate, group: d.have.arn}
		if r.protocol == protocolTLS {
			want.policy = p.spec.TLSPolicy
		}
		if want.policy == "" {
			have.policy = ""
		}
		detail := fmt.Sprintf("%s to %s", r.protocol, d.have.name)
		switch {
		case !exists:
			p.add(cloudprovider.Create, listenerResource(r.port), detail, func(ctx context.Context) error {
				want.group = d.pool.ID
				return p.createListener(ctx, r.port, want)
			}, append(d.ready, p.created)...)
		case have != want || want.group == "":
			change := p.add(cloudprovider.Update, listenerResource(r.port), detail, func(ctx context.Context) error {
				want.group = d.pool.ID
				return p.modifyListener(ctx, r.port, want)
			}, d.ready...)
			// The targets of another group take a while to pass their first checks.
			change.Disruptive = have.group != want.group || have.protocol != want.protocol
			released[have.group] = append(released[have.group], change)
		}
	}
	return released
}

func (l listener) actions() []elbtypes.Action {
	return []elbtypes.Action{{Type: elbtypes.ActionTypeEnumForward, TargetGroupArn: &l.group}}
}

func (l listener) tls() (certificates []elbtypes.Certificate, policy *string) {
	if l.certificate != "" {
		certificates = []elbtypes.Certificate{{CertificateArn: &l.certificate}}
	}
	return certificates, optional.Of(l.policy)
}

func (p *planner) createListener(ctx context.Context, port int32, want listener) error {
	input := &elbv2.CreateListenerInput{
		LoadBalancerArn: &p.have.arn, Port: &port, Protocol: elbtypes.ProtocolEnum(want.protocol), DefaultActions: want.actions(), Tags: p.tagList(),
	}
	input.Certificates, input.SslPolicy = want.tls()
	out, err := p.ELBv2.CreateListener(ctx, input)
	if err != nil {
		return err
	}
	if len(out.Listeners) == 0 {
		return errors.New("AWS's answer holds no listener")
	}
	want.arn = aws.ToString(out.Listeners[0].ListenerArn)
	p.listeners.Record(p.have.arn, func(all listeners) { all[port] = want })
	return nil
}

func (p *planner) modifyListener(ctx context.Context, port int32, want listener) error {
	input := &elbv2.ModifyListenerInput{ListenerArn: &want.arn, Protocol: elbtypes.ProtocolEnum(want.protocol), DefaultActions: want.actions()}
	input.Certificates, input.SslPolicy = want.tls()
	_, err := p.ELBv2.ModifyListener(ctx, input)
	if err == nil {
		p.listeners.Record(p.have.arn, func(all listeners) { all[port] = want })
	}
	return err
}

func (p *planner) planDeleteListener(port int32, have listener) *cloudprovider.Change {
	change := p.add(cloudprovider.Delete, listenerResource(port), "", func(ctx context.Context) error {
		_, err := p.ELBv2.DeleteListener(ctx, &elbv2.DeleteListenerInput{ListenerArn: &have.arn})
		if err = api.Ignore(err, "ListenerNotFound"); err == nil {
			p.listeners.Record(p.have.arn, func(all listeners) { delete(all, port) })
		}
		return err
	})
	change.Disruptive = true
	return change
}
