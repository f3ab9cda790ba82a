package orphans

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	// firstSearch leaves the cloud's quota to the Services while a leader starts.
	firstSearch   = 2 * time.Minute
	searchTimeout = 5 * time.Minute
)

// NewReporter returns a controller that looks for orphans once a period, and
// reports them in Events and a metric.
func NewReporter(env controllers.Env, lister cloudprovider.LoadBalancerLister, period time.Duration) loop.Controller {
	cached := env.Informers.Core().V1().Services().Lister()
	services := func(context.Context) ([]*v1.Service, error) { return cached.List(labels.Everything()) }
	count := promauto.With(env.Metrics).NewGauge(prometheus.GaugeOpts{
		Name: "isobar_orphaned_load_balancers", Help: "Load balancers that have no Service; NaN while that is unknown.",
	})
	count.Set(math.NaN())

	reporter := loop.NewPeriodic(loop.Options{Name: "orphans", Clock: env.Clock, MinBackoff: firstSearch, MaxBackoff: period}, period, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, searchTimeout)
		defer cancel()
		survey, err := Find(ctx, lister, services)
		if err != nil {
			count.Set(math.NaN())
			klog.FromContext(ctx).Info("Orphaned load balancers are unknown", "err", err)
			if errors.Is(err, cloudprovider.ErrNotPermitted) {
				return nil
			}
			return err
		}
		count.Set(float64(len(survey.Orphans)))
		if n := len(survey.Orphans); n > 0 {
			env.Warn(controllers.ClusterReference(), "OrphanedLoadBalancers", cloudprovider.WithRemedy(
				fmt.Errorf("load balancers without a Service: %d, among them %s", n, survey.Orphans[0].Name), "see `cloud-controller-manager orphans`"))
		}
		return nil
	})
	reporter.TriggerAfter(min(firstSearch, period))
	return reporter
}
