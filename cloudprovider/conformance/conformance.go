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
func (c Check) Run(ctx context.Context, harness Harness) (err error) {
	if err := harness.validate(); err != nil {
		return err
	}
	s := &session{Harness: harness.withDefaults()}
	// A real account would be charged for what an interruption, a panic or a
	// hook's t.Fatal left.
	defer func() { err = s.cleanUp(context.WithoutCancel(ctx), err) }()
	return s.attempt(ctx, c.body)
}

// cleanUp adds its own failures to the check's.
func (s *session) cleanUp(ctx context.Context, err error) error {
	for _, undo := range slices.Backward(s.undo) {
		undoErr := s.attempt(ctx, func(*session) { undo() })
		if undoErr != nil && errors.Is(err, ErrSkipped) {
			err = nil // A skip must not hide a failure to clean up.
		}
		err = errors.Join(err, undoErr)
	}
	return err
}
