package manager

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

type metrics struct {
	running      *prometheus.GaugeVec
	calls, paced *prometheus.CounterVec
	duration     *prometheus.HistogramVec
}

func newMetrics(registerer prometheus.Registerer) metrics {
	with := promauto.With(registerer)
	return metrics{
		running: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "running_managed_controllers", Help: "1 for each controller that is running.",
		}, []string{"name", "manager"}),
		calls: with.NewCounterVec(prometheus.CounterOpts{
			Name: "isobar_cloud_calls_total", Help: "Requests to the cloud, by action and result.",
		}, []string{"action", "result"}),
		paced: with.NewCounterVec(prometheus.CounterOpts{
			Name: "isobar_cloud_call_paced_seconds_total", Help: "Time that requests waited for the cloud's rate limits.",
		}, []string{"action"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "isobar_cloud_call_duration_seconds", Help: "Length of requests to the cloud.",
			Buckets: prometheus.ExponentialBuckets(0.01, 4, 8),
		}, []string{"action"}),
	}
}

func (m metrics) observeCall(call cloudprovider.Call) {
	m.calls.WithLabelValues(call.Action, string(call.Result)).Inc()
	m.paced.WithLabelValues(call.Action).Add(max(call.Paced, 0).Seconds())
	m.duration.WithLabelValues(call.Action).Observe(call.Duration.Seconds())
}
