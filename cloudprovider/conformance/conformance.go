// Package conformance checks a provider against the contract of package
// cloudprovider, for the capabilities that it declares.
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, func(t *testing.T) conformance.Harness {
//			return conformance.Harness{Provider: newProvider(t), Instances: known}
//		})
//	}
//
// The checks play the controllers' part, so they need no cluster. They create
// load balancers and routes, and delete them again even when they fail. None
// opens a connection to an instance or a load balancer.
package conformance

import (
	"context"
	"errors"
	"slices"
	"testing"
)

// ErrSkipped matches the error of a check that needs a capability which the
// provider lacks, or a hook which the harness lacks.
var ErrSkipped = errors.New("skipped")

// Run runs each check as a subtest, one at a time, on a harness of its own.
func Run(t *testing.T, newHarness func(t *testing.T) Harness) {
	t.Helper()
	for _, check := range Checks() {
		t.Run(check.Name, func(t *testing.T) {
			switch err := check.Run(t.Context(), newHarness(t)); {
			case errors.Is(err, ErrSkipped):
				t.Skip(err) //nolint:forbidigo // Capabilities and hooks are optional.
			case err != nil:
				t.Error(err)
			}
		})
	}
}

// Check is one rule of the contract.
type Check struct {
	// Name is the capability and the rule, such as "Routes/Create".
	Name string

	body func(*session)
}

// Checks gives all checks, for a test framework other than package testing or
// for a provider that is known to fail some.
func Checks() []Check {
	return slices.Concat(instanceChecks(), balancerChecks(), deletionChecks(), routeChecks())
}

// Run gives nil if the provider passes, and otherwise what it did wrong or
// [ErrSkipped].
func (c Check) Run(ctx context.Context, harness Harness) error {
	if err := harness.validate(); err != nil {
		return err
	}
	s := &session{Harness: harness.withDefaults()}
	err := s.attempt(ctx, c.body)
	for _, undo := range slices.Backward(s.undo) {
		// A real account would be charged for what an interrupted run left.
		undoErr := s.attempt(context.WithoutCancel(ctx), func(*session) { undo() })
		if undoErr != nil && errors.Is(err, ErrSkipped) {
			err = nil // A skip must not hide a failure to clean up.
		}
		err = errors.Join(err, undoErr)
	}
	return err
}
