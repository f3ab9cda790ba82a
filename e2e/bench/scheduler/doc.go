// Package scheduler compares Isobar's scheduler with kube-scheduler, and
// measures what an idle cluster costs.
package scheduler
