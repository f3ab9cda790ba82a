package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// Metadata tells of the instance that this process runs on.
type Metadata struct {
	client *imds.Client
}

func newMetadata(base aws.Config, opts Options) Metadata {
	endpoint := opts.MetadataEndpoint
	if opts.Credentials != nil && endpoint == "" {
		return Metadata{}
	}
	return Metadata{imds.NewFromConfig(base, func(o *imds.Options) {
		if endpoint != "" {
			o.Endpoint, o.ClientEnableState = endpoint, imds.ClientEnabled
		}
		// The SDK waits half a second for a token, in case there is no such service.
		// One that a caller has passed in exists, and may be slow on a busy machine.
		if opts.Credentials != nil {
			o.HTTPClient = awshttp.NewBuildableClient().Freeze()
		}
	})}
}

// InstanceID gives the ID of the instance.
func (m Metadata) InstanceID(ctx context.Context) (string, error) {
	identity, err := m.identity(ctx)
	return identity.InstanceID, err
}

func (m Metadata) region(ctx context.Context) (string, error) {
	identity, err := m.identity(ctx)
	return identity.Region, err
}

func (m Metadata) identity(ctx context.Context) (imds.InstanceIdentityDocument, error) {
	if m.client == nil {
		return imds.InstanceIdentityDocument{}, errors.New("there is no instance metadata service to ask")
	}
	out, err := m.client.GetInstanceIdentityDocument(ctx, nil)
	if err != nil {
		return imds.InstanceIdentityDocument{}, fmt.Errorf("the instance metadata service did not answer: %w", err)
	}
	return out.InstanceIdentityDocument, nil
}
