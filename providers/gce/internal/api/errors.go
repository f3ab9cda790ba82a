package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/api/googleapi"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/internal/pace"
)

// BusyDelay is how long to leave a resource that another operation is changing.
const BusyDelay = time.Second

// ErrNoCredentials marks a transport's failure to get an access token.
var ErrNoCredentials = errors.New("no access token")

// Error is the API's refusal of a request, or the failure of its operation.
type Error struct {
	Status int
	// Reason is the reason of a request's error, or the code of an operation's.
	Reason  string
	Message string
}

// Error gives one line.
func (e *Error) Error() string {
	return fmt.Sprintf("%s (%s)", strings.Join(strings.Fields(e.Message), " "), strings.TrimSpace(fmt.Sprint(e.Status, " ", e.Reason)))
}

func (e *Error) is(reasons ...string) bool { return slices.Contains(reasons, e.Reason) }

func (e *Error) throttled() bool {
	return e.Status == http.StatusTooManyRequests ||
		e.is("rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED", "RESOURCE_OPERATION_RATE_EXCEEDED")
}

func (e *Error) overQuota() bool { return e.is("quotaExceeded", "QUOTA_EXCEEDED") }

// denied tells a missing permission from the other meanings of a 403.
func (e *Error) denied() bool {
	return e.Status == http.StatusForbidden && !e.throttled() && !e.overQuota()
}

// responseError gives the error in a response, or nil. It does not wrap the
// library's error type, which is what the SDK's own retries look for.
func responseError(response *http.Response, body []byte) error {
	failure, failed := errors.AsType[*googleapi.Error](googleapi.CheckResponseWithBody(response, body))
	if !failed {
		return nil
	}
	err := &Error{Status: failure.Code, Message: cmp.Or(failure.Message, http.StatusText(failure.Code))}
	if len(failure.Errors) > 0 {
		err.Reason = failure.Errors[0].Reason
	}
	return err
}

// operationError gives the marked error of a finished operation, or nil.
func operationError(name string, op *pb.Operation) error {
	failure := &Error{Status: int(op.GetHttpErrorStatusCode()), Message: op.GetHttpErrorMessage()}
	if details := op.GetError().GetErrors(); len(details) > 0 {
		failure.Reason, failure.Message = details[0].GetCode(), details[0].GetMessage()
	} else if failure.Status < http.StatusMultipleChoices {
		return nil
	}
	err := fmt.Errorf("%s%s: %w", actionPrefix, name, failure)
	switch {
	case failure.throttled():
		return cloudprovider.Throttled(BusyDelay, err)
	case failure.denied():
		return advise(cloudprovider.NotPermitted(err))
	default:
		return advise(cloudprovider.Refused(err))
	}
}

func classify(err error) pace.Outcome {
	failure, answered := errors.AsType[*Error](err)
	switch {
	case errors.Is(err, ErrNoCredentials):
		return pace.Refused
	case !answered, failure.Status >= http.StatusInternalServerError:
		return pace.Transient
	case failure.throttled():
		return pace.Throttled
	case failure.denied():
		return pace.Denied
	default:
		return pace.Refused
	}
}

// advise adds the next step to the errors that have a known one.
func advise(err error) error {
	failure, answered := errors.AsType[*Error](err)
	switch {
	case !answered:
		return err
	case failure.is("resourceNotReady", "RESOURCE_NOT_READY"):
		return cloudprovider.Pending(BusyDelay, err)
	case failure.overQuota():
		return cloudprovider.WithRemedy(err, "raise the project's quota that the error names, or delete what is unused")
	case strings.Contains(failure.Message, "insufficient authentication scopes"):
		return cloudprovider.WithRemedy(err, "give the controller manager's VM the access scope compute-rw or cloud-platform")
	case failure.is("accessNotConfigured"):
		return cloudprovider.WithRemedy(err, "enable compute.googleapis.com in the project that the error names")
	case strings.Contains(failure.Message, "constraints/"):
		return cloudprovider.WithRemedy(err, "have the organization policy that the error names allow it, or change the Service to suit it")
	case failure.denied():
		return cloudprovider.WithRemedy(err, "grant the controller manager's service account the role in deploy/iam/gce.yaml")
	case failure.Status == http.StatusUnauthorized:
		return cloudprovider.WithRemedy(err, "check the controller manager's service account, and token-url in the cloud config")
	case failure.is("instanceInMultipleLoadBalancedIgs", "INSTANCE_IN_MULTIPLE_LOAD_BALANCED_IGS"):
		return cloudprovider.WithRemedy(err, "take the VM out of its other load-balanced group, or label its Node node.kubernetes.io/exclude-from-external-load-balancers")
	default:
		return err
	}
}

// bare drops the URL that an HTTP client puts before its transport's error.
func bare(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func matches(err error, test func(*Error) bool) bool {
	failure, answered := errors.AsType[*Error](err)
	return answered && test(failure)
}

// IsNotFound reports that a resource, or one that it refers to, does not exist.
func IsNotFound(err error) bool {
	return matches(err, func(e *Error) bool { return e.Status == http.StatusNotFound })
}

// IsTaken reports that a name or an IP is taken.
func IsTaken(err error) bool {
	return matches(err, func(e *Error) bool { return e.Status == http.StatusConflict })
}

// IsInvalid reports that the API did not accept what a request said.
func IsInvalid(err error) bool {
	return !errors.Is(err, cloudprovider.ErrPending) && matches(err, func(e *Error) bool { return e.Status == http.StatusBadRequest })
}

// IsInUse reports that a resource was not deleted because another refers to it.
func IsInUse(err error) bool {
	return matches(err, func(e *Error) bool {
		return e.is("resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE") || strings.Contains(e.Message, "being used by")
	})
}

// IsUnavailable reports that the API could not answer, as in a zone's outage.
func IsUnavailable(err error) bool {
	return matches(err, func(e *Error) bool { return e.Status >= http.StatusInternalServerError })
}

// IsWrongSubnet reports that a group has members in another subnet than a VM's.
func IsWrongSubnet(err error) bool {
	return matches(err, func(e *Error) bool { return e.is("wrongSubnetwork", "WRONG_SUBNETWORK") })
}

// IsAlreadySo reports that a VM to add is a member, or that one to remove is not.
func IsAlreadySo(err error) bool {
	return matches(err, func(e *Error) bool {
		return e.is("memberAlreadyExists", "MEMBER_ALREADY_EXISTS", "memberNotFound", "MEMBER_NOT_FOUND") ||
			strings.Contains(e.Message, "not a member")
	})
}
