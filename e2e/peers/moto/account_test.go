//go:build peers

package moto_test

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/providers/aws"
)

const (
	region    = "us-east-1"
	clusterID = "demo"
)

// account is a running moto that holds a cluster's network and three instances.
type account struct {
	*WithT
	t     *testing.T
	url   string
	keys  sdk.CredentialsProvider
	ec2   *ec2.Client
	elb   *elb.Client
	elbv2 *elbv2.Client

	vpc, subnet, nodeGroup, certificate string
	nodes                               []cloudprovider.Node
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startMoto ends by making moto check signatures and the published IAM policy.
func startMoto(t *testing.T) *account {
	t.Helper()
	port := peer.FreePort(t)
	moto := peer.Command{Name: "moto_server", Args: []string{"--host", "127.0.0.1", "--port", port}, Env: peer.Environ("MOTO_EC2_LOAD_DEFAULT_AMIS=false")}.Start(t)
	moto.AwaitOutput(t, "Running on")
	a := &account{WithT: NewWithT(t), t: t, url: "http://127.0.0.1:" + port}

	var made struct {
		ID          string `xml:"CreateAccessKeyResult>AccessKey>AccessKeyId"`
		Secret      string `xml:"CreateAccessKeyResult>AccessKey>SecretAccessKey"`
		Certificate string `xml:"UploadServerCertificateResult>ServerCertificateMetadata>Arn"`
	}
	policy := string(must(os.ReadFile(filepath.Join(peer.Root(t), "deploy", "iam", "aws.json"))))
	for _, request := range []url.Values{
		{"Action": {"CreateUser"}, "UserName": {"ccm"}},
		{"Action": {"PutUserPolicy"}, "UserName": {"ccm"}, "PolicyName": {"isobar"}, "PolicyDocument": {policy}},
		{"Action": {"CreateAccessKey"}, "UserName": {"ccm"}},
		{"Action": {"UploadServerCertificate"}, "ServerCertificateName": {"web"}, "CertificateBody": {"body"}, "PrivateKey": {"key"}},
	} {
		request.Set("Version", "2010-05-08")
		a.Expect(xml.Unmarshal(a.post("/", "application/x-www-form-urlencoded", request.Encode()), &made)).To(Succeed())
	}
	a.keys, a.certificate = credentials.NewStaticCredentialsProvider(made.ID, made.Secret, ""), made.Certificate
	cfg := sdk.Config{Region: region, BaseEndpoint: &a.url, Credentials: a.keys}
	a.ec2, a.elb, a.elbv2 = ec2.NewFromConfig(cfg), elb.NewFromConfig(cfg), elbv2.NewFromConfig(cfg)
	a.buildCluster()
	a.post("/moto-api/reset-auth", "text/plain", "0")
	a.Expect(a.ec2.DescribeVpcs(t.Context(), nil)).Error().To(MatchError(ContainSubstring("AccessDenied")))
	return a
}

// post needs no SDK. Moto tells that a request is for IAM from its credential scope.
func (a *account) post(path, contentType, body string) []byte {
	a.t.Helper()
	request := must(http.NewRequestWithContext(a.t.Context(), http.MethodPost, a.url+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=setup/20200101/"+region+"/iam/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	a.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = response.Body.Close() }()
	a.Expect(response).To(HaveHTTPStatus(http.StatusOK))
	return must(io.ReadAll(response.Body))
}

func (a *account) buildCluster() {
	ctx := a.t.Context()
	a.vpc = *must(a.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")})).Vpc.VpcId
	gateway := must(a.ec2.CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{})).InternetGateway.InternetGatewayId
	must(a.ec2.AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{VpcId: &a.vpc, InternetGatewayId: gateway}))
	table := must(a.ec2.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: &a.vpc})).RouteTable.RouteTableId
	must(a.ec2.CreateRoute(ctx, &ec2.CreateRouteInput{RouteTableId: table, DestinationCidrBlock: new("0.0.0.0/0"), GatewayId: gateway}))
	a.nodeGroup = *must(a.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{VpcId: &a.vpc, GroupName: new("nodes"), Description: new("nodes")})).GroupId

	tagged := []string{*table, a.nodeGroup}
	for i, zone := range []string{region + "a", region + "b", region + "c"} {
		a.subnet = *must(a.ec2.CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: &a.vpc, AvailabilityZone: &zone, CidrBlock: new(fmt.Sprintf("10.0.%d.0/24", i))})).Subnet.SubnetId
		must(a.ec2.AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: table, SubnetId: &a.subnet}))
		instance := must(a.ec2.RunInstances(ctx, &ec2.RunInstancesInput{
			ImageId: new("ami-12345678"), InstanceType: ec2types.InstanceTypeM5Large, MinCount: new(int32(1)), MaxCount: new(int32(1)),
			SubnetId: &a.subnet, SecurityGroupIds: []string{a.nodeGroup},
		})).Instances[0]
		tagged = append(tagged, a.subnet, *instance.InstanceId)
		a.nodes = append(a.nodes, cloudprovider.Node{Name: *instance.PrivateDnsName, ProviderID: "aws:///" + zone + "/" + *instance.InstanceId})
	}
	must(a.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: tagged, Tags: []ec2types.Tag{{Key: new("kubernetes.io/cluster/" + clusterID), Value: new("owned")}}}))
}

// provider makes a new one, so that what it plans comes from moto and not from its memory.
func (a *account) provider() cloudprovider.Interface {
	a.t.Helper()
	file := fmt.Sprintf("[Global]\nRegion = %s\nVPC = %s\nSubnetID = %s\nKubernetesClusterID = %s\n", region, a.vpc, a.subnet, clusterID)
	provider, err := aws.New(a.t.Context(),
		cloudprovider.Config{File: []byte(file), ClusterName: "kubernetes", Clock: clock.RealClock{}, ObserveCall: func(cloudprovider.Call) {}},
		aws.Options{Endpoint: a.url, Credentials: a.keys, Unpaced: true})
	a.Expect(err).NotTo(HaveOccurred())
	return provider
}
