// Package query is AWS's query protocol: form-encoded requests, XML replies,
// and the actions of an API as typed functions.
package query

import (
	"net/url"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// API is one version of one service.
type API struct {
	// Name prefixes the API's calls in faults and counts.
	Name string
	// Service is its name in signatures and policies.
	Service string
	Version string
	Dialect Dialect
	// TagAction is the action that a caller also needs to create a resource with tags.
	TagAction string
	Actions   []Action
	// Cost gives an action's latency and rate limits in realistic mode.
	Cost func(action Action) (time.Duration, []sim.Limit)
}

// Action is one method of an API.
type Action struct {
	Name string
	// Bind decodes the parameters of one request.
	Bind func(dialect Dialect, params url.Values) (Call, error)
}

// Writes reports whether the action changes the account.
func (a Action) Writes() bool {
	return !strings.HasPrefix(a.Name, "Describe") && !strings.HasPrefix(a.Name, "Get") && a.Name != "AssumeRole"
}

// Call is an action with its input. Both functions need the account's lock.
type Call struct {
	Scope func() Scope
	Run   func() (any, error)
}

// Scope is what a policy needs to know of a call.
type Scope struct {
	// Resources must each be allowed.
	Resources []iam.Resource
	// Tags are those that the call sets, and Creates is true if it sets them on a new resource.
	Tags    map[string]string
	Creates bool
}

// Scoped is an input that names the resources it acts on in a service S.
type Scoped[S any] interface {
	Scope(service S) Scope
}

// Empty is the result of an action that has none.
type Empty struct{}

// Define makes an action from a method of a service. See [Dialect.Decode] for
// the form of In, which may implement [Scoped].
func Define[S, In, Out any](service S, name string, handle func(S, *In) (Out, error)) Action {
	return Action{Name: name, Bind: func(dialect Dialect, params url.Values) (Call, error) {
		in := new(In)
		scope := func() Scope {
			if scoped, ok := any(in).(Scoped[S]); ok {
				return scoped.Scope(service)
			}
			return Scope{Resources: []iam.Resource{{ARN: "*"}}}
		}
		return Call{Scope: scope, Run: func() (any, error) { return handle(service, in) }}, dialect.Decode(params, in)
	}}
}
