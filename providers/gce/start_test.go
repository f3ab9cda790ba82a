package gce_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"go.uber.org/goleak"
	"golang.org/x/oauth2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/providers/gce"
)

func (w *world) expectWorking() {
	w.t.Helper()
	w.Expect(w.lookup(w.addNodes(1, "")[0])).To(HaveField("Region", simgce.Region))
}

func TestStartsInEachWay(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]simgce.Option{
		"from the metadata server": {simgce.Setting("project-id"), simgce.Setting("local-zone"), simgce.Setting("network-name")},
		"by project number":        {simgce.Setting("project-id", simgce.ProjectNumber)},
		"with a token-url":         {simgce.TokenURL()},
	} {
		t.Run(name, func(t *testing.T) {
			w := newCloud(t, options...)
			w.options.Credentials, w.options.APIEndpoint = nil, ""
			w.Expect(w.calls(w.restart).Writes).To(BeZero())
			w.expectWorking()
			w.ensure(service())
		})
	}
}

func TestStartsWithDefaultCredentials(t *testing.T) {
	w := newCloud(t, simgce.Setting("token-url", "nil"))
	w.options.Credentials = nil
	for _, variable := range w.cloud.Access().Env {
		if variable.File != nil {
			variable.Value = filepath.Join(t.TempDir(), variable.Value)
			w.Expect(os.WriteFile(variable.Value, variable.File, 0o600)).To(Succeed())
		}
		t.Setenv(variable.Name, variable.Value)
	}
	w.restart()
	w.expectWorking()

	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	w.Expect(w.start()).To(advises("missing.json", "GOOGLE_APPLICATION_CREDENTIALS"))
}

func TestAConfigFileIsReadAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	w := newCloud(t)
	cfg := w.config()
	cfg.File = []byte("\ufeff" + strings.ReplaceAll(strings.Replace(string(cfg.File), "global]", "Global]\nunknown = 1\n", 1), "\n", "  \r\n"))
	w.Expect(gce.New(t.Context(), cfg, w.options)).NotTo(BeNil())
}

func TestAFailedStartGivesOneLineWithCauseAndFix(t *testing.T) {
	t.Parallel()
	noMetadata := func(w *world) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "<html>\nblocked\n</html>", http.StatusForbidden)
		}))
		t.Cleanup(server.Close)
		w.options.Credentials, w.options.MetadataEndpoint = nil, server.URL
	}
	for _, test := range []struct {
		cause, remedy string
		option        simgce.Option
		prepare       func(*world)
	}{
		{"has no zone us-central1-z", "us-central1-a", simgce.Setting("local-zone", "us-central1-z"), nil},
		{"has no zone us-central1", "local-zone", simgce.Setting("local-zone", "us-central1"), nil},
		{"read project nowhere", "project-id", simgce.Setting("project-id", "nowhere"), nil},
		{"compute.zones.list", "deploy/iam/gce.yaml", simgce.Permissions(roleWithout("zones.list")...), nil},
		{`cloud.conf: line 9: `, "that line", simgce.Setting("stack-type", "IPV5"), nil},
		{`"a,b" is not one name`, "that line", simgce.Setting("node-tags", "a,b"), nil},
		{"/compute/v1/", "that line", simgce.Setting("api-endpoint", "http://127.0.0.1:1/"), nil},
		{"project-id is not configured", "set project-id", simgce.Setting("project-id"), noMetadata},
		{"no access token", "service account", simgce.Setting("token-url"), noMetadata},
		{"401", "service account", simgce.Setting("token-url"), func(w *world) {
			w.options.Credentials = oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "expired"})
		}},
	} {
		w := newCloud(t, test.option)
		if test.prepare != nil {
			test.prepare(w)
		}
		w.Expect(w.start()).To(advises(test.cause, test.remedy))
	}
}

func TestFlagsWithoutBehaviourAreRefused(t *testing.T) {
	t.Parallel()
	w := newCloud(t, simgce.Setting("stack-type", "stop here"))
	for flag, want := range map[string]OmegaMatcher{
		"--enable-l4-deny-firewall":                        advises("--enable-l4-deny-firewall is not supported", "remove"),
		"--enable-gke-tenant-controller":                   advises("not supported", "remove"),
		"--cloud-provider-gce-lb-src-cidrs=10.0.0.0/8,::1": advises(`"::1" is not an IPv4 range`, "35.191"),
		"--enable-l4-deny-firewall=false":                  advises("stop here", "that line"),
	} {
		flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
		var factory cloudprovider.Factory
		for _, provider := range cloudprovider.Registered() {
			if provider.Name == gce.Name {
				factory = provider.Setup(flags)
			}
		}
		w.Expect(flags.Parse([]string{flag})).To(Succeed())
		w.Expect(factory(t.Context(), w.config())).Error().To(want)
	}
}

func TestNoGoroutineOutlivesTheContext(t *testing.T) {
	w := newCloud(t)
	w.options.Credentials = nil
	before := goleak.IgnoreCurrent()
	w.restart()
	w.addNodes(1, "")
	w.ensure(service(internal))
	w.fault(sim.Fault{Call: "firewalls.list", Delay: lateBy, OnHit: w.crash})
	w.Expect(w.syncOnly(service())).To(MatchError(context.Canceled))
	goleak.VerifyNone(t, before)
}
