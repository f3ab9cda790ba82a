package query

import (
	"fmt"
	"net/http"
)

// Error is a refusal in AWS's terms.
type Error struct {
	Code    string
	Message string
}

// Errorf returns an [*Error].
func Errorf(code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NotSimulated refuses something that AWS may well accept.
func NotSimulated(format string, args ...any) error {
	return Errorf("NotSimulated", format+" is not simulated", args...)
}

// Error implements error.
func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Status gives the HTTP status that AWS sends with the code.
func (e *Error) Status() int {
	switch e.Code {
	case "AuthFailure":
		return http.StatusUnauthorized
	case "UnauthorizedOperation", "AccessDenied", "InvalidClientTokenId", "SignatureDoesNotMatch", "MissingAuthenticationToken":
		return http.StatusForbidden
	case "InvalidConfigurationRequest":
		return http.StatusConflict
	case "InternalError", "InternalFailure", "ServerInternal":
		return http.StatusInternalServerError
	case "RequestLimitExceeded", "Unavailable", "ServiceUnavailable":
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}
