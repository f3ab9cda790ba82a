// Package rest puts a simulated Compute API on the wire: paths, query
// parameters, credentials, rate quotas and error bodies.
package rest

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/isobar-k8s/isobar/fake/gce/internal/compute"
	"github.com/isobar-k8s/isobar/fake/gce/internal/identity"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Prefix starts every path of the API.
const Prefix = "/compute/v1/"

const maxBody = 4 << 20

// Server serves the Compute API.
type Server struct {
	cloud    *compute.Cloud
	calls    *sim.Calls
	accounts *identity.Accounts
	methods  map[compute.Route]*compute.Method
}

// NewServer declares the API's methods to world.Calls. Rates holds the requests
// per minute of the groups that do not have their default.
func NewServer(world sim.World, cloud *compute.Cloud, accounts *identity.Accounts, rates map[RateGroup]int) *Server {
	s := &Server{cloud: cloud, calls: world.Calls, accounts: accounts, methods: map[compute.Route]*compute.Method{}}
	methods := compute.Methods()
	for i := range methods {
		s.methods[methods[i].Route] = &methods[i]
	}
	declare(world, methods, rates, cloud.Network().Project)
	return s
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	reply, err := s.serve(w, r)
	if err != nil {
		refusal := compute.AsError(err)
		w.WriteHeader(refusal.Status)
		reply = errorBody(refusal)
	}
	// An error here means that the client has gone.
	_ = json.NewEncoder(w).Encode(reply)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) (any, error) {
	request, err := s.read(w, r)
	if err != nil {
		return nil, err
	}
	reply, err := sim.Serve(r.Context(), s.calls, request.Method.Name, func() (any, error) { return s.cloud.Do(request) })
	if injected, ok := errors.AsType[*sim.InjectedError](err); ok {
		return s.inject(request, injected.Code)
	}
	if errors.Is(err, sim.ErrThrottled) {
		return nil, compute.Errorf(compute.RateLimitExceeded, "Rate Limit Exceeded for %s of service 'compute.googleapis.com'.", groupOf(request.Method))
	}
	if err == nil && request.Method.Route.Verb == "wait" {
		return s.cloud.Wait(r.Context(), reply.(*compute.Operation)), nil
	}
	return reply, err
}

// inject gives a fault's error. A code in capitals is how operations spell it,
// so it fails a write inside its operation.
func (s *Server) inject(request compute.Request, code string) (any, error) {
	err := compute.Errorf(compute.Reason(code), "Injected fault %s for '%s'", code, request.Path)
	if err.Reason == compute.InUse {
		err.Message += ", which is already being used by another resource"
	}
	if request.Method.Class == compute.Write && code == strings.ToUpper(code) {
		return s.cloud.Fail(request, err), nil
	}
	return nil, err
}

func (s *Server) read(w http.ResponseWriter, r *http.Request) (compute.Request, error) {
	caller, known := s.accounts.Authenticate(r)
	if !known {
		return compute.Request{}, compute.Errorf(compute.AuthError, "Request had invalid authentication credentials. Expected an access token of this simulated cloud.")
	}
	path, verb, ok := compute.ParsePath(strings.TrimPrefix(r.URL.Path, Prefix))
	method := s.methods[compute.Route{HTTPMethod: r.Method, Scope: path.Scope, Collection: path.Collection, Named: path.Name != "", Verb: verb}]
	if !ok || method == nil {
		return compute.Request{}, compute.Errorf(compute.NotSimulated, "%s %s is not simulated.", r.Method, r.URL.Path)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return compute.Request{}, compute.Errorf(compute.Invalid, "Cannot read a body of at most %d bytes: %v", maxBody, err)
	}
	request := compute.Request{
		Method: method, Path: path, Body: body,
		Allowed: func(permission string) bool { return s.accounts.Authorize(caller, method.Name, permission) },
	}
	err = readParameters(r, &request)
	return request, err
}

func errorBody(err *compute.Error) any {
	type item struct {
		Domain  string         `json:"domain"`
		Reason  compute.Reason `json:"reason"`
		Message string         `json:"message"`
	}
	type status struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Errors  []item `json:"errors"`
	}
	domain := "global"
	if err.Status == http.StatusForbidden && err.Reason != compute.Forbidden {
		domain = "usageLimits"
	}
	return map[string]status{"error": {err.Status, err.Message, []item{{domain, err.Reason, err.Message}}}}
}
