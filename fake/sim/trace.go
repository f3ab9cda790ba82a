package sim

import (
	"fmt"
	"net/netip"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// Packet is the first packet of a connection to a load balancer.
type Packet struct {
	From netip.Addr
	// Address is the load balancer's hostname or IP.
	Address  string
	Port     int32
	Protocol v1.Protocol
}

// Stage is a kind of step on a packet's way.
type Stage string

// The stages, in their usual order.
const (
	StageLoadBalancer Stage = "load balancer"
	StageListener     Stage = "listener"
	StageFirewall     Stage = "firewall"
	StageBackend      Stage = "backend"
	StageNodePort     Stage = "node port"
	StagePod          Stage = "pod"
)

// Hop is one step on a packet's way.
type Hop struct {
	Stage Stage `json:"stage"`
	// Detail names the resource or rule that passed or dropped the packet.
	Detail  string `json:"detail"`
	Dropped bool   `json:"dropped,omitempty"`
}

// Arrival is a packet as it reaches an instance.
type Arrival struct {
	NodeName string
	Port     int32
	// Passthrough is true if the packet still has the load balancer's address
	// and port, and false if it was sent on to a port of the instance.
	Passthrough bool
}

// Trace is the way of a packet. A load balancer may pick any of its healthy
// backends, so the packet counts as dropped if the way to any one is closed.
type Trace struct {
	Hops []Hop `json:"hops"`
	// Arrivals are the instances that the load balancer may pick.
	Arrivals []Arrival `json:"-"`
}

// Pass records a step that let the packet through.
func (t *Trace) Pass(stage Stage, format string, args ...any) {
	t.Hops = append(t.Hops, Hop{Stage: stage, Detail: fmt.Sprintf(format, args...)})
}

// Drop gives the trace, ended by the step that dropped the packet.
func (t *Trace) Drop(stage Stage, format string, args ...any) Trace {
	return Trace{Hops: append(t.Hops, Hop{Stage: stage, Detail: fmt.Sprintf(format, args...), Dropped: true})}
}

// Err is nil if no step dropped the packet, and else names the one that did.
func (t Trace) Err() error {
	for _, hop := range t.Hops {
		if hop.Dropped {
			return fmt.Errorf("dropped at the %s: %s", hop.Stage, hop.Detail)
		}
	}
	return nil
}

// String gives one line per hop.
func (t Trace) String() string {
	var text strings.Builder
	for _, hop := range t.Hops {
		verdict := "ok"
		if hop.Dropped {
			verdict = "DROP"
		}
		fmt.Fprintf(&text, "%-4s  %-13s  %s\n", verdict, hop.Stage, hop.Detail)
	}
	return text.String()
}
