package compute

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// Reason is the cause of an error, as errors[].reason gives it.
type Reason string

// The reasons that the simulator gives by itself.
const (
	AlreadyExists       Reason = "alreadyExists"
	AuthError           Reason = "authError"
	BackendError        Reason = "backendError"
	ConditionNotMet     Reason = "conditionNotMet"
	Forbidden           Reason = "forbidden"
	InMultipleGroups    Reason = "instanceInMultipleLoadBalancedIgs"
	InUse               Reason = "resourceInUseByAnotherResource"
	Invalid             Reason = "invalid"
	MemberAlreadyExists Reason = "memberAlreadyExists"
	MemberNotFound      Reason = "memberNotFound"
	NotFound            Reason = "notFound"
	NotReady            Reason = "resourceNotReady"
	QuotaExceeded       Reason = "quotaExceeded"
	RateLimitExceeded   Reason = "rateLimitExceeded"
	WrongSubnetwork     Reason = "wrongSubnetwork"
	// NotSimulated is the simulator's own. Its status is not 404, which a client
	// would take as proof that a resource is gone.
	NotSimulated Reason = "notSimulated"
)

// errorKind is how one reason looks in a reply and in an operation.
type errorKind struct {
	reason Reason
	status int
	code   string
}

func errorKinds() []errorKind {
	return []errorKind{
		{AlreadyExists, http.StatusConflict, "RESOURCE_ALREADY_EXISTS"},
		{AuthError, http.StatusUnauthorized, "UNAUTHENTICATED"},
		{BackendError, http.StatusServiceUnavailable, "INTERNAL_ERROR"},
		{ConditionNotMet, http.StatusPreconditionFailed, "CONDITION_NOT_MET"},
		{Forbidden, http.StatusForbidden, "PERMISSIONS_ERROR"},
		{InMultipleGroups, http.StatusBadRequest, "INSTANCE_IN_MULTIPLE_LOAD_BALANCED_IGS"},
		{InUse, http.StatusBadRequest, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"},
		{Invalid, http.StatusBadRequest, "INVALID_FIELD_VALUE"},
		{MemberAlreadyExists, http.StatusBadRequest, "MEMBER_ALREADY_EXISTS"},
		{MemberNotFound, http.StatusBadRequest, "MEMBER_NOT_FOUND"},
		{NotFound, http.StatusNotFound, "RESOURCE_NOT_FOUND"},
		{NotReady, http.StatusBadRequest, "RESOURCE_NOT_READY"},
		{NotSimulated, http.StatusBadRequest, "UNSUPPORTED_OPERATION"},
		{QuotaExceeded, http.StatusForbidden, "QUOTA_EXCEEDED"},
		{RateLimitExceeded, http.StatusForbidden, "RATE_LIMIT_EXCEEDED"},
		{"userRateLimitExceeded", http.StatusForbidden, "USER_RATE_LIMIT_EXCEEDED"},
		{WrongSubnetwork, http.StatusBadRequest, "WRONG_SUBNETWORK"},
	}
}

// Error is a refusal by the API.
type Error struct {
	Status  int
	Reason  Reason
	Message string
	// code is what an operation gives in place of the reason.
	code string
}

// Error implements error.
func (e *Error) Error() string { return fmt.Sprintf("%s: %s", e.Reason, e.Message) }

// Errorf gives an error with the status that goes with the reason, or with the
// operation code given in its place. For an unknown one the status is 500.
func Errorf(reason Reason, format string, args ...any) *Error {
	kind := errorKind{reason, http.StatusInternalServerError, string(reason)}
	for _, known := range errorKinds() {
		if known.reason == reason || known.code == string(reason) {
			kind = known
		}
	}
	return &Error{Status: kind.status, Reason: kind.reason, code: kind.code, Message: fmt.Sprintf(format, args...)}
}

// AsError gives err as the API reports it. Any other error is an internal one.
func AsError(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return Errorf("internalError", "%v", err)
}

func notFound(path Path) error {
	return Errorf(NotFound, "The resource '%s' was not found", path)
}

func notReady(path Path) error {
	return Errorf(NotReady, "The resource '%s' is not ready", path)
}

func inUse(used, user resource) error {
	return Errorf(InUse, "The %s resource '%s' is already being used by '%s'",
		strings.TrimPrefix(used.meta().Kind, "compute#"), used.meta().path, user.meta().path)
}

func malformed(err error) error {
	return Errorf(Invalid, "Invalid JSON payload received. %v", err)
}

func invalid(field string, value any, why string, args ...any) error {
	return Errorf(Invalid, "Invalid value for field '%s': '%v'. %s", field, value, fmt.Sprintf(why, args...))
}
