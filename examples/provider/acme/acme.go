// Package acme is the provider for the Acme cloud. Importing it registers the
// name "acme".
package acme

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"example.com/provider/acmeapi"
)

func init() {
	cloudprovider.Register(cloudprovider.Provider{Name: "acme", Setup: func(*pflag.FlagSet) cloudprovider.Factory { return New }})
}

// New reads the cloud config, which has an endpoint and a token.
func New(_ context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
	var api acmeapi.Client
	if err := yaml.UnmarshalStrict(cfg.File, &api); err != nil {
		return nil, fmt.Errorf("read %s: %w", cfg.FileName, err)
	}
	if api.Endpoint == "" || api.Token == "" {
		return nil, cloudprovider.WithRemedy(errors.New("no endpoint or no token"), "set both in --cloud-config")
	}
	return cloud{api}, nil
}

type cloud struct{ api acmeapi.Client }

func (c cloud) Instances() cloudprovider.Instances                 { return instances(c) }
func (c cloud) Zones() (cloudprovider.Zones, bool)                 { return nil, false }
func (c cloud) LoadBalancers() (cloudprovider.LoadBalancers, bool) { return balancers(c), true }
func (c cloud) Routes() (cloudprovider.Routes, bool)               { return routes(c), true }

// mark tells the controllers what an error of the API means for them. One that
// is left unmarked may have taken effect.
func mark(err error) error {
	answer, answered := errors.AsType[*acmeapi.Error](err)
	switch {
	case !answered || answer.Status >= http.StatusInternalServerError:
		return err
	case answer.Status == http.StatusTooManyRequests:
		return cloudprovider.Throttled(time.Second, err)
	case answer.Status == http.StatusUnauthorized:
		return cloudprovider.WithRemedy(cloudprovider.NotPermitted(err), "check the token in --cloud-config")
	default:
		return cloudprovider.Refused(err)
	}
}
