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

	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

// attributes leave the settings of a feature that is off at zero.
type attributes struct {
	crossZone   bool
	idleTimeout int32
	draining    draining
	log         accessLog
}

type draining struct {
	enabled bool
	timeout int32
}

type accessLog struct {
	enabled        bool
	bucket, prefix string
	minutes        int32
}

// defaultAttributes are those of a CLB that the API has just made.
func defaultAttributes() attributes { return attributes{idleTimeout: 60} }

func attributesOf(raw *elbtypes.LoadBalancerAttributes) attributes {
	a := defaultAttributes()
	if zones := raw.CrossZoneLoadBalancing; zones != nil {
		a.crossZone = zones.Enabled
	}
	if settings := raw.ConnectionSettings; settings != nil {
		a.idleTimeout = aws.ToInt32(settings.IdleTimeout)
	}
	if d := raw.ConnectionDraining; d != nil && d.Enabled {
		a.draining = draining{true, aws.ToInt32(d.Timeout)}
	}
	if log := raw.AccessLog; log != nil && log.Enabled {
		a.log = accessLog{true, aws.ToString(log.S3BucketName), aws.ToString(log.S3BucketPrefix), aws.ToInt32(log.EmitInterval)}
	}
	return a
}

// wantedAttributes keeps what is there for the settings that are left to AWS.
func wantedAttributes(spec *lb.Spec, have attributes) attributes {
	want := attributes{crossZone: spec.CrossZone, idleTimeout: cmp.Or(spec.IdleTimeout, defaultAttributes().idleTimeout)}
	if spec.Draining {
		want.draining = draining{true, cmp.Or(spec.DrainTimeout, have.draining.timeout)}
	}
	if log := spec.AccessLog; log.Enabled {
		minutes, _ := strconv.ParseInt(log.Minutes, 10, 32)
		want.log = accessLog{true, log.Bucket, log.Prefix, cmp.Or(int32(minutes), have.log.minutes)}
	}
	return want
}

func (p *planner) planAttributes(ctx context.Context) error {
	have := defaultAttributes()
	if p.exists {
		out, err := p.ELB.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: &p.req.Name})
		if api.Ignore(err, "LoadBalancerNotFound") != nil {
			return err
		}
		if err == nil && out.LoadBalancerAttributes != nil {
			have = attributesOf(out.LoadBalancerAttributes)
		}
		p.attributes.Replay(p.req.Name, &have)
	}
	want := wantedAttributes(p.spec, have)
	if want == have {
		return nil
	}
	raw, details := difference(have, want)
	p.update(strings.Join(details, ", "), func(ctx context.Context) error {
		_, err := p.ELB.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{LoadBalancerName: &p.req.Name, LoadBalancerAttributes: raw})
		if err == nil {
			p.attributes.Record(p.req.Name, func(a *attributes) { *a = want })
		}
		return err
	}, nil)
	return nil
}

func difference(have, want attributes) (raw *elbtypes.LoadBalancerAttributes, details []string) {
	raw = &elbtypes.LoadBalancerAttributes{}
	if have.crossZone != want.crossZone {
		raw.CrossZoneLoadBalancing = &elbtypes.CrossZoneLoadBalancing{Enabled: want.crossZone}
		details = append(details, fmt.Sprintf("cross-zone %t", want.crossZone))
	}
	if have.idleTimeout != want.idleTimeout {
		raw.ConnectionSettings = &elbtypes.ConnectionSettings{IdleTimeout: &want.idleTimeout}
		details = append(details, fmt.Sprintf("idle timeout %d s", want.idleTimeout))
	}
	if d := want.draining; have.draining != d {
		raw.ConnectionDraining = &elbtypes.ConnectionDraining{Enabled: d.enabled, Timeout: optional.Of(d.timeout)}
		details = append(details, fmt.Sprintf("connection draining %t", d.enabled))
	}
	if log := want.log; have.log != log {
		raw.AccessLog = &elbtypes.AccessLog{Enabled: log.enabled}
		if log.enabled {
			raw.AccessLog = &elbtypes.AccessLog{Enabled: true, S3BucketName: &log.bucket, S3BucketPrefix: &log.prefix, EmitInterval: optional.Of(log.minutes)}
		}
		details = append(details, fmt.Sprintf("access log %t", log.enabled))
	}
	return raw, details
}
