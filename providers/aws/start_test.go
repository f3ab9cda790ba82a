package aws_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/providers/aws"
)

func (w *world) options() aws.Options {
	return aws.Options{Endpoint: w.URL, MetadataEndpoint: w.URL, Credentials: w.account.Config().Credentials, Unpaced: true}
}

func (w *world) start(opts aws.Options, lines ...string) (cloudprovider.Interface, error) {
	cfg := w.ProviderConfig()
	cfg.File = []byte(strings.Join(append([]string{"[Global]"}, lines...), "\n"))
	return aws.New(w.t.Context(), cfg, opts)
}

func (w *world) offInstance() []string {
	return []string{"Zone = us-east-1a", "VPC = " + w.account.VPC(), "SubnetID = subnet-1", "KubernetesClusterID = isobar"}
}

func TestStartFailuresNameCauseAndFix(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cause, fix string
		stage      func(w *world, opts *aws.Options) []string
	}{
		{"cloud.conf: line 3", "cloud config", func(*world, *aws.Options) []string { return []string{"", "NLBSecurityGroupMode = Sometimes"} }},
		{"no AWS credentials", "IAM role", func(_ *world, opts *aws.Options) []string {
			opts.Credentials = sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) { return sdk.Credentials{}, errors.New("none") })
			return nil
		}},
		{"AuthFailure", "credentials", func(_ *world, opts *aws.Options) []string {
			opts.Credentials = credentials.NewStaticCredentialsProvider("AKIAEXAMPLE", "wrong", "")
			return nil
		}},
		{"eu-west-1", "egion", func(*world, *aws.Options) []string { return []string{"Region = eu-west-1"} }},
		{"no region", "set Region", func(_ *world, opts *aws.Options) []string {
			opts.MetadataEndpoint = ""
			return nil
		}},
		{"cannot tell the cluster's VPC", "set VPC, SubnetID", func(_ *world, opts *aws.Options) []string {
			opts.MetadataEndpoint = ""
			return []string{"Region = us-east-1"}
		}},
		{"no subnet of the VPC vpc-0", "Region", func(w *world, _ *aws.Options) []string { return append(w.offInstance(), "VPC = vpc-0") }},
		{"no cluster ID", "KubernetesClusterID", func(w *world, _ *aws.Options) []string {
			must(w.ec2.DeleteTags(t.Context(), &ec2.DeleteTagsInput{Resources: []string{w.account.ControllerInstance()}, Tags: []ec2types.Tag{{Key: new(clusterTag)}}}))
			return nil
		}},
		{"UnauthorizedOperation", "allow ec2:DescribeInstances", func(w *world, _ *aws.Options) []string {
			w.Expect(w.account.SetPolicy(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:*","Resource":"*"}]}`)).To(Succeed())
			return nil
		}},
	} {
		w := newWorld(t)
		opts := w.options()
		lines := c.stage(w, &opts)
		_, err := w.start(opts, lines...)
		w.Expect(err).To(And(MatchError(ContainSubstring(c.cause)), Not(MatchError(ContainSubstring("\n"))), remedied(c.fix)))
	}
}

func TestClusterIsFoundFromTheInstanceAlone(t *testing.T) {
	t.Parallel()
	// Under kOps' policy, writes work only if the legacy tag was noticed.
	w := newWorld(t, simaws.WithKOps())
	w.lbs, _ = must(w.start(w.options())).LoadBalancers()
	svc := w.service("web")
	w.ensure(svc)
	w.expectServing(svc)
}

func TestRoleAndServiceOverride(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var mu sync.Mutex
	var seen []string
	spy := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			mu.Lock()
			seen = append(seen, strings.TrimSpace(fmt.Sprintln(name, r.Header.Get("x-amz-source-account"), r.Header.Get("x-amz-source-arn"))))
			mu.Unlock()
			w.ServeHTTP(rw, r)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	const source = "arn:aws:eks:us-east-1:123456789012:cluster/isobar"
	opts := w.options()
	opts.Endpoint, opts.MetadataEndpoint = spy("default"), ""
	must(w.start(opts, append(w.offInstance(), "RoleARN = arn:aws:iam::123456789012:role/ccm", "SourceARN = "+source,
		`[ServiceOverride "1"]`, "Service = ec2", "Region = us-east-1", "SigningRegion = us-east-1", "SigningName = ec2", "URL = "+spy("override"))...))
	w.Expect(seen).To(HaveExactElements("default 123456789012 "+source, "override"))
}

func TestProductionReadsTheEnvironment(t *testing.T) {
	w := newWorld(t)
	for _, env := range w.Access().Env {
		if env.File != nil {
			env.Value = filepath.Join(t.TempDir(), env.Value)
			w.Expect(os.WriteFile(env.Value, env.File, 0o600)).To(Succeed())
		}
		t.Setenv(env.Name, env.Value)
	}
	w.provider = must(w.start(aws.Options{}))
	w.Expect(w.lookup(w.nodes...)).To(HaveEach(HaveField("Err", BeNil())))
}
