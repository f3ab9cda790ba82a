// Package acmeapi is the SDK of Acme, an imaginary cloud. A real provider
// imports its cloud's own.
package acmeapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
)

// Server is a machine. Its state is running, stopped, terminated or, while its
// zone does not answer, unknown.
type Server struct {
	ID, Name, Zone, Region, Size, State string
	IP                                  netip.Addr
}

// Balancer is a load balancer. Putting one under its name again keeps its IP.
type Balancer struct {
	Name string
	Spec BalancerSpec
	IP   netip.Addr
}

// BalancerSpec is the part of a Balancer that its owner sets.
type BalancerSpec struct {
	// Ports maps each TCP port to a port of the servers.
	Ports      map[int32]int32
	HealthPort int32
	Sources    []netip.Prefix
	ServerIDs  []string
}

// Route sends a range to a server.
type Route struct {
	Destination netip.Prefix
	ServerID    string
}

// Error is the API's answer to a call that failed.
type Error struct {
	Status int
	Text   string
}

func (e *Error) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Text) }

// Client calls the API. A deletion succeeds if there is nothing to delete.
type Client struct {
	Endpoint string `json:"endpoint"`
	Token    string `json:"token"`
}

// ListServers gives every server.
func (c Client) ListServers(ctx context.Context) ([]Server, error) {
	return call[[]Server](ctx, c, "ListServers", nil)
}

// GetBalancer gives nil if there is none of that name.
func (c Client) GetBalancer(ctx context.Context, name string) (*Balancer, error) {
	return call[*Balancer](ctx, c, "GetBalancer", name)
}

// PutBalancer creates or updates a load balancer.
func (c Client) PutBalancer(ctx context.Context, balancer Balancer) (*Balancer, error) {
	return call[*Balancer](ctx, c, "PutBalancer", balancer)
}

// DeleteBalancer deletes a load balancer.
func (c Client) DeleteBalancer(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, "DeleteBalancer", name)
	return err
}

// ListRoutes gives every route.
func (c Client) ListRoutes(ctx context.Context) ([]Route, error) {
	return call[[]Route](ctx, c, "ListRoutes", nil)
}

// PutRoute creates or replaces a route.
func (c Client) PutRoute(ctx context.Context, route Route) error {
	_, err := call[struct{}](ctx, c, "PutRoute", route)
	return err
}

// DeleteRoute deletes a route.
func (c Client) DeleteRoute(ctx context.Context, destination netip.Prefix) error {
	_, err := call[struct{}](ctx, c, "DeleteRoute", destination)
	return err
}

func call[Out any](ctx context.Context, c Client, method string, in any) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Endpoint+"/"+method, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return out, &Error{response.StatusCode, string(bytes.TrimSpace(text))}
	}
	err = json.NewDecoder(response.Body).Decode(&out)
	return out, err
}
