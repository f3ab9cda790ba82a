package nlb

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
)

const (
	crossZone  = "load_balancing.cross_zone.enabled"
	logEnabled = "access_logs.s3.enabled"
	logBucket  = "access_logs.s3.bucket"
	logPrefix  = "access_logs.s3.prefix"

	attributesLost = "the target-group-attributes annotation has no effect"
)

// attributes are those of an NLB or of a target group.
type attributes map[string]string

// missingFrom gives the attributes that have does not hold.
func (a attributes) missingFrom(have attributes) attributes {
	missing := maps.Clone(a)
	maps.DeleteFunc(missing, func(key, value string) bool { return have[key] == value })
	return missing
}

func (a attributes) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(a)) {
		pairs = append(pairs, key+"="+a[key])
	}
	return strings.Join(pairs, ", ")
}

func (p *planner) planBalancerAttributes(ctx context.Context) error {
	have := attributes{crossZone: "false", logEnabled: "false"}
	if p.exists {
		out, err := p.ELBv2.DescribeLoadBalancerAttributes(ctx, &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: &p.have.arn})
		if api.Ignore(err, "LoadBalancerNotFound") != nil {
			return err
		} else if err == nil {
			for _, attribute := range out.Attributes {
				have[aws.ToString(attribute.Key)] = aws.ToString(attribute.Value)
			}
		}
		p.attributes.Replay(p.have.arn, have)
	}
	log := p.spec.AccessLog
	want := attributes{crossZone: strconv.FormatBool(p.spec.CrossZone), logEnabled: strconv.FormatBool(log.Enabled)}
	if log.Enabled {
		want[logBucket], want[logPrefix] = log.Bucket, log.Prefix
	}
	missing := want.missingFrom(have)
	if len(missing) == 0 {
		return nil
	}
	p.add(cloudprovider.Update, resource(p.req.Name), missing.String(), func(ctx context.Context) error {
		_, err := p.ELBv2.ModifyLoadBalancerAttributes(ctx, &elbv2.ModifyLoadBalancerAttributesInput{
			LoadBalancerArn: &p.have.arn,
			Attributes: cluster.Convert(want, func(key, value *string) elbtypes.LoadBalancerAttribute {
				return elbtypes.LoadBalancerAttribute{Key: key, Value: value}
			}),
		})
		return p.recordAttributes(p.have.arn, want, err)
	}, p.created)
	return nil
}

// missingGroupAttributes reads nothing unless the Service asks for attributes.
func (p *planner) missingGroupAttributes(ctx context.Context, arn string) (attributes, error) {
	want, have := attributes(p.spec.TargetGroupAttributes), attributes{}
	if len(want) == 0 {
		return want, nil
	}
	out, err := p.ELBv2.DescribeTargetGroupAttributes(ctx, &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: &arn})
	if api.Ignore(err, "TargetGroupNotFound") != nil {
		return nil, api.WarnIfDenied(p.req.Plan, err, attributesLost+" on existing target groups")
	} else if err == nil {
		for _, attribute := range out.Attributes {
			have[aws.ToString(attribute.Key)] = aws.ToString(attribute.Value)
		}
	}
	p.attributes.Replay(arn, have)
	return want.missingFrom(have), nil
}

func (p *planner) modifyGroupAttributes(ctx context.Context, arn string, want attributes) error {
	_, err := p.ELBv2.ModifyTargetGroupAttributes(ctx, &elbv2.ModifyTargetGroupAttributesInput{
		TargetGroupArn: &arn,
		Attributes: cluster.Convert(want, func(key, value *string) elbtypes.TargetGroupAttribute {
			return elbtypes.TargetGroupAttribute{Key: key, Value: value}
		}),
	})
	return api.WarnIfDenied(p.req.Plan, p.recordAttributes(arn, want, err), attributesLost)
}

func (p *planner) recordAttributes(arn string, written attributes, err error) error {
	if err == nil {
		p.attributes.Record(arn, func(read attributes) { maps.Copy(read, written) })
	}
	return err
}
