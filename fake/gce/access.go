package gce

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/gce/internal/compute"
	"github.com/isobar-k8s/isobar/fake/gce/internal/identity"
	"github.com/isobar-k8s/isobar/fake/gce/internal/rest"
	"github.com/isobar-k8s/isobar/fake/sim"
	provider "github.com/isobar-k8s/isobar/providers/gce"
)

// controllerVM is the VM that the metadata server describes. It is no Node.
const controllerVM = "isobar-control-plane"

func (s *Simulator) newAccess(settings settings) (sim.Access, error) {
	credentials, err := identity.DefaultCredentials(s.world.URL)
	if err != nil {
		return sim.Access{}, fmt.Errorf("encode the default credentials: %w", err)
	}
	host := strings.TrimPrefix(s.world.URL, "http://")
	options := provider.Options{
		APIEndpoint:      s.world.URL,
		MetadataEndpoint: s.world.URL,
		Credentials:      s.ControllerCredentials(),
		Unpaced:          !s.world.Realistic && len(settings.rates) == 0,
	}
	return sim.Access{
		Provider: provider.Name,
		Config:   s.configFile(settings),
		Env: []sim.EnvVar{
			{Name: "GCE_METADATA_HOST", Value: host},
			// Python's library probes this address before it uses the host.
			{Name: "GCE_METADATA_IP", Value: host},
			{Name: "GOOGLE_APPLICATION_CREDENTIALS", Value: "google-credentials.json", File: credentials},
			// With this on, Go's library would show each token to Google's IAM API.
			{Name: "GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED", Value: "false"},
			{Name: "GOOGLE_CLOUD_PROJECT", Value: Project},
			{Name: "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", Value: s.world.URL + rest.Prefix},
			{Name: "CLOUDSDK_AUTH_ACCESS_TOKEN", Value: s.accounts.Token(identity.Controller)},
			{Name: "CLOUDSDK_CORE_PROJECT", Value: Project},
		},
		Factory: func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
			return provider.New(ctx, cfg, options)
		},
	}, nil
}

// configFile gives gce.conf. It names the network by URL, because upstream would
// build a link from a bare name on api-endpoint's host and compare it as text.
func (s *Simulator) configFile(settings settings) []byte {
	keys := map[string][]string{
		"api-endpoint":           {s.world.URL + rest.Prefix},
		"container-api-endpoint": {s.world.URL + "/"},
		"project-id":             {Project},
		"local-zone":             {s.Zones()[0]},
		"multizone":              {"true"},
		"network-name":           {linkBase(defaultLinkHost) + s.state.Network().String()},
		"subnetwork-name":        {linkBase(defaultLinkHost) + s.state.Subnetwork().String()},
		"node-tags":              {NodeTag},
	}
	if settings.compute.SharedVPC {
		keys["network-project-id"] = []string{HostProject}
	}
	if settings.compute.LegacyNetwork {
		delete(keys, "subnetwork-name")
	}
	if settings.tokenURL {
		keys["token-url"] = []string{s.world.URL + identity.TokenURLPath}
	}
	maps.Copy(keys, settings.config)
	file := []byte("[global]\n")
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		for _, value := range keys[key] {
			file = fmt.Appendf(file, "%s = %q\n", key, value)
		}
	}
	return file
}

func (s *Simulator) metadata() map[string]string {
	zone, network := s.Zones()[0], s.state.Network()
	networkProject := ProjectNumber
	if network.Project == HostProject {
		networkProject = compute.HostProjectNumber
	}
	return map[string]string{
		"project/project-id":                      Project,
		"project/numeric-project-id":              ProjectNumber,
		"instance/name":                           controllerVM,
		"instance/hostname":                       compute.InternalDNSName(controllerVM, zone),
		"instance/zone":                           "projects/" + ProjectNumber + "/zones/" + zone,
		"instance/network-interfaces/0/network":   "projects/" + networkProject + "/networks/" + network.Name,
		"instance/service-accounts/default/email": "controller@" + Project + ".iam.gserviceaccount.com",
	}
}
