package aws_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

func (f *fixture) listZones() error {
	return errOf(f.ec2.DescribeAvailabilityZones(f.t.Context(), &ec2.DescribeAvailabilityZonesInput{}))
}

func (f *fixture) listBalancers() error {
	return errOf(f.elbv2.DescribeLoadBalancers(f.t.Context(), &elbv2.DescribeLoadBalancersInput{}))
}

func TestRequestsNeedThisRunsCredentials(t *testing.T) {
	f := start(t)
	keys := must(f.account.Config().Credentials.Retrieve(t.Context()))
	for code, provider := range map[string]sdk.CredentialsProvider{
		"MissingAuthenticationToken": sdk.AnonymousCredentials{},
		"InvalidClientTokenId":       aws.Of(simtest.Start(t, aws.Cloud()).Cloud).Config().Credentials,
		"SignatureDoesNotMatch":      credentials.NewStaticCredentialsProvider(keys.AccessKeyID, "wrong", keys.SessionToken),
	} {
		cfg := f.account.Config()
		cfg.Credentials = provider
		f.Expect(f.with(cfg).listBalancers()).To(beRefused(code))
		f.Expect(f.with(cfg).listZones()).To(HaveOccurred())
	}
	elsewhere := f.account.Config()
	elsewhere.Region = "eu-west-1"
	f.Expect(f.with(elsewhere).listZones()).To(beRefused("AuthFailure", "eu-west-1"))
	f.Expect(f.Calls.Counts().ByCall).To(BeEmpty())
}

func TestWhatIsNotSimulatedIsRefusedByName(t *testing.T) {
	f := start(t)
	f.Expect(errOf(f.ec2.DescribeVolumes(t.Context(), &ec2.DescribeVolumesInput{}))).To(beRefused("InvalidAction", "'DescribeVolumes'"))
	in := f.nlbInput("web")
	in.CustomerOwnedIpv4Pool = new("pool")
	f.Expect(errOf(f.elbv2.CreateLoadBalancer(t.Context(), in))).To(beRefused("InvalidQueryParameter", "CustomerOwnedIpv4Pool"))
	_, err := f.ec2.DescribeVpcs(t.Context(), &ec2.DescribeVpcsInput{}, ec2.WithSigV4SigningName("s3"))
	f.Expect(err).To(MatchError(ContainSubstring("StatusCode: 400")))
}

func TestEnvOverridesAmbientSettings(t *testing.T) {
	g, cloud := NewWithT(t), simtest.Start(t, aws.Cloud())
	t.Setenv("AWS_PROFILE", "production")
	t.Setenv("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:1")
	t.Setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")
	for _, variable := range cloud.Access().Env {
		if variable.File != nil {
			variable.Value = filepath.Join(t.TempDir(), variable.Value)
			g.Expect(os.WriteFile(variable.Value, variable.File, 0o600)).To(Succeed())
		}
		t.Setenv(variable.Name, variable.Value)
	}
	cfg := must(config.LoadDefaultConfig(t.Context()))
	client := sts.NewFromConfig(cfg)
	g.Expect(client.Options().BaseEndpoint).To(HaveValue(Equal(cloud.URL)))
	g.Expect(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")).To(Equal(cloud.URL))
	g.Expect(must(client.GetCallerIdentity(t.Context(), nil)).Account).To(HaveValue(Equal(aws.AccountID)))
	g.Expect(must(imds.NewFromConfig(cfg).GetRegion(t.Context(), nil)).Region).To(Equal("us-east-1"))
}

func (f *fixture) metadata() *imds.Client {
	return imds.New(imds.Options{Endpoint: f.URL, ClientEnableState: imds.ClientEnabled})
}

func TestMetadataNeedsAToken(t *testing.T) {
	f := start(t)
	send := func(method, path string, header http.Header) (int, string) {
		request := must(http.NewRequestWithContext(t.Context(), method, f.URL+"/latest/"+path, nil))
		request.Header = header
		response, err := http.DefaultClient.Do(request)
		f.Expect(err).NotTo(HaveOccurred())
		defer func() { f.Expect(response.Body.Close()).To(Succeed()) }()
		return response.StatusCode, string(must(io.ReadAll(response.Body)))
	}
	status := func(code int, _ string) int { return code }
	const ttl, instanceID = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "meta-data/instance-id"
	f.Expect(status(send("GET", instanceID, nil))).To(Equal(401))
	f.Expect(status(send("PUT", "api/token", http.Header{ttl: {"21601"}}))).To(Equal(400))
	f.Expect(status(send("PUT", "api/token", http.Header{ttl: {"60"}, "X-Forwarded-For": {"192.0.2.1"}}))).To(Equal(403))

	_, token := send("PUT", "api/token", http.Header{ttl: {"60"}})
	session := http.Header{"X-Aws-Ec2-Metadata-Token": {token}}
	_, id := send("GET", instanceID, session)
	f.Expect(id).To(Equal(f.account.ControllerInstance()))
	f.Expect(status(send("GET", "meta-data/iam/security-credentials/", session))).To(Equal(404), "no credentials without an instance profile")
	f.Clock.Advance(time.Minute)
	f.Expect(status(send("GET", instanceID, session))).To(Equal(401))
}

func TestInstanceProfileAssumesARole(t *testing.T) {
	f := start(t, aws.WithInstanceProfile())
	cfg := f.account.Config()
	cfg.Credentials = ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = f.metadata() })
	cfg.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), "arn:aws:iam::"+aws.AccountID+":role/other")
	f.Expect(*must(sts.NewFromConfig(cfg).GetCallerIdentity(t.Context(), nil)).Arn).To(ContainSubstring("assumed-role/other/"))
}

