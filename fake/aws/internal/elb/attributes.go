package elb

import (
	"cmp"

	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
)

// attributes are all set on a load balancer. A request replaces those that it has.
type attributes struct {
	CrossZoneLoadBalancing *crossZone
	AccessLog              *accessLog
	ConnectionDraining     *connectionDraining
	ConnectionSettings     *connectionSettings
}

type crossZone struct {
	Enabled bool
}

type accessLog struct {
	Enabled        bool
	S3BucketName   *string
	S3BucketPrefix *string
	EmitInterval   *int32
}

type connectionDraining struct {
	Enabled bool
	Timeout *int32
}

type connectionSettings struct {
	IdleTimeout int32
}

func defaultAttributes() attributes {
	return attributes{&crossZone{}, &accessLog{}, &connectionDraining{Timeout: new(int32(300))}, &connectionSettings{IdleTimeout: 60}}
}

type attributesBody struct {
	Attributes attributes `xml:"LoadBalancerAttributes" query:"required"`
}

func (s *Service) describeAttributes(b *balancer, _ *named) (attributesBody, error) {
	return attributesBody{b.attributes}, nil
}

type modifyAttributesInput struct {
	named
	attributesBody
}

func (s *Service) modifyAttributes(b *balancer, in *modifyAttributesInput) (attributesBody, error) {
	sent, held := in.Attributes, b.attributes
	next := attributes{
		cmp.Or(sent.CrossZoneLoadBalancing, held.CrossZoneLoadBalancing), cmp.Or(sent.AccessLog, held.AccessLog),
		cmp.Or(sent.ConnectionDraining, held.ConnectionDraining), cmp.Or(sent.ConnectionSettings, held.ConnectionSettings),
	}
	next.ConnectionDraining.Timeout = cmp.Or(next.ConnectionDraining.Timeout, defaultAttributes().ConnectionDraining.Timeout)
	if next.AccessLog.Enabled {
		next.AccessLog.EmitInterval = cmp.Or(next.AccessLog.EmitInterval, new(int32(60)))
	}
	err := cmp.Or(
		next.AccessLog.check(),
		balancing.CheckRange("connectionDraining.timeout", next.ConnectionDraining.Timeout, 1, 3600),
		balancing.CheckRange("connectionSettings.idleTimeout", &next.ConnectionSettings.IdleTimeout, 1, 4000),
	)
	if err == nil {
		b.attributes = next
	}
	return in.attributesBody, err
}

func (l *accessLog) check() error {
	if l.EmitInterval != nil && *l.EmitInterval != 5 && *l.EmitInterval != 60 {
		return balancing.Invalid("The access log's EmitInterval must be 5 or 60, not %d", *l.EmitInterval)
	}
	if l.Enabled && (l.S3BucketName == nil || *l.S3BucketName == "") {
		return balancing.Conflict("An enabled access log needs an S3BucketName")
	}
	return nil
}
