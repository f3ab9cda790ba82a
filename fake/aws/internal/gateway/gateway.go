// Package gateway is the front of the simulated APIs. It checks each request's
// signature, rate and permission, and runs its action.
package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
	"github.com/isobar-k8s/isobar/fake/aws/internal/sts"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const maxRequestBytes = 1 << 20

// Gateway is an http.Handler for all the APIs at one address.
type Gateway struct {
	account  *account.Account
	keys     *sts.Service
	signer   *v4.Signer
	services map[string]bool
	routes   map[address]route
	limits   map[string][]sim.Limit
	requests atomic.Uint64
	encoders sync.Pool

	// These are under the account's lock.
	policy *iam.Policy
	denied []string
}

type address struct{ service, version, action string }

type route struct {
	api    query.API
	action query.Action
}

func (r route) method() string { return r.api.Name + ":" + r.action.Name }

// New declares the APIs' actions to the world's call log, and serves them.
func New(acct *account.Account, keys *sts.Service, apis ...query.API) *Gateway {
	g := &Gateway{
		account: acct, keys: keys, signer: v4.NewSigner(), encoders: sync.Pool{New: func() any { return &query.Encoder{} }},
		services: map[string]bool{}, routes: map[address]route{}, limits: map[string][]sim.Limit{},
	}
	for _, api := range apis {
		g.services[api.Service] = true
		for _, action := range api.Actions {
			to := route{api, action}
			g.routes[address{api.Service, api.Version, action.Name}] = to
			method := sim.Method{Name: to.method(), Write: action.Writes()}
			if acct.World.Realistic {
				method.Latency, method.Limits = api.Cost(action)
				g.limits[method.Name] = method.Limits
			}
			acct.World.Calls.Declare(method)
		}
	}
	return g
}

// Drain empties the token buckets of a method.
func (g *Gateway) Drain(method string) error {
	if len(g.limits[method]) == 0 {
		return fmt.Errorf("%q has no token bucket: it must be a call such as ec2:DescribeInstances, in realistic mode", method)
	}
	now := g.account.Now()
	for _, bucket := range g.limits[method] {
		for bucket.Available(now) {
			bucket.Take(now)
		}
	}
	return nil
}

// ServeHTTP implements http.Handler.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	auth := parseAuthorization(r.Header.Get("Authorization"))
	dialect := query.Standard
	if auth.service == "ec2" {
		dialect = query.EC2
	}
	requestID := fmt.Sprintf("00000000-0000-4000-8000-%012x", g.requests.Add(1))
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	w.Header().Set("X-Amzn-Requestid", requestID)
	encoder, err := g.serve(r, auth, dialect, requestID)
	if err == nil {
		write(w, http.StatusOK, encoder.Reply())
		g.encoders.Put(encoder)
		return
	}
	refusal := asRefusal(err, dialect.Codes())
	if reply, err := dialect.Refusal(requestID, refusal); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	} else {
		write(w, refusal.Status(), reply)
	}
}

// write states the length, which spares a long reply its chunks.
func write(w http.ResponseWriter, status int, reply []byte) {
	w.Header().Set("Content-Type", "text/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	w.WriteHeader(status)
	_, _ = w.Write(reply) // A client that has gone needs no reply.
}

func (g *Gateway) serve(r *http.Request, auth authorization, dialect query.Dialect, requestID string) (*query.Encoder, error) {
	if auth.service != "" && !g.services[auth.service] {
		return nil, query.NotSimulated("The service %s", auth.service)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, query.Errorf("InvalidRequest", "The request is incomplete, or over %d bytes", maxRequestBytes)
	}
	session, err := g.authenticate(r, body, auth, dialect.Codes())
	if err != nil {
		return nil, err
	}
	to, params, err := g.route(auth.service, r.URL.RawQuery+"&"+string(body))
	if err != nil {
		return nil, err
	}
	call, invalid := to.action.Bind(dialect, params)
	effect := func() (*query.Encoder, error) {
		if invalid != nil {
			return nil, invalid
		}
		encoder := g.encoders.Get().(*query.Encoder)
		return encoder, g.account.Act(&session.Principal, func() error { return g.run(to, call, requestID, encoder) })
	}
	if session.Admin {
		return effect()
	}
	return sim.Serve(r.Context(), g.account.World.Calls, to.method(), effect)
}

// route gives a request's action and that action's own parameters.
func (g *Gateway) route(service, form string) (route, url.Values, error) {
	params, err := url.ParseQuery(form)
	if err != nil {
		return route{}, nil, query.Errorf("MalformedQueryString", "%v", err)
	}
	wanted := address{service, params.Get("Version"), params.Get("Action")}
	to, found := g.routes[wanted]
	if !found {
		return route{}, nil, query.Errorf("InvalidAction", "The action '%s' of %s, version '%s', is not valid or not simulated", wanted.action, service, wanted.version)
	}
	params.Del("Version")
	params.Del("Action")
	return to, params, nil
}

// run encodes the result too, because that may share memory with the account.
func (g *Gateway) run(to route, call query.Call, requestID string, encoder *query.Encoder) error {
	if err := g.authorize(to, call); err != nil {
		return err
	}
	result, err := call.Run()
	if err != nil {
		return err
	}
	return encoder.Encode(to.api.Dialect, to.action.Name, requestID, result)
}

func asRefusal(err error, codes query.Codes) *query.Error {
	if refusal, ok := errors.AsType[*query.Error](err); ok {
		return refusal
	}
	if fault, ok := errors.AsType[*sim.InjectedError](err); ok {
		return &query.Error{Code: fault.Code, Message: fault.Error()}
	}
	if errors.Is(err, sim.ErrThrottled) {
		return &query.Error{Code: codes.Throttled, Message: "Rate exceeded"}
	}
	return &query.Error{Code: codes.Internal, Message: err.Error()}
}
