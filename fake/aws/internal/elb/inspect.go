package elb

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (*balancer) Kind() string { return "clb" }

// Targets have no port, because all listeners share the instances.
func (b *balancer) Targets() []balancing.Target { return b.targetsOn(0) }

func (b *balancer) targetsOn(port int32) []balancing.Target {
	probe, _ := b.healthCheck.probe()
	return account.Map(b.instances, func(i *ec2.Instance) balancing.Target { return balancing.Target{Instance: i, Port: port, Probe: probe} })
}

func (b *balancer) Forward(packet sim.Packet) *balancing.Forwarding {
	found := listenerOn(b.listeners, packet.Port)
	if found == nil || packet.Protocol != v1.ProtocolTCP {
		return nil
	}
	l := found.Listener
	return &balancing.Forwarding{
		Description: fmt.Sprintf("%s %d to instance port %s %d", l.Protocol, l.LoadBalancerPort, l.InstanceProtocol, l.InstancePort),
		Targets:     b.targetsOn(l.InstancePort),
	}
}
