package nlb

import (
	"cmp"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/config"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
)

const protocolTLS = "TLS"

type healthCheck struct {
	// path is empty for TCP.
	protocol, port, path         string
	interval, healthy, unhealthy int32
}

// timeout is nil for AWS's default of up to 10 s, which AWS refuses with a shorter interval.
func (h healthCheck) timeout() *int32 {
	if h.interval >= 10 {
		return nil
	}
	return new(h.interval - 1)
}

// settings are those of a target group.
type settings struct {
	nodePort int32
	protocol string
	health   healthCheck
}

// healthPort gives the port that the health checks reach.
func (s settings) healthPort() int32 {
	if s.health.port == annotation.TrafficPort {
		return s.nodePort
	}
	port, _ := strconv.ParseInt(s.health.port, 10, 32)
	return int32(port)
}

// sameName reports whether the settings that go into a group's name agree.
func (s settings) sameName(other settings) bool {
	return s.nodePort == other.nodePort && s.protocol == other.protocol &&
		s.health.protocol == other.health.protocol && s.health.interval == other.health.interval
}

// route is what one port of a Service needs: a listener and a target group.
type route struct {
	port        int32
	protocol    string
	certificate string
	group       settings
}

func wantedRoutes(spec *lb.Spec, cfg *config.Global) ([]route, error) {
	if spec.Protocol == v1.ProtocolUDP && spec.TargetGroupAttributes[annotation.PreserveClientIP] == "false" {
		return nil, annotation.Invalid("target-group-attributes", annotation.PreserveClientIP+"=false", "true for UDP")
	}
	var routes []route
	for _, port := range spec.Ports {
		r := route{port: port.Port, protocol: string(port.Protocol), group: settings{port.NodePort, string(port.Protocol), wantedHealth(spec, cfg)}}
		if spec.TerminatesTLS(port) {
			if r.protocol, r.certificate = protocolTLS, spec.Certificate; spec.BackendProtocol == "ssl" {
				r.group.protocol = protocolTLS
			}
		}
		routes = append(routes, r)
	}
	return routes, nil
}

func wantedHealth(spec *lb.Spec, cfg *config.Global) healthCheck {
	asked, base := spec.Health, healthCheck{"TCP", annotation.TrafficPort, "/", 30, 3, 3}
	if spec.LocalPort != 0 {
		base = healthCheck{"HTTP", itoa(spec.LocalPort), lb.LocalPath, 10, 2, 2}
	} else if cfg.ProbeMode.Shared {
		asked.Protocol, asked.Port, asked.Path = "HTTP", itoa(int32(cfg.ProbePort)), string(cfg.ProbePath)
	}
	check := healthCheck{
		cmp.Or(asked.Protocol, base.protocol), cmp.Or(asked.Port, base.port), cmp.Or(asked.Path, base.path),
		cmp.Or(asked.Interval, base.interval), cmp.Or(asked.Healthy, base.healthy), cmp.Or(asked.Unhealthy, base.unhealthy),
	}
	if check.protocol == "TCP" {
		check.path = ""
	}
	return check
}
