package parts

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

const (
	membersPerCall = 1000
	// maxRefusals bounds the calls spent on finding VMs that the API will not take.
	maxRefusals = 10
)

var vmPath = regexp.MustCompile(`/zones/[-a-z0-9]+/instances/[-a-z0-9]+`)

// Turnover is the VMs to put in and take out of a pool or group, by partial URL.
type Turnover struct {
	Add    []string
	Remove []string
}

// Compare gives the turnover between two sorted lists.
func Compare(have, want []string) Turnover {
	var t Turnover
	for len(have) > 0 && len(want) > 0 {
		switch order := strings.Compare(have[0], want[0]); {
		case order < 0:
			t.Remove, have = append(t.Remove, have[0]), have[1:]
		case order > 0:
			t.Add, want = append(t.Add, want[0]), want[1:]
		default:
			have, want = have[1:], want[1:]
		}
	}
	return Turnover{Add: append(t.Add, want...), Remove: append(t.Remove, have...)}
}

// Empty reports whether nothing is to change.
func (t Turnover) Empty() bool { return len(t.Add)+len(t.Remove) == 0 }

// String names the first few VMs.
func (t Turnover) String() string {
	var texts []string
	if len(t.Add) > 0 {
		texts = append(texts, "add "+few(t.Add))
	}
	if len(t.Remove) > 0 {
		texts = append(texts, "remove "+few(t.Remove))
	}
	return strings.Join(texts, "; ")
}

func few(links []string) string {
	vms := make([]string, len(links))
	for i, link := range links {
		vms[i] = api.NameIn(link)
	}
	return naming.Few(vms)
}

// Send is a call that takes VMs by partial URL.
type Send func(ctx context.Context, vms []string) error

// LeftOutError reports that a call went through, but without some VMs.
type LeftOutError struct {
	// Refusal is the API's reason. It is nil if all is as well without them: they
	// are gone, or were already where they should be.
	Refusal error
}

// Error implements error.
func (e *LeftOutError) Error() string { return fmt.Sprint("some VMs were left out: ", e.Refusal) }

// SendAll sends VMs in as many calls as it takes, each under [Env.SendGood].
func (e *Env) SendAll(ctx context.Context, vms []string, send Send) error {
	var outcome error
	for some := range slices.Chunk(vms, membersPerCall) {
		outcome = Worst(outcome, e.SendGood(ctx, some, func(ctx context.Context, vms []string) error {
			if len(vms) == 0 {
				return nil
			}
			return send(ctx, vms)
		}))
	}
	return outcome
}

// SendGood makes one call. One bad VM fails it for all, so it is then made
// again without the bad ones, and the result is a [*LeftOutError].
func (e *Env) SendGood(ctx context.Context, vms []string, send Send) error {
	var outcome error
	for refusals := 0; ; refusals++ {
		err := send(ctx, vms)
		if err == nil {
			return outcome
		}
		named := vmPath.FindAllString(err.Error(), -1)
		good := slices.DeleteFunc(slices.Clone(vms), func(link string) bool {
			return slices.ContainsFunc(named, func(path string) bool { return strings.HasSuffix(link, path) })
		})
		switch {
		case api.IsWrongSubnet(err):
			// The VMs of one call to a group share their subnet.
			return Worst(outcome, &LeftOutError{Refusal: err})
		case len(good) == len(vms), refusals == maxRefusals:
			return err
		case api.IsNotFound(err):
			// VMs tend to go together, and the error names only the first.
			existing := e.Finder.Existing(ctx, vms)
			vms = slices.DeleteFunc(good, func(link string) bool { return !slices.Contains(existing, link) })
			outcome = Worst(outcome, &LeftOutError{})
		case api.IsAlreadySo(err):
			vms, outcome = good, Worst(outcome, &LeftOutError{})
		case api.IsInvalid(err):
			vms, outcome = good, Worst(outcome, &LeftOutError{Refusal: err})
		default:
			return err
		}
	}
}

// Failed reports whether an outcome is worse than a [*LeftOutError].
func Failed(outcome error) bool {
	_, partial := errors.AsType[*LeftOutError](outcome)
	return outcome != nil && !partial
}

// Worst gives the outcome that matters most: a failure, then a refused VM, then
// one that was left out for no fault.
func Worst(outcomes ...error) error {
	weight := func(err error) int {
		switch leftOut, partial := errors.AsType[*LeftOutError](err); {
		case err == nil:
			return 0
		case !partial:
			return 3
		case leftOut.Refusal != nil:
			return 2
		default:
			return 1
		}
	}
	return slices.MaxFunc(outcomes, func(a, b error) int { return weight(a) - weight(b) })
}

// Tolerate turns a [*LeftOutError] into success, with a warning if a VM was refused.
func (j *Job) Tolerate(err error) error {
	leftOut, partial := errors.AsType[*LeftOutError](err)
	if !partial {
		return err
	}
	if leftOut.Refusal != nil {
		j.Plan.Warn("BackendRefused", "%v; correct the VM, or label its Node node.kubernetes.io/exclude-from-external-load-balancers", leftOut.Refusal)
		j.Plan.RecheckAfter(RetryDelay)
	}
	return nil
}
