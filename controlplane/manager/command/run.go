package command

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/internal/version"
)

// apiPatience lets an API server that is starting with this Pod come up.
const apiPatience = 10 * time.Second

// run is the controller manager proper. A signal ends it without an error.
func run(ctx context.Context, s *settings) error {
	klog.FromContext(ctx).Info("Starting", "version", version.String(), "provider", s.upstream.KubeCloudShared.CloudProvider.Name)
	if err := serveAndLead(ctx, s); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func serveAndLead(ctx context.Context, s *settings) error {
	base, err := kubernetes.NewForConfig(s.cluster)
	if err != nil {
		return fmt.Errorf("make an API client: %w", err)
	}
	if err := checkAccess(ctx, base, "nodes"); err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	s.manager.Metrics = registry
	health := newHealth()
	if err := serve(ctx, s, health, registry); err != nil {
		return err
	}

	clients := manager.Clients{Base: s.cluster}
	if s.upstream.KubeCloudShared.UseServiceAccountCredentials {
		clients.As = clientbuilder.NewDynamicClientBuilder(rest.AnonymousClientConfig(s.cluster), base.CoreV1(), metav1.NamespaceSystem).Config
	}
	// The caches come before the Lease, so that a standby can take over at once.
	m, err := warmManager(ctx, s, base, clients)
	if err != nil {
		return err
	}
	health.ready.Store(true)
	if !s.generic.LeaderElection.LeaderElect {
		return m.Run(ctx)
	}

	work := m.Run
	if s.generic.LeaderMigrationEnabled {
		// kube-controller-manager holds this Lease while it runs cloud controllers.
		work = func(ctx context.Context) error { return lead(ctx, s, s.generic.LeaderMigration.LeaderName, nil, m.Run) }
	}
	return lead(ctx, s, s.generic.LeaderElection.ResourceName, health.leader, work)
}

func warmManager(ctx context.Context, s *settings, base kubernetes.Interface, clients manager.Clients) (*manager.Manager, error) {
	m, err := manager.New(ctx, s.factory, clients, s.manager)
	if err == nil && m.WatchesServices() {
		err = checkAccess(ctx, base, "services")
	}
	if err == nil {
		err = m.AwaitCaches(ctx)
	}
	return m, err
}

// checkAccess turns what would be a cache that never fills into an error.
func checkAccess(ctx context.Context, client kubernetes.Interface, resource string) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, apiPatience/20, apiPatience, true, func(ctx context.Context) (bool, error) {
		err := client.CoreV1().RESTClient().Get().Resource(resource).Param("limit", "1").Do(ctx).Error()
		if last == nil || ctx.Err() == nil {
			last = err
		}
		return err == nil || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err), nil
	})
	switch {
	case last == nil || ctx.Err() != nil:
		return err
	case apierrors.IsForbidden(last):
		return cloudprovider.WithRemedy(last, "bind a role that allows list and watch on "+resource)
	default:
		return cloudprovider.WithRemedy(fmt.Errorf("reach the API server: %w", last), "check the address and credentials in --kubeconfig")
	}
}

// readOnly gives a client configuration that cannot write, whatever its roles allow.
func readOnly(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnlyTransport{next} })
	return config
}

type readOnlyTransport struct{ next http.RoundTripper }

func (t readOnlyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, errors.New("this command does not write to the cluster")
	}
	return t.next.RoundTrip(request)
}
