package query

// Dialect is a form of the protocol: EC2 has one of its own.
type Dialect int

// The dialects.
const (
	Standard Dialect = iota
	EC2
)

// Codes are a dialect's error codes for what any action can fail on.
type Codes struct {
	Missing, Invalid, Unknown                   string
	Throttled, Denied                           string
	Unsigned, UnknownKey, BadSignature, Expired string
	Internal                                    string
}

// Codes gives the dialect's common error codes.
func (d Dialect) Codes() Codes {
	if d == EC2 {
		return Codes{
			Missing: "MissingParameter", Invalid: "InvalidParameterValue", Unknown: "UnknownParameter",
			Throttled: "RequestLimitExceeded", Denied: "UnauthorizedOperation",
			Unsigned: "AuthFailure", UnknownKey: "AuthFailure", BadSignature: "AuthFailure", Expired: "RequestExpired",
			Internal: "InternalError",
		}
	}
	return Codes{
		Missing: "ValidationError", Invalid: "ValidationError", Unknown: "InvalidQueryParameter",
		Throttled: "Throttling", Denied: "AccessDenied",
		Unsigned: "MissingAuthenticationToken", UnknownKey: "InvalidClientTokenId", BadSignature: "SignatureDoesNotMatch", Expired: "RequestExpired",
		Internal: "InternalFailure",
	}
}
