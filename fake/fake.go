// Package fake is the provider for the fake cloud, the smallest cloud that has
// everything the controllers use. Importing it registers the name "fake".
//
// The cloud itself is simulated by package fakecloud, in this process or
// another. Its config file has Endpoint and Token under [Global].
package fake

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/pflag"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/internal/wire"
	"github.com/isobar-k8s/isobar/internal/ini"
	"github.com/isobar-k8s/isobar/internal/keepalive"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

// Name is the provider's name, and the scheme of its provider IDs.
const Name = "fake"

const (
	throttlePause   = time.Second
	idleConnections = 64
)

func init() {
	cloudprovider.Register(cloudprovider.Provider{Name: Name, Setup: func(*pflag.FlagSet) cloudprovider.Factory { return New }})
}

// New is the provider's [cloudprovider.Factory].
func New(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
	var file struct {
		Global struct{ Endpoint, Token string }
	}
	if err := ini.Read(cfg.FileName, cfg.File, &file); err != nil {
		return nil, err
	}
	if file.Global.Endpoint == "" || file.Global.Token == "" {
		return nil, cloudprovider.WithRemedy(errors.New("the cloud config lacks Endpoint or Token"), "pass the cloud.conf that `isobar up` wrote as --cloud-config")
	}
	transport := keepalive.Until(ctx, &http.Transport{MaxIdleConnsPerHost: idleConnections})
	return &cloud{cfg: cfg, client: rpc.Client{URL: file.Global.Endpoint, Token: file.Global.Token, HTTP: &http.Client{Transport: transport}}}, nil
}

type cloud struct {
	cfg    cloudprovider.Config
	client rpc.Client
}

func (c *cloud) Instances() cloudprovider.Instances                 { return instances{c} }
func (c *cloud) Zones() (cloudprovider.Zones, bool)                 { return zones{c}, true }
func (c *cloud) LoadBalancers() (cloudprovider.LoadBalancers, bool) { return loadBalancers{c}, true }
func (c *cloud) Routes() (cloudprovider.Routes, bool)               { return routes{c}, true }

// call makes one request, and marks its error with the controller's next step.
func call[In, Out any](ctx context.Context, c *cloud, method rpc.Method[In, Out], in In) (Out, error) {
	start := c.cfg.Clock.Now()
	out, err := method.Call(ctx, c.client, in)
	report := cloudprovider.Call{Action: string(method), Result: cloudprovider.CallSucceeded, Duration: c.cfg.Clock.Since(start)}
	if err != nil {
		err, report.Result = mark(fmt.Errorf("%s: %w", method, err)), cloudprovider.CallFailed
	}
	if errors.Is(err, cloudprovider.ErrThrottled) {
		report.Result = cloudprovider.CallThrottled
	}
	c.cfg.ObserveCall(report)
	return out, err
}

func mark(err error) error {
	answer, answered := errors.AsType[*rpc.Error](err)
	switch {
	case !answered || answer.Status >= http.StatusInternalServerError:
		return err
	case answer.Status == http.StatusTooManyRequests:
		return cloudprovider.Throttled(throttlePause, err)
	case answer.Status == http.StatusUnauthorized, answer.Status == http.StatusForbidden:
		return cloudprovider.WithRemedy(cloudprovider.NotPermitted(err), "use the cloud.conf of the running cluster")
	default:
		return cloudprovider.Refused(err)
	}
}

// remove deletes something that may be gone already.
func remove[Key any](ctx context.Context, c *cloud, method rpc.Method[Key, rpc.None], key Key) error {
	_, err := call(ctx, c, method, key)
	if answer, ok := errors.AsType[*rpc.Error](err); ok && answer.Code == wire.NotFound {
		return nil
	}
	return err
}
