package compute

import (
	"cmp"
	"strings"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// check is a health check of either collection.
type check interface {
	resource
	probe() sim.Probe
}

// useCheck resolves the list of health checks of a pool or a backend service.
func useCheck[T check](c *call, links []string, collection string) (err error) {
	if len(links) > 1 {
		return invalid("resource.healthChecks", links, "Only one health check may be specified.")
	}
	if len(links) == 1 {
		_, err = use[T](c, "resource.healthChecks", &links[0], collection, collection+".useReadOnly")
	}
	return err
}

// Timing holds the numbers that both kinds of health check have.
type Timing struct {
	CheckIntervalSec   int32 `json:"checkIntervalSec"`
	TimeoutSec         int32 `json:"timeoutSec"`
	HealthyThreshold   int32 `json:"healthyThreshold"`
	UnhealthyThreshold int32 `json:"unhealthyThreshold"`
}

func (t *Timing) admitTiming() error {
	err := cmp.Or(
		bound("resource.checkIntervalSec", &t.CheckIntervalSec, 5, 300),
		bound("resource.timeoutSec", &t.TimeoutSec, 5, 300),
		bound("resource.healthyThreshold", &t.HealthyThreshold, 2, 10),
		bound("resource.unhealthyThreshold", &t.UnhealthyThreshold, 2, 10))
	if err == nil && t.TimeoutSec > t.CheckIntervalSec {
		return invalid("resource.timeoutSec", t.TimeoutSec, "Must not be greater than checkIntervalSec.")
	}
	return err
}

// HTTPTarget is what an HTTP health check asks for.
type HTTPTarget struct {
	Host        string `json:"host,omitempty"`
	Port        int32  `json:"port"`
	RequestPath string `json:"requestPath"`
}

func (t *HTTPTarget) admitTarget() error {
	if t.RequestPath = cmp.Or(t.RequestPath, "/"); !strings.HasPrefix(t.RequestPath, "/") {
		return invalid("resource.requestPath", t.RequestPath, "Must start with a slash.")
	}
	return bound("resource.port", &t.Port, 80, highestPort)
}

// legacyCheck is one of httpHealthChecks, the only kind that a pool can use.
type legacyCheck struct {
	Meta
	Timing
	HTTPTarget
}

func (l *legacyCheck) quota() Quota     { return HealthChecks }
func (l *legacyCheck) probe() sim.Probe { return sim.Probe{Port: l.Port, Path: l.RequestPath} }

func (l *legacyCheck) admit(*call, resource) error { return cmp.Or(l.admitTiming(), l.admitTarget()) }

type healthCheck struct {
	Meta
	Timing
	Type            string     `json:"type"`
	HTTPHealthCheck *httpCheck `json:"httpHealthCheck,omitempty"`
	LogConfig       *logConfig `json:"logConfig,omitempty"`
}

type httpCheck struct {
	HTTPTarget
	PortSpecification string `json:"portSpecification,omitempty"`
	ProxyHeader       string `json:"proxyHeader"`
}

type logConfig struct {
	Enable bool `json:"enable"`
}

func (h *healthCheck) quota() Quota { return HealthChecks }

func (h *healthCheck) probe() sim.Probe {
	return sim.Probe{Port: h.HTTPHealthCheck.Port, Path: h.HTTPHealthCheck.RequestPath}
}

func (h *healthCheck) admit(*call, resource) error {
	if h.Type != "HTTP" || h.HTTPHealthCheck == nil {
		return invalid("resource.type", h.Type, "Only the type HTTP, with the field httpHealthCheck, is simulated.")
	}
	return cmp.Or(
		h.admitTiming(),
		h.HTTPHealthCheck.admitTarget(),
		choose("resource.httpHealthCheck.portSpecification", new(h.HTTPHealthCheck.PortSpecification), "USE_FIXED_PORT"),
		choose("resource.httpHealthCheck.proxyHeader", &h.HTTPHealthCheck.ProxyHeader, "NONE"))
}
