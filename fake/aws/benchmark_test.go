package aws_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		clock := &sim.Clock{}
		must(aws.Cloud()(sim.World{ClusterName: "isobar", Zones: 3, Clock: clock, Calls: sim.NewCalls(clock)}))
	}
}

// BenchmarkLargeAccount times the simulator alone: the SDK would take longer to read a reply than that.
func BenchmarkLargeAccount(b *testing.B) {
	const instances, balancers, targetsEach = 5000, 500, 500
	cloud := simtest.Start(b, aws.Cloud(aws.WithQuotas(aws.Quotas{NetworkLoadBalancers: balancers, RulesPerSecurityGroup: 2 * balancers})))
	f := attach(b, cloud)
	nodes := f.nodes(instances)
	var live sim.Live
	for _, node := range nodes {
		live.Nodes = append(live.Nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.NodeName}})
	}
	var last nlb
	for i := range balancers {
		uid := fmt.Sprintf("%031x", i)
		live.Services = append(live.Services, &v1.Service{ObjectMeta: metav1.ObjectMeta{UID: types.UID(uid)}})
		last = f.nlb("a"+uid, v2types.Tag{Key: new(clusterTag)}, v2types.Tag{Key: new("kubernetes.io/service-name"), Value: &uid})
		f.Expect(f.register(last.group, nodes[:targetsEach]...)).To(Succeed())
		f.Expect(f.authorize(f.account.NodeSecurityGroup(), tcpFrom(nodePort+1+int32(i), "0.0.0.0/0"))).To(Succeed())
	}
	f.Expect(f.authorize(f.account.NodeSecurityGroup(), tcpFrom(nodePort, "0.0.0.0/0"))).To(Succeed())

	config := f.account.Config()
	config.HTTPClient = smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		reply := httptest.NewRecorder()
		cloud.ServeHTTP(reply, request)
		return nil, fmt.Errorf("status %d", reply.Code)
	})
	unread, ctx := f.with(config), b.Context()
	for name, call := range map[string]func() error{
		"all instances": func() error { return errOf(unread.ec2.DescribeInstances(ctx, nil)) },
		"instance by name": func() error {
			return errOf(unread.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: filter("private-dns-name", nodes[0].NodeName)}))
		},
		"page of load balancers": unread.listBalancers,
		"register":               func() error { return unread.register(last.group, nodes[0]) },
		"target health": func() error {
			return errOf(unread.elbv2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: last.group}))
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := call(); !strings.HasSuffix(err.Error(), "status 200") {
					b.Fatal(err)
				}
			}
		})
	}
	for name, inspect := range map[string]func(){
		"status": func() { cloud.LoadBalancers() },
		"leaks":  func() { f.Expect(cloud.Leaks(live)).To(BeEmpty()) },
		"trace":  func() { f.Expect(f.trace("203.0.113.7", last.hostname, 80).Err()).To(Succeed()) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				inspect()
			}
		})
	}
}
