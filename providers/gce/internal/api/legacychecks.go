package api

import (
	"context"
	"encoding/json"
	"net/http"
	"path"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// LegacyHealthChecks gives a project's legacy HTTP health checks, the only kind
// that a target pool takes. The SDK has no client for them, so this one speaks
// REST and shows them in the shape of the newer checks.
func (c *Client) LegacyHealthChecks(project string) *Collection[*pb.HealthCheck] {
	const kind = "httpHealthChecks"
	link := func(name string) string { return path.Clean(Global(project).Link(kind, name)) }
	collection := newCollection(c, Global(project), kind, "HTTP health check", methods[*pb.HealthCheck]{
		get: func(ctx context.Context, name string) (*pb.HealthCheck, error) {
			return sendOne(ctx, c, request{method: http.MethodGet, link: link(name)}, fromLegacy)
		},
		insert: func(ctx context.Context, item *pb.HealthCheck) (*operation, error) {
			return c.sendLegacy(ctx, http.MethodPost, link(""), item)
		},
		update: func(ctx context.Context, item *pb.HealthCheck) (*operation, error) {
			return c.sendLegacy(ctx, http.MethodPut, link(item.GetName()), item)
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return sendOne(ctx, c, request{method: http.MethodDelete, link: link(name)}, decodeMessage[*operation])
		},
	})
	collection.decode = fromLegacy
	return collection
}

func (c *Client) sendLegacy(ctx context.Context, method, link string, check *pb.HealthCheck) (*operation, error) {
	body, err := json.Marshal(toLegacy(check))
	if err != nil {
		return nil, err
	}
	return sendOne(ctx, c, request{method: method, link: link, body: body}, decodeMessage[*operation])
}

// legacyCheck is a legacy health check on the wire.
type legacyCheck struct {
	ID                 *uint64 `json:"id,omitempty,string"`
	Name               *string `json:"name,omitempty"`
	Description        *string `json:"description,omitempty"`
	Host               *string `json:"host,omitempty"`
	Port               *int32  `json:"port,omitempty"`
	RequestPath        *string `json:"requestPath,omitempty"`
	CheckIntervalSec   *int32  `json:"checkIntervalSec,omitempty"`
	TimeoutSec         *int32  `json:"timeoutSec,omitempty"`
	HealthyThreshold   *int32  `json:"healthyThreshold,omitempty"`
	UnhealthyThreshold *int32  `json:"unhealthyThreshold,omitempty"`
}

func toLegacy(check *pb.HealthCheck) *legacyCheck {
	probe := check.GetHttpHealthCheck()
	return &legacyCheck{
		Name: check.Name, Description: check.Description,
		Host: probe.Host, Port: probe.Port, RequestPath: probe.RequestPath,
		CheckIntervalSec: check.CheckIntervalSec, TimeoutSec: check.TimeoutSec,
		HealthyThreshold: check.HealthyThreshold, UnhealthyThreshold: check.UnhealthyThreshold,
	}
}

func fromLegacy(encoded []byte) (*pb.HealthCheck, error) {
	var l legacyCheck
	err := json.Unmarshal(encoded, &l)
	return &pb.HealthCheck{
		Id: l.ID, Name: l.Name, Description: l.Description, Type: new("HTTP"),
		HttpHealthCheck:  &pb.HTTPHealthCheck{Host: l.Host, Port: l.Port, RequestPath: l.RequestPath},
		CheckIntervalSec: l.CheckIntervalSec, TimeoutSec: l.TimeoutSec,
		HealthyThreshold: l.HealthyThreshold, UnhealthyThreshold: l.UnhealthyThreshold,
	}, err
}
