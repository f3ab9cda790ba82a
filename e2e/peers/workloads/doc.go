// Package workloads runs public manifests, Helm, kubectl and kube-scheduler
// against `isobar up`.
package workloads
