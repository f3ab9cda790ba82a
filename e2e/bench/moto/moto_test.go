//go:build peers

// Package moto compares the AWS simulator with moto, through the same SDK calls.
package moto

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

const instances = 10

var (
	rate = bench.PerSecond("calls")
	// roundTrip leaves out the SDK's own work, which is most of a call to the simulator.
	roundTrip = bench.Metric{Name: "round trip", Unit: "µs"}
)

func BenchmarkAWSSimulator(b *testing.B) {
	balancers := bench.Scaled(b, 50)
	bench.Run(b, bench.Row{
		Work:    fmt.Sprintf("one SDK client creates, reads and deletes %d network load balancers over %d instances", balancers, instances),
		Metrics: []bench.Metric{rate, roundTrip},
		Targets: []bench.Target{bench.Beats("moto", rate, 20)},
		Contenders: []bench.Contender{
			{Name: bench.Isobar, Run: func(b *testing.B) bench.Sample { return measure(b, startSimulator(b, balancers), balancers) }},
			{Name: "moto", Run: func(b *testing.B) bench.Sample { return measure(b, startMoto(b), balancers) }},
		},
	})
}

func startSimulator(b *testing.B, balancers int) sdk.Config {
	cloud := simtest.Start(b, aws.Cloud(aws.WithQuotas(aws.Quotas{NetworkLoadBalancers: balancers})))
	for range instances {
		if _, err := cloud.Fleet.Add(sim.InstanceSpec{}); err != nil {
			b.Fatal(err)
		}
	}
	return aws.Of(cloud.Cloud).Config()
}

func startMoto(b *testing.B) sdk.Config {
	port := peer.FreePort(b)
	peer.Command{Name: "moto_server", Args: []string{"--host", "127.0.0.1", "--port", port}}.Start(b).AwaitOutput(b, "Running on")
	config := sdk.Config{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:" + port), Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	client := ec2.NewFromConfig(config)
	if _, err := client.RunInstances(b.Context(), &ec2.RunInstancesInput{ImageId: new("ami-12345678"), MinCount: new(int32(instances)), MaxCount: new(int32(instances))}); err != nil {
		b.Fatal(err)
	}
	return config
}

// measure warms up first, because moto loads each service on its first call.
func measure(b *testing.B, config sdk.Config, balancers int) bench.Sample {
	c, transport := &client{B: b}, awshttp.NewBuildableClient()
	var waited time.Duration
	config.HTTPClient = smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		defer func(sent time.Time) { waited += time.Since(sent) }(time.Now())
		return transport.Do(request)
	})
	c.ec2, c.elb = ec2.NewFromConfig(config), elbv2.NewFromConfig(config)
	c.lifecycle(1)
	c.calls, waited = 0, 0
	start := time.Now()
	c.lifecycle(balancers)
	return bench.Sample{rate: float64(c.calls) / time.Since(start).Seconds(), roundTrip: float64(waited.Microseconds()) / float64(c.calls)}
}

// client makes the calls that a controller manager makes.
type client struct {
	*testing.B
	ec2   *ec2.Client
	elb   *elbv2.Client
	calls int
}

func call[In, Out, Options any](c *client, method func(context.Context, *In, ...func(*Options)) (*Out, error), in *In) *Out {
	c.calls++
	out, err := method(c.Context(), in)
	if err != nil {
		c.Fatal(err)
	}
	return out
}

type balancer struct{ arn, targetGroup, securityGroup *string }

func (c *client) lifecycle(count int) {
	var made []balancer
	for i := range count {
		made = append(made, c.create(fmt.Sprint("web-", i)))
	}
	for _, lb := range made {
		call(c, c.elb.DescribeLoadBalancers, &elbv2.DescribeLoadBalancersInput{LoadBalancerArns: []string{*lb.arn}})
		call(c, c.elb.DescribeListeners, &elbv2.DescribeListenersInput{LoadBalancerArn: lb.arn})
		call(c, c.elb.DescribeTargetGroups, &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: lb.arn})
		call(c, c.ec2.DescribeSecurityGroups, &ec2.DescribeSecurityGroupsInput{GroupIds: []string{*lb.securityGroup}})
		health := call(c, c.elb.DescribeTargetHealth, &elbv2.DescribeTargetHealthInput{TargetGroupArn: lb.targetGroup})
		if got := len(health.TargetHealthDescriptions); got != instances {
			c.Fatalf("%d targets are registered, not %d", got, instances)
		}
	}
	for _, lb := range made {
		call(c, c.elb.DeleteLoadBalancer, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: lb.arn})
		call(c, c.elb.DeleteTargetGroup, &elbv2.DeleteTargetGroupInput{TargetGroupArn: lb.targetGroup})
		call(c, c.ec2.DeleteSecurityGroup, &ec2.DeleteSecurityGroupInput{GroupId: lb.securityGroup})
	}
}

func (c *client) create(name string) balancer {
	var targets []v2types.TargetDescription
	for _, reservation := range call(c, c.ec2.DescribeInstances, &ec2.DescribeInstancesInput{}).Reservations {
		for _, instance := range reservation.Instances {
			targets = append(targets, v2types.TargetDescription{Id: instance.InstanceId})
		}
	}
	subnet := call(c, c.ec2.DescribeSubnets, &ec2.DescribeSubnetsInput{}).Subnets[0]
	port := new(int32(80))

	var lb balancer
	lb.securityGroup = call(c, c.ec2.CreateSecurityGroup, &ec2.CreateSecurityGroupInput{GroupName: &name, Description: &name, VpcId: subnet.VpcId}).GroupId
	call(c, c.ec2.AuthorizeSecurityGroupIngress, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: lb.securityGroup, IpPermissions: []ec2types.IpPermission{
		{IpProtocol: new("tcp"), FromPort: port, ToPort: port, IpRanges: []ec2types.IpRange{{CidrIp: new("0.0.0.0/0")}}},
	}})
	lb.arn = call(c, c.elb.CreateLoadBalancer, &elbv2.CreateLoadBalancerInput{
		Name: &name, Type: v2types.LoadBalancerTypeEnumNetwork, Subnets: []string{*subnet.SubnetId}, SecurityGroups: []string{*lb.securityGroup},
	}).LoadBalancers[0].LoadBalancerArn
	lb.targetGroup = call(c, c.elb.CreateTargetGroup, &elbv2.CreateTargetGroupInput{
		Name: &name, Protocol: v2types.ProtocolEnumTcp, Port: port, VpcId: subnet.VpcId,
	}).TargetGroups[0].TargetGroupArn
	call(c, c.elb.RegisterTargets, &elbv2.RegisterTargetsInput{TargetGroupArn: lb.targetGroup, Targets: targets[:instances]})
	call(c, c.elb.CreateListener, &elbv2.CreateListenerInput{
		LoadBalancerArn: lb.arn, Protocol: v2types.ProtocolEnumTcp, Port: port,
		DefaultActions: []v2types.Action{{Type: v2types.ActionTypeEnumForward, TargetGroupArn: lb.targetGroup}},
	})
	return lb
}
