// Package api makes the SDK's clients. Every request that they send is paced,
// retried and reported here, and every error is marked for the controllers.
package api

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/config"
)

// elbFamily is the older name that stands for both ELB APIs in a ServiceOverride.
const elbFamily = "elasticloadbalancing"

// Options mirror the provider's own, where they are described.
type Options struct {
	Endpoint         string
	MetadataEndpoint string
	Credentials      aws.CredentialsProvider
	Unpaced          bool
}

// Clients reach one region of one account.
type Clients struct {
	Region   string
	EC2      *ec2.Client
	ELB      *elb.Client
	ELBv2    *elbv2.Client
	Metadata Metadata
}

// Connect settles the region and proves that there are credentials.
func Connect(ctx context.Context, cfg cloudprovider.Config, file *config.Config, opts Options) (*Clients, error) {
	if override := file.Override("", imds.ServiceID); override != nil {
		opts.MetadataEndpoint = string(override.URL)
	}
	base, err := baseConfig(ctx, opts)
	if err != nil {
		return nil, err
	}
	metadata := newMetadata(base, opts)
	if base.Region = string(file.Global.Region); base.Region == "" {
		if base.Region, err = metadata.region(ctx); err != nil {
			return nil, cloudprovider.WithRemedy(fmt.Errorf("no region is configured, and %w", err),
				"set Region in the cloud config, or run on the host network of an EC2 instance")
		}
	}
	if _, err := base.Credentials.Retrieve(ctx); err != nil {
		return nil, cloudprovider.WithRemedy(fmt.Errorf("found no AWS credentials: %w", err),
			"give the instance an IAM role, or set AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}

	base.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	base.RetryMaxAttempts = 0
	base.APIOptions = append(base.APIOptions, newGate(cfg, !opts.Unpaced).install)
	if role := file.Global.RoleARN; role != "" {
		base.Credentials = assumeRole(base, role, file.Global.SourceARN)
		if _, err := base.Credentials.Retrieve(ctx); err != nil {
			return nil, cloudprovider.WithRemedy(fmt.Errorf("assume the role %s: %w", role, err),
				"check RoleARN, and that the role trusts the controller manager's identity")
		}
	}
	clients := newClients(base, file)
	clients.Metadata = metadata
	return clients, nil
}

func baseConfig(ctx context.Context, opts Options) (aws.Config, error) {
	var base aws.Config
	if opts.Credentials != nil {
		base.Credentials = aws.NewCredentialsCache(opts.Credentials)
	} else {
		var err error
		if base, err = sdkconfig.LoadDefaultConfig(ctx, sdkconfig.WithEC2IMDSEndpoint(opts.MetadataEndpoint), sdkconfig.WithLogger(logging.Nop{})); err != nil {
			return base, cloudprovider.WithRemedy(fmt.Errorf("load the AWS SDK's configuration: %w", err),
				"correct the AWS_ variables and the files that they name")
		}
	}
	if opts.Endpoint != "" {
		base.BaseEndpoint = &opts.Endpoint
	}
	return base, nil
}

// assumeRole names the source in headers, which a role's trust policy can
// demand against confused deputies.
func assumeRole(base aws.Config, role, source config.ARN) aws.CredentialsProvider {
	client := sts.NewFromConfig(base, func(o *sts.Options) {
		if parsed, err := arn.Parse(string(role)); err == nil {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("x-amz-source-account", parsed.AccountID))
		}
		if source != "" {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("x-amz-source-arn", string(source)))
		}
	})
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(client, string(role)))
}

func newClients(base aws.Config, file *config.Config) *Clients {
	return &Clients{
		Region: base.Region,
		EC2:    ec2.NewFromConfig(overridden(base, file, ec2.WithSigV4SigningName, ec2.ServiceID)),
		ELB:    elb.NewFromConfig(overridden(base, file, elb.WithSigV4SigningName, elb.ServiceID, elbFamily)),
		ELBv2:  elbv2.NewFromConfig(overridden(base, file, elbv2.WithSigV4SigningName, elbv2.ServiceID, elbFamily)),
	}
}

// overridden gives the arguments that make one API's client obey its ServiceOverride.
func overridden[O any](base aws.Config, file *config.Config, signAs func(string) func(*O), names ...string) (aws.Config, func(*O)) {
	override := file.Override(base.Region, names...)
	if override != nil {
		base.BaseEndpoint, base.Region = new(string(override.URL)), override.SigningRegion
		// The sources hold AWS_ENDPOINT_URL and its kin, which would win.
		base.ConfigSources = nil
		if override.SigningName != "" {
			return base, signAs(override.SigningName)
		}
	}
	return base, func(*O) {}
}
