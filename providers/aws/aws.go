// Package aws is the provider for Amazon Web Services. Importing it registers
// the name "aws".
package aws

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/pflag"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// Name is the provider's value for --cloud-provider.
const Name = "aws"

// Options point the provider at something other than the account that the
// environment names. The zero value is for production.
type Options struct {
	// Endpoint is the URL of EC2, both ELB APIs and STS.
	Endpoint string
	// MetadataEndpoint is the URL of the instance metadata service, without
	// "/latest". With Credentials set and this empty, metadata is never asked.
	MetadataEndpoint string
	// Credentials replace the SDK's chain. With them set, nothing is read from
	// the environment or from ~/.aws.
	Credentials aws.CredentialsProvider
	// Unpaced sends requests without regard to AWS's rate limits, for an
	// endpoint that has none.
	Unpaced bool
}

func init() {
	cloudprovider.Register(cloudprovider.Provider{Name: Name, Setup: func(*pflag.FlagSet) cloudprovider.Factory {
		return func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
			return New(ctx, cfg, Options{})
		}
	}})
}

// New connects to AWS and finds the cluster there. It writes nothing.
func New(context.Context, cloudprovider.Config, Options) (cloudprovider.Interface, error) {
	return nil, errors.New("the AWS provider has no implementation yet")
}
