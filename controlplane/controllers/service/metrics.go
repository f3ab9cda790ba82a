package service

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	backendUpdates, backendErrors prometheus.Counter
	backendLatencies              []prometheus.Histogram
	drift                         *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer) metrics {
	with := promauto.With(registerer)
	latency := func(name string) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: "Length of one load balancer's backend update.", Buckets: prometheus.ExponentialBuckets(1, 2, 15),
		})
	}
	return metrics{
		backendUpdates: with.NewCounter(prometheus.CounterOpts{Name: "service_controller_loadbalancer_sync_total", Help: "Backend updates."}),
		backendErrors:  with.NewCounter(prometheus.CounterOpts{Name: "service_controller_nodesync_error_total", Help: "Backend updates that failed."}),
		// No pass over all load balancers exists, so dashboards get one figure under both names.
		backendLatencies: []prometheus.Histogram{
			latency("service_controller_nodesync_latency_seconds"),
			latency("service_controller_update_loadbalancer_host_latency_seconds"),
		},
		drift: with.NewCounterVec(prometheus.CounterOpts{
			Name: "isobar_load_balancer_drift_total", Help: "Audits that found a load balancer changed, by what was done about it.",
		}, []string{"action"}),
	}
}

func (m metrics) observeBackendUpdate(took time.Duration, err error) {
	m.backendUpdates.Inc()
	for _, latency := range m.backendLatencies {
		latency.Observe(took.Seconds())
	}
	if err != nil {
		m.backendErrors.Inc()
	}
}
