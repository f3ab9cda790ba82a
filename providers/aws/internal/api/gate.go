package api

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go/middleware"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/internal/pace"
)

const (
	// requestTimeout ends a request that hangs, which others may be sharing.
	requestTimeout = 30 * time.Second
	// headroom keeps our buckets behind AWS's, which see each request a little later.
	headroom = 0.98
)

func bucket(name string, size int, perSecond float64) pace.Bucket {
	return pace.Bucket{Name: name, Size: size, PerSecond: perSecond * headroom}
}

// bucketsOf gives the buckets that AWS documents for an action, slowest first.
// EC2 has one per action. Each ELB API has one per class and one over all.
func bucketsOf(api, operation string) []pace.Bucket {
	read := strings.HasPrefix(operation, "Describe")
	switch api {
	case "ec2":
		switch {
		case operation == "DescribeInstanceTopology":
			return []pace.Bucket{bucket(operation, 1, 1)}
		case read:
			return []pace.Bucket{bucket(operation, 100, 20)}
		case operation == "CreateTags", operation == "DeleteTags":
			return []pace.Bucket{bucket(operation, 100, 10)}
		}
		return []pace.Bucket{bucket(operation, 50, 5)}
	case "elb", "elbv2":
		class := bucket(api+" writes", 20, 3)
		switch {
		case read:
			class = bucket(api+" reads", 40, 10)
		case strings.HasPrefix(operation, "Register"), strings.HasPrefix(operation, "Deregister"):
			class = bucket(api+" registration", 20, 4)
		case operation == "CreateLoadBalancer", strings.HasSuffix(operation, "Subnets"):
			class = bucket(api+" resource-intensive", 10, 0.2)
		}
		return []pace.Bucket{class, bucket(api, 40, 10)}
	}
	return nil
}

// resendable reports whether a request that broke is sent again at once. No
// write is: a second try that succeeds would hide that the first can still land.
// Nor is the topology call, whose one token a second others are waiting for.
func resendable(api, operation string) bool {
	return api == "sts" || (strings.HasPrefix(operation, "Describe") && operation != "DescribeInstanceTopology")
}

// gate is the SDK middleware that sends each request through the pacer.
type gate struct {
	pacer *pace.Pacer
	paced bool
}

func newGate(cfg cloudprovider.Config, paced bool) *gate {
	return &gate{pacer: pace.New(cfg, classify), paced: paced}
}

func (g *gate) install(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Pace", g.handle), middleware.After)
}

func (g *gate) handle(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
	out middleware.InitializeOutput, metadata middleware.Metadata, err error,
) {
	api, iamPrefix := namesOf(middleware.GetServiceID(ctx))
	operation := middleware.GetOperationName(ctx)
	err = g.pacer.Do(ctx, g.action(api, operation), func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		out, metadata, err = next.HandleInitialize(ctx, in)
		return err
	})
	if err != nil {
		err = explain(err, iamPrefix+":"+operation)
	}
	return out, metadata, err
}

// namesOf gives an API's short name, and its prefix in IAM policies.
func namesOf(serviceID string) (api, iamPrefix string) {
	switch serviceID {
	case elb.ServiceID:
		return "elb", elbFamily
	case elbv2.ServiceID:
		return "elbv2", elbFamily
	case ec2.ServiceID:
		return "ec2", "ec2"
	}
	return "sts", "sts"
}

func (g *gate) action(api, operation string) pace.Action {
	action := pace.Action{Name: api + ":" + operation, Idempotent: resendable(api, operation)}
	if g.paced {
		action.Buckets = bucketsOf(api, operation)
	}
	return action
}
