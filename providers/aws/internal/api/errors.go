package api

import (
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/internal/pace"
)

// deniedAction finds the action in a denial. It need not be the one that was
// called: AWS checks more when it creates something.
var deniedAction = regexp.MustCompile(`not authorized to perform: (\w+:\w+)`)

// HasCode reports whether err is AWS's answer with one of the codes.
func HasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode())
}

// Ignore gives nil for an answer with one of the codes, and else err.
func Ignore(err error, codes ...string) error {
	if HasCode(err, codes...) {
		return nil
	}
	return err
}

// IgnoreDenied gives nil for a denied permission, and else err.
func IgnoreDenied(err error) error {
	if errors.Is(err, cloudprovider.ErrNotPermitted) {
		return nil
	}
	return err
}

// WarnIfDenied is for an action that common policies lack. It turns a denial
// into a warning that says what is lost, and gives any other error back.
func WarnIfDenied(plan *cloudprovider.Plan, err error, loss string) error {
	if !errors.Is(err, cloudprovider.ErrNotPermitted) {
		return err
	}
	denial := Denial(err, loss)
	plan.Warn(denial.Reason, "%s", denial.Message)
	return nil
}

// Denial gives the warning for a denied action, with what is lost by it.
func Denial(err error, loss string) cloudprovider.Warning {
	return cloudprovider.Warning{Reason: "PermissionMissing", Message: loss + ": " + cloudprovider.Remedy(err)}
}

// Rejected reports whether AWS turned a request away for what it asked, and
// not for who asked or how often.
func Rejected(err error) bool { return err != nil && classify(err) == pace.Refused }

// Broke reports whether a request failed on AWS's side or on the way.
func Broke(err error) bool { return err != nil && classify(err) == pace.Transient }

func classify(err error) pace.Outcome {
	answer, answered := errors.AsType[smithy.APIError](err)
	response, responded := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered || !responded {
		return pace.Transient
	}
	_, throttled := retry.DefaultThrottleErrorCodes[answer.ErrorCode()]
	_, timedOut := retry.DefaultRetryableErrorCodes[answer.ErrorCode()]
	switch {
	case throttled:
		return pace.Throttled
	case HasCode(err, "UnauthorizedOperation", "AccessDenied", "AccessDeniedException"):
		return pace.Denied
	case timedOut || response.HTTPStatusCode() >= http.StatusInternalServerError:
		return pace.Transient
	}
	return pace.Refused
}

// answerError words AWS's answer without its request ID, so that a failure
// that repeats makes the same Event.
type answerError struct {
	cause  error
	answer smithy.APIError
}

func (e *answerError) Error() string { return e.answer.ErrorCode() + ": " + e.answer.ErrorMessage() }
func (e *answerError) Unwrap() error { return e.cause }

func explain(err error, iamAction string) error {
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		if _, unsent := errors.AsType[*smithyhttp.RequestSendError](err); unsent {
			return cloudprovider.WithRemedy(err, "check the region's name, any ServiceOverride, and the network path to AWS")
		}
		return err
	}
	err = &answerError{err, answer}
	if classify(err) == pace.Denied {
		if named := deniedAction.FindStringSubmatch(answer.ErrorMessage()); named != nil {
			iamAction = named[1]
		}
		return cloudprovider.WithRemedy(err, "allow "+iamAction+" in the controller manager's IAM policy")
	}
	if remedy := remedyFor(answer.ErrorCode()); remedy != "" {
		return cloudprovider.WithRemedy(err, remedy)
	}
	return err
}

func remedyFor(code string) string {
	switch code {
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredToken":
		return "check that the credentials are current, and that the configured region is right and enabled for the account"
	case "RequestExpired":
		return "correct this machine's clock, or renew the credentials"
	case "TooManyLoadBalancers":
		return "raise the region's quota of load balancers, or delete unused ones"
	case "TooManyTargetGroups":
		return "raise the region's quota of target groups, or delete unused ones"
	case "TooManyListeners":
		return "split the Service's ports between several Services"
	case "TooManyTargets":
		return "raise the quota of targets, or choose fewer Nodes with the target-node-labels annotation"
	case "SecurityGroupLimitExceeded":
		return "raise the region's quota of security groups, or share one with ElbSecurityGroup"
	case "RulesPerSecurityGroupLimitExceeded":
		return "raise the quota of rules per security group, or use fewer ports and source ranges"
	case "RouteLimitExceeded":
		return "raise the quota of routes per route table"
	case "CertificateNotFound":
		return "name a certificate of this account and region in the ssl-cert annotation"
	case "SSLPolicyNotFound":
		return "name one of AWS's security policies in the ssl-negotiation-policy annotation"
	case "InvalidSubnet":
		return "give the load balancer subnets that have at least 8 free addresses and, for a public one, an internet gateway"
	case "ResourceInUse":
		return "release it from what still uses it, such as a VPC endpoint service or another load balancer"
	case "AllocationIdNotFound":
		return "name Elastic IPs of this account and region in the eip-allocations annotation"
	case "OperationNotPermitted":
		return "turn off the load balancer's deletion protection, if it has any"
	}
	return ""
}
