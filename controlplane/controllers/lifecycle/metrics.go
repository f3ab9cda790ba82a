package lifecycle

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

type metrics struct {
	passDuration prometheus.Histogram
	answers      *prometheus.CounterVec
	halted       prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) metrics {
	with := promauto.With(registerer)
	return metrics{
		passDuration: with.NewHistogram(prometheus.HistogramOpts{
			Name:    "cloud_node_lifecycle_controller_monitor_nodes_duration_seconds",
			Help:    "Length of a pass over the Nodes.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
		}),
		answers: with.NewCounterVec(prometheus.CounterOpts{
			Name: "cloud_node_lifecycle_controller_cloud_provider_calls_total",
			Help: "Answers about the instances of Nodes that are not Ready. Many share one cloud call.",
		}, []string{"operation", "result"}),
		halted: with.NewGauge(prometheus.GaugeOpts{
			Name: "isobar_halted_node_deletions",
			Help: "Nodes that are kept although not found, because the cloud has shown no instance of this cluster.",
		}),
	}
}

func (m metrics) countAnswer(err error) {
	result := "error"
	switch {
	case err == nil:
		result = "success"
	case errors.Is(err, cloudprovider.InstanceNotFound):
		result = "instance_not_found"
	case errors.Is(err, context.Canceled):
		result = "canceled"
	case errors.Is(err, cloudprovider.ErrNotOurs), errors.Is(err, cloudprovider.ErrHandledElsewhere):
		return
	}
	m.answers.WithLabelValues("instance_exists", result).Inc()
}
