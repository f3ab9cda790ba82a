// Package balancing holds what the two load balancing APIs share: rates, names,
// tags, a load balancer's place in the VPC, health checks and packet traces.
// Everything in it needs the account's lock.
package balancing

import (
	"regexp"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Service is the name of both APIs in signatures, policies and ARNs.
const Service = "elasticloadbalancing"

// The schemes of a load balancer.
const (
	InternetFacing = "internet-facing"
	Internal       = "internal"
)

// DefaultTLSPolicy is the policy of a TLS listener that asks for none.
const DefaultTLSPolicy = "ELBSecurityPolicy-2016-08"

const (
	maxPage = 400
	// MaxBatch is the most names or ARNs that one read takes.
	MaxBatch = 20
)

var (
	validName   = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)
	certificate = regexp.MustCompile(`^arn:aws:(acm:[a-z0-9-]+:\d{12}:certificate|iam::\d{12}:server-certificate)/.+$`)
)

// Costs returns the latencies and buckets of one API, whose actions share them by class.
func Costs() func(query.Action) (time.Duration, []sim.Limit) {
	all, reads := sim.TokenBucket(40, 10), sim.TokenBucket(40, 10)
	registrations, writes, intensive := sim.TokenBucket(20, 4), sim.TokenBucket(20, 3), sim.TokenBucket(10, 0.2)
	return func(action query.Action) (time.Duration, []sim.Limit) {
		switch name := action.Name; {
		case !action.Writes():
			return 30 * time.Millisecond, []sim.Limit{all, reads}
		case strings.HasPrefix(name, "Register"), strings.HasPrefix(name, "Deregister"):
			return 100 * time.Millisecond, []sim.Limit{all, registrations}
		case name == "CreateLoadBalancer", strings.HasSuffix(name, "Subnets"):
			return 500 * time.Millisecond, []sim.Limit{all, intensive}
		default:
			return 100 * time.Millisecond, []sim.Limit{all, writes}
		}
	}
}

// Invalid refuses a parameter's value.
func Invalid(format string, args ...any) error {
	return query.Errorf("ValidationError", format, args...)
}

// Conflict refuses a configuration whose parts are each valid.
func Conflict(format string, args ...any) error {
	return query.Errorf("InvalidConfigurationRequest", format, args...)
}

// CheckName checks the name of a load balancer or a target group.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return Invalid("The name '%s' must have 1 to 32 letters, digits and hyphens, and no hyphen at either end", name)
	}
	return nil
}

// CheckRange checks a number, if it was sent.
func CheckRange(parameter string, value *int32, least, most int32) error {
	if value != nil && (*value < least || *value > most) {
		return Invalid("Value '%d' at '%s' failed to satisfy constraint: Member must be from %d to %d", *value, parameter, least, most)
	}
	return nil
}

// CheckPort checks a port, if it was sent.
func CheckPort(parameter string, port *int32) error { return CheckRange(parameter, port, 1, 65535) }

// CheckCertificate takes every well-formed ARN of ACM or IAM to exist.
func CheckCertificate(arn string) error {
	if !certificate.MatchString(arn) {
		return query.Errorf("CertificateNotFound", "Certificate '%s' not found", arn)
	}
	return nil
}

// IsTLSPolicy takes every name in the form of a predefined policy to exist.
func IsTLSPolicy(name string) bool { return strings.HasPrefix(name, "ELBSecurityPolicy-") }

// Paging is the part of an input that asks for a page.
type Paging struct {
	Marker   string
	PageSize *int32
}

// Page gives one page of the visible rows, and the next page's marker.
func Page[T account.Resource](acct *account.Account, rows []T, in Paging) ([]T, string, error) {
	page := account.Page{Token: in.Marker, Size: maxPage}
	if err := CheckRange("pageSize", in.PageSize, 1, maxPage); err != nil {
		return nil, "", err
	}
	if in.PageSize != nil {
		page.Size = int(*in.PageSize)
	}
	items, next, ok := account.List(acct, rows, page, func(row T) bool { return acct.Visible(row) })
	if !ok {
		return nil, "", Invalid("The marker '%s' is not valid", in.Marker)
	}
	return items, next, nil
}

// Pick gives the resources that a read names. One that is missing, or not yet
// visible, fails the whole read with notFound.
func Pick[T account.Resource](acct *account.Account, keys []string, get func(string) (T, bool), notFound func(string) error) ([]T, error) {
	if len(keys) > MaxBatch {
		return nil, Invalid("A request can name at most %d resources", MaxBatch)
	}
	var rows []T
	for _, key := range keys {
		row, found := get(key)
		if !found || !acct.Visible(row) {
			return nil, notFound(key)
		}
		rows = append(rows, row)
	}
	return account.InOrder(rows), nil
}
