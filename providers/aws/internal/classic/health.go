package classic

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/config"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
)

type healthCheck struct {
	// target is as in "HTTP:10256/healthz".
	target                                string
	interval, timeout, healthy, unhealthy int32
}

func (h healthCheck) String() string {
	return fmt.Sprintf("%s every %d s, timeout %d s, thresholds %d and %d", h.target, h.interval, h.timeout, h.healthy, h.unhealthy)
}

func healthCheckOf(raw *elbtypes.HealthCheck) healthCheck {
	protocol, rest, _ := strings.Cut(aws.ToString(raw.Target), ":")
	return healthCheck{
		target:   strings.ToUpper(protocol) + ":" + rest,
		interval: aws.ToInt32(raw.Interval), timeout: aws.ToInt32(raw.Timeout),
		healthy: aws.ToInt32(raw.HealthyThreshold), unhealthy: aws.ToInt32(raw.UnhealthyThreshold),
	}
}

func wantedHealth(spec *lb.Spec, cfg *config.Global) (healthCheck, error) {
	asked := spec.Health
	check := healthCheck{
		target:   healthTarget(spec, cfg),
		interval: cmp.Or(asked.Interval, 10), timeout: cmp.Or(asked.Timeout, 5),
		healthy: cmp.Or(asked.Healthy, 2), unhealthy: cmp.Or(asked.Unhealthy, 6),
	}
	if check.timeout >= check.interval {
		return check, annotation.Invalid("healthcheck-timeout", strconv.Itoa(int(check.timeout)),
			fmt.Sprintf("less than the healthcheck-interval of %d", check.interval))
	}
	return check, nil
}

func healthTarget(spec *lb.Spec, cfg *config.Global) string {
	asked := spec.Health
	protocol, port, path := "TCP", spec.Ports[0].NodePort, "/"
	switch {
	case spec.LocalPort != 0:
		if protocol, path = "HTTP", lb.LocalPath; asked.Port != annotation.TrafficPort {
			port = spec.LocalPort
		}
	case cfg.ProbeMode.Shared:
		protocol, port, path = "HTTP", int32(cfg.ProbePort), string(cfg.ProbePath)
	case spec.BackendEncrypts:
		protocol = "SSL"
	}
	if asked.Port == "" || asked.Port == annotation.TrafficPort {
		asked.Port = strconv.Itoa(int(port))
	}
	target := cmp.Or(asked.Protocol, protocol) + ":" + asked.Port
	if strings.HasPrefix(target, "HTTP") {
		target += cmp.Or(asked.Path, path)
	}
	return target
}

func (p *planner) planHealth(want healthCheck) {
	if p.have.health == want {
		return
	}
	p.update("health check "+want.String(), func(ctx context.Context) error {
		_, err := p.ELB.ConfigureHealthCheck(ctx, &elb.ConfigureHealthCheckInput{
			LoadBalancerName: &p.req.Name,
			HealthCheck: &elbtypes.HealthCheck{
				Target: &want.target, Interval: &want.interval, Timeout: &want.timeout,
				HealthyThreshold: &want.healthy, UnhealthyThreshold: &want.unhealthy,
			},
		})
		return err
	}, func(b *balancer) { b.health = want })
}
