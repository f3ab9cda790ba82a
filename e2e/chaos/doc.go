// Package chaos turns the test kit on Isobar's own providers and controllers.
//
// Crash tests break every cloud call of every operation in turn. Random runs mix
// edits, fleet churn, drift, faults and restarts from a seed. `go test` runs a
// share of both, and `make chaos` all of them.
package chaos