func TestUpstreamPolicy(t *testing.T) {
	f := start(t, aws.WithPolicy(aws.UpstreamPolicy()))
	web := f.nlb("web", v2types.Tag{Key: new("team"), Value: new("a")})
	f.Expect(f.account.Denied()).To(BeEmpty())

	tags := &elbv2.DescribeTagsInput{ResourceArns: []string{*web.arn}}
	f.Expect(errOf(f.elbv2.DescribeTags(t.Context(), tags))).To(beRefused("AccessDenied", "StatusCode: 403"))
	f.Expect(errOf(f.ec2.DescribeNetworkInterfaces(t.Context(), nil))).To(beRefused("UnauthorizedOperation"))
	f.Expect(must(f.admin().elbv2.DescribeTags(t.Context(), tags)).TagDescriptions[0].Tags).To(HaveLen(1))
	f.Expect(f.account.Denied()).To(Equal([]string{"ec2:DescribeNetworkInterfaces", "elasticloadbalancing:DescribeTags"}))
}

func TestKOpsPolicyNeedsTheLegacyTag(t *testing.T) {
	f := start(t, aws.WithKOps())
	key, ours, node := new("KubernetesCluster"), new("isobar"), f.nodes(1)[0]
	f.Expect(errOf(f.createGroup("web"))).To(beRefused("UnauthorizedOperation"))
	f.Expect(errOf(f.elbv2.CreateLoadBalancer(t.Context(), f.nlbInput("web", v2types.Tag{Key: key, Value: new("other")})))).To(beRefused("AccessDenied"))

	f.Expect(f.deleteGroup(f.group("web", ec2types.Tag{Key: key, Value: ours}))).To(Succeed())
	f.Expect(f.register(f.nlb("web", v2types.Tag{Key: key, Value: ours}).group, node)).To(Succeed())
	f.Expect(f.authorize(f.account.NodeSecurityGroup(), tcpFrom(80, "0.0.0.0/0"))).To(Succeed())

	f.Expect(f.deleteGroup(f.admin().group("foreign"))).To(beRefused("UnauthorizedOperation"))
	f.Expect(f.register(f.admin().nlb("foreign").group, node)).To(beRefused("AccessDenied"))
}

func TestTagsAtCreationNeedTheirOwnPermission(t *testing.T) {
	f := start(t, aws.WithPolicy(`{"Statement": [
		{"Effect": "Allow", "Action": "*", "Resource": "*"},
		{"Effect": "Deny", "Action": "EC2:CreateTags", "Resource": "*"}]}`))
	f.Expect(errOf(f.createGroup("web", ec2types.Tag{Key: new("a")}))).To(beRefused("UnauthorizedOperation", "ec2:CreateTags"))
	f.Expect(errOf(f.createGroup("web"))).To(Succeed())
}

func TestBadSettingsAreRefused(t *testing.T) {
	const statement = `{"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*", `
	for want, option := range map[string]aws.Option{
		"not an AWS region": aws.WithRegion("europe"),
		"NotAction":         aws.WithPolicy(statement + `"NotAction": "ec2:*"}}`),
		`duplicate field`:   aws.WithPolicy(statement + `"Effect": "Deny"}}`),
		"after top-level":   aws.WithPolicy(statement + `"Sid": "a"}} {"Statement": []}`),
		"aws:SourceIp":      aws.WithPolicy(statement + `"Condition": {"StringEquals": {"aws:SourceIp": "x"}}}}`),
	} {
		clock := &sim.Clock{}
		_, err := aws.Cloud(option)(sim.World{ClusterName: "isobar", Zones: 1, Clock: clock, Calls: sim.NewCalls(clock)})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
