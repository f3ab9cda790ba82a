package aws

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/sim"
	provider "github.com/isobar-k8s/isobar/providers/aws"
)

const profile = "isobar"

func (c *cloud) Access() sim.Access {
	world := c.account.World
	return sim.Access{
		Provider: provider.Name,
		Config:   c.config(),
		Env:      c.env(),
		Factory: func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
			return provider.New(ctx, cfg, provider.Options{
				Endpoint:         world.URL,
				MetadataEndpoint: world.URL,
				Credentials:      credentials.StaticCredentialsProvider{Value: c.controller},
				Unpaced:          !world.Realistic,
			})
		},
	}
}

func (c *cloud) config() []byte {
	key := "KubernetesClusterID"
	if _, legacy := c.settings.layout.ClusterTags[account.LegacyClusterTag]; legacy {
		key = "KubernetesClusterTag"
	}
	lines := append([]string{"[Global]", "Region = " + c.settings.region, key + " = " + c.settings.cluster}, c.settings.config...)
	return []byte(strings.Join(lines, "\n") + "\n")
}

// env overrides every ambient setting that picks an endpoint or an identity. A
// service that is not simulated is sent here too, and refused.
func (c *cloud) env() []sim.EnvVar {
	url, region, keys := c.account.World.URL, c.settings.region, c.controller
	env := []sim.EnvVar{
		{Name: "AWS_ACCESS_KEY_ID", Value: keys.AccessKeyID},
		{Name: "AWS_SECRET_ACCESS_KEY", Value: keys.SecretAccessKey},
		{Name: "AWS_SESSION_TOKEN", Value: keys.SessionToken},
		{Name: "AWS_CONFIG_FILE", Value: "aws-config", File: fmt.Appendf(nil, "[profile %s]\nregion = %s\nendpoint_url = %s\n", profile, region, url)},
		{Name: "AWS_SHARED_CREDENTIALS_FILE", Value: "aws-credentials", File: fmt.Appendf(nil,
			"[%s]\naws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n", profile, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)},
	}
	set := func(value string, names ...string) {
		for _, name := range names {
			env = append(env, sim.EnvVar{Name: name, Value: value})
		}
	}
	set(keys.SessionToken, "AWS_SECURITY_TOKEN")
	set(profile, "AWS_PROFILE", "AWS_DEFAULT_PROFILE")
	set(region, "AWS_REGION", "AWS_DEFAULT_REGION")
	set(url, "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_STS", "AWS_EC2_METADATA_SERVICE_ENDPOINT",
		"AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING", "AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2")
	set("false", "AWS_EC2_METADATA_DISABLED", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_USE_FIPS_ENDPOINT", "AWS_USE_DUALSTACK_ENDPOINT")
	set("", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI")
	return env
}
