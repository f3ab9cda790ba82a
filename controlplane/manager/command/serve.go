package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // Work queue, client and election metrics.
	"k8s.io/component-base/metrics/prometheus/slis"
	_ "k8s.io/component-base/metrics/prometheus/version" // kubernetes_build_info.
	"k8s.io/controller-manager/app"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// leaderOverrun is how long a leader may outlive its Lease before it is unhealthy.
const leaderOverrun = 20 * time.Second

// health says nothing of the cloud: a restart cures no outage there.
type health struct {
	leader *leaderelection.HealthzAdaptor
	// ready is true once the provider has started and the caches are full.
	ready atomic.Bool
}

func newHealth() *health {
	return &health{leader: leaderelection.NewLeaderHealthzAdaptor(leaderOverrun)}
}

func (h *health) checkReady(*http.Request) error {
	if !h.ready.Load() {
		return errors.New("the provider and the caches are starting")
	}
	return nil
}

// serve answers health checks and metrics over HTTPS until ctx ends.
func serve(ctx context.Context, s *settings, h *health, ours prometheus.Gatherer) error {
	o := s.upstream
	if o.SecureServing.BindPort == 0 {
		return nil
	}
	var serving *server.SecureServingInfo
	var authentication server.AuthenticationInfo
	var authorization server.AuthorizationInfo
	if err := o.SecureServing.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
		return fmt.Errorf("make a serving certificate: %w", err)
	}
	if err := o.SecureServing.SecureServingOptions.ApplyTo(&serving); err != nil {
		return cloudprovider.WithRemedy(err, "check --secure-port, --bind-address and the --tls flags")
	}
	if err := errors.Join(o.Authentication.ApplyTo(&authentication, serving, nil), o.Authorization.ApplyTo(&authorization)); err != nil {
		return cloudprovider.WithRemedy(err, "bind the Role extension-apiserver-authentication-reader of kube-system")
	}

	checks := http.NewServeMux()
	healthz.InstallHandler(checks, h.leader)
	healthz.InstallLivezHandler(checks, h.leader)
	healthz.InstallReadyzHandler(checks, healthz.NamedCheck("caches", h.checkReady))
	mux := app.NewBaseHandler(&s.generic.Debugging, checks)
	mux.Handle("/livez", checks)
	mux.Handle("/readyz", checks)
	mux.Unregister("/metrics")
	mux.Handle("/metrics", promhttp.HandlerFor(prometheus.Gatherers{legacyregistry.DefaultGatherer, ours}, promhttp.HandlerOpts{}))
	slis.SLIMetricsWithReset{}.Install(mux)

	if _, _, err := serving.Serve(app.BuildHandlerChain(mux, &authorization, &authentication), 0, ctx.Done()); err != nil {
		return fmt.Errorf("serve health and metrics: %w", err)
	}
	return nil
}
