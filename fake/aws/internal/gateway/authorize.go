package gateway

import (
	"slices"

	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

// SetPolicy limits every caller but the administrator. Nil allows everything.
func (g *Gateway) SetPolicy(policy *iam.Policy) {
	g.account.Lock()
	defer g.account.Unlock()
	g.policy = policy
}

// Denied gives the IAM actions that the policy has denied so far, each once.
func (g *Gateway) Denied() []string {
	g.account.Lock()
	defer g.account.Unlock()
	return slices.Sorted(slices.Values(g.denied))
}

// authorize needs the account's lock.
func (g *Gateway) authorize(to route, call query.Call) error {
	if g.policy == nil || g.account.Caller.Admin {
		return nil
	}
	scope := call.Scope()
	for _, resource := range scope.Resources {
		request := iam.Request{Action: to.api.Service + ":" + to.action.Name, Resource: resource, Tags: scope.Tags}
		if err := g.check(to.api, request); err != nil {
			return err
		}
		if scope.Creates && len(scope.Tags) > 0 {
			request.Action, request.CreateAction = to.api.Service+":"+to.api.TagAction, to.action.Name
			if err := g.check(to.api, request); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Gateway) check(api query.API, request iam.Request) error {
	if g.policy.Allows(request) {
		return nil
	}
	if !slices.Contains(g.denied, request.Action) {
		g.denied = append(g.denied, request.Action)
	}
	return query.Errorf(api.Dialect.Codes().Denied,
		"User: %s is not authorized to perform: %s on resource: %s because no identity-based policy allows the %[2]s action",
		g.account.Caller.ARN, request.Action, request.Resource.ARN)
}
