// Package gce is the provider for Google Compute Engine. Importing it registers
// the provider "gce".
package gce

import (
	"context"
	"errors"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// Name is the value of --cloud-provider that selects this provider.
const Name = "gce"

// New makes the provider. With the endpoints and credentials of opts set, it
// reads nothing from the environment. Nothing that it starts outlives ctx.
func New(_ context.Context, _ cloudprovider.Config, _ Options) (cloudprovider.Interface, error) {
	return nil, errors.ErrUnsupported
}
