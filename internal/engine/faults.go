package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// apiPrefix starts the name of an API request: api:VERB:RESOURCE[/SUBRESOURCE].
const apiPrefix = "api:"

// observerAgent is the user agent of the requests that faults spare.
const observerAgent = "isobar-observer"

func apiErrors() map[metav1.StatusReason]int {
	return map[metav1.StatusReason]int{
		metav1.StatusReasonForbidden:          http.StatusForbidden,
		metav1.StatusReasonNotFound:           http.StatusNotFound,
		metav1.StatusReasonAlreadyExists:      http.StatusConflict,
		metav1.StatusReasonConflict:           http.StatusConflict,
		metav1.StatusReasonTooManyRequests:    http.StatusTooManyRequests,
		metav1.StatusReasonInternalError:      http.StatusInternalServerError,
		metav1.StatusReasonServiceUnavailable: http.StatusServiceUnavailable,
		metav1.StatusReasonTimeout:            http.StatusGatewayTimeout,
	}
}

// AddFault makes cloud calls or API requests fail or stall.
func (c *Cluster) AddFault(fault sim.Fault) error {
	if !strings.HasPrefix(fault.Call, apiPrefix) {
		return c.Calls.AddFault(fault)
	}
	if c.server == nil {
		return errors.New("the requests of an attached API server cannot be made to fail")
	}
	if _, known := apiErrors()[metav1.StatusReason(fault.Error)]; !known && fault.Error != "" {
		return fmt.Errorf("no API error %q; the errors are: %s", fault.Error, slices.Sorted(maps.Keys(apiErrors())))
	}
	verb, _, _ := strings.Cut(strings.TrimPrefix(fault.Call, apiPrefix), ":")
	if fault.Timing == sim.Late || (fault.Timing == sim.After && verb == "watch") {
		return fmt.Errorf("%s cannot take effect with the timing %q", fault.Call, fault.Timing)
	}
	if err := c.declareAPICall(fault.Call); err != nil {
		return err
	}
	return c.apiCalls.AddFault(fault)
}

// declareAPICall checks a name against discovery, so custom resources count.
func (c *Cluster) declareAPICall(name string) error {
	// The groups that did answer are enough to go by.
	_, lists, _ := c.client.Discovery().ServerGroupsAndResources()
	verb, resource, _ := strings.Cut(strings.TrimPrefix(name, apiPrefix), ":")
	resources, verbs := sets.New[string](), sets.New[string]()
	for _, list := range lists {
		for _, served := range list.APIResources {
			if resources.Insert(served.Name); served.Name == resource {
				verbs.Insert(served.Verbs...)
			}
		}
	}
	switch {
	case !resources.Has(resource):
		return fmt.Errorf("no call %q; write api:VERB:RESOURCE with one of: %s", name, strings.Join(sets.List(resources), ", "))
	case !verbs.Has(verb):
		return fmt.Errorf("no call %q; the verbs of %s are: %s", name, resource, strings.Join(sets.List(verbs), ", "))
	}
	c.apiCalls.Declare(sim.Method{Name: name})
	return nil
}

// Faults gives the faults that can still hit a call.
func (c *Cluster) Faults() []sim.Fault { return slices.Concat(c.Calls.Faults(), c.apiCalls.Faults()) }

// ClearFaults removes all faults, and releases the calls that they stall.
func (c *Cluster) ClearFaults() {
	c.Calls.ClearFaults()
	c.apiCalls.ClearFaults()
}

func (c *Cluster) injectAPIFaults(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var name string
		if info, ok := request.RequestInfoFrom(r.Context()); ok {
			name = apiPrefix + info.Verb + ":" + path.Join(info.Resource, info.Subresource)
		}
		if !c.apiCalls.Declared(name) || r.UserAgent() == observerAgent {
			next.ServeHTTP(w, r)
			return
		}
		// The effect only notes that it is due, as it is not yet known whether the
		// client may see the reply.
		due := false
		_, err := sim.Serve(r.Context(), c.apiCalls, name, func() (struct{}, error) {
			due = true
			return struct{}{}, nil
		})
		injected, failed := errors.AsType[*sim.InjectedError](err)
		switch {
		case due && failed:
			next.ServeHTTP(unheard{http.Header{}}, r)
		case due:
			next.ServeHTTP(w, r)
		}
		if failed {
			writeStatus(w, injected)
		}
	})
}

func writeStatus(w http.ResponseWriter, injected *sim.InjectedError) {
	reason := metav1.StatusReason(injected.Code)
	code := apiErrors()[reason]
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{ // It fails only if the client has gone.
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"},
		Status:   metav1.StatusFailure, Reason: reason, Code: int32(code), Message: injected.Error(),
	})
}

// unheard takes a reply that is lost on its way.
type unheard struct{ header http.Header }

func (u unheard) Header() http.Header          { return u.header }
func (unheard) Write(body []byte) (int, error) { return len(body), nil }
func (unheard) WriteHeader(int)                {}
