package cloudprovider

import (
	"errors"
	"fmt"
	"time"
)

// InstanceNotFound means that the cloud answered, in full, that the instance
// does not exist. It can lead to the Node's deletion, so an error, a partial
// answer or an unreachable zone must never be reported as this.
var InstanceNotFound = errors.New("instance not found") //nolint:errname,gochecknoglobals,revive,staticcheck // The name that Kubernetes providers know.

// These errors are matched with [errors.Is], and may be wrapped.
var (
	// ErrNotOurs marks a Node of another provider, region or project.
	ErrNotOurs = errors.New("not managed by this provider")
	// ErrHandledElsewhere marks an object that is left to another controller.
	ErrHandledElsewhere = errors.New("handled by another controller")
	// ErrNotPermitted marks a call that the credentials do not allow.
	ErrNotPermitted = errors.New("not permitted")
	// ErrInvalid matches the errors made by [Invalid].
	ErrInvalid = errors.New("invalid")
	// ErrPending matches the errors made by [Pending].
	ErrPending = errors.New("pending")
	// ErrThrottled matches the errors made by [Throttled].
	ErrThrottled = errors.New("throttled")
	// ErrRefused matches the errors made by [Refused], [Invalid], [Throttled]
	// and [NotPermitted]: the call is known to have had no effect.
	ErrRefused = errors.New("refused")
)

// Invalid reports a fault in the object itself, which is not tried again until
// it is edited. The text names the field, its value and what is allowed.
func Invalid(format string, args ...any) error {
	return &markedError{fmt.Errorf(format, args...), []error{ErrInvalid, ErrRefused}}
}

// Refused marks err as the cloud's answer that it did nothing. Any other
// failure of a create is assumed to be able to take effect later.
func Refused(err error) error {
	return &markedError{err, []error{ErrRefused}}
}

// NotPermitted marks err as a denied permission.
func NotPermitted(err error) error {
	return &markedError{err, []error{ErrNotPermitted, ErrRefused}}
}

// Pending reports that the cloud is still working, which is no failure. The
// controller comes back after the delay.
func Pending(after time.Duration, err error) error {
	return &retryError{&markedError{err, []error{ErrPending}}, after}
}

// Throttled reports that a rate limit turned the call away. The controller
// comes back after the delay.
func Throttled(after time.Duration, err error) error {
	return &retryError{&markedError{err, []error{ErrThrottled, ErrRefused}}, after}
}

// RetryAfter gives the delay of a [Pending] or [Throttled] error.
func RetryAfter(err error) (time.Duration, bool) {
	if retry, ok := errors.AsType[*retryError](err); ok {
		return retry.after, true
	}
	return 0, false
}

// WithRemedy adds what the operator should do about err, such as "raise the
// quota of load balancers".
func WithRemedy(err error, remedy string) error {
	return &remedyError{err, remedy}
}

// Remedy gives the advice added by [WithRemedy], or "".
func Remedy(err error) string {
	if advised, ok := errors.AsType[*remedyError](err); ok {
		return advised.remedy
	}
	return ""
}

// markedError matches extra sentinels and keeps its cause's text.
type markedError struct {
	error
	marks []error
}

func (e *markedError) Unwrap() []error { return append([]error{e.error}, e.marks...) }

type retryError struct {
	error
	after time.Duration
}

func (e *retryError) Unwrap() error { return e.error }

type remedyError struct {
	error
	remedy string
}

func (e *remedyError) Unwrap() error { return e.error }
