package gce_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/compute/metadata"
	"google.golang.org/api/option"

	"github.com/isobar-k8s/isobar/fake/gce"
)

// export puts the cloud's variables in the test's environment.
func (p project) export() {
	for _, variable := range p.Access().Env {
		if variable.File != nil {
			variable.Value = filepath.Join(p.tb.TempDir(), variable.Value)
			check(p.tb, os.WriteFile(variable.Value, variable.File, 0o600))
		}
		p.tb.Setenv(variable.Name, variable.Value)
	}
}

func TestDefaultCredentialsLeadToTheSimulator(t *testing.T) {
	p := start(t)
	p.export()
	instances, err := compute.NewInstancesRESTClient(t.Context(), option.WithEndpoint(p.URL))
	check(t, err)
	defer func() { check(t, instances.Close()) }()
	instance, err := instances.Get(t.Context(), &computepb.GetInstanceRequest{Project: gce.Project, Zone: zoneA, Instance: "isobar-node-1"})
	check(t, err)
	equal(t, "status", instance.GetStatus(), "RUNNING")
}

func TestMetadataClient(t *testing.T) {
	p := start(t)
	p.export()
	client := metadata.NewClient(nil)
	zone, err := client.ZoneWithContext(t.Context())
	check(t, err)
	equal(t, "zone", zone, zoneA)
	network, err := client.GetWithContext(t.Context(), "instance/network-interfaces/0/network")
	check(t, err)
	equal(t, "network", network, "projects/"+gce.ProjectNumber+"/networks/isobar")
	_, err = client.GetWithContext(t.Context(), "instance/attributes/none")
	_, undefined := errors.AsType[metadata.NotDefinedError](err)
	equal(t, "an unknown key is not defined", undefined, true)
}

func TestTokenEndpoints(t *testing.T) {
	p := start(t, gce.TokenURL())
	token, err := p.simulator.ControllerCredentials().Token()
	check(t, err)
	const metadataToken = "/computeMetadata/v1/instance/service-accounts/default/token"
	for _, test := range []struct {
		method, path string
		header       http.Header
		status       int
		field        string
	}{
		{http.MethodGet, metadataToken, http.Header{"Metadata-Flavor": {"Google"}}, http.StatusOK, "access_token"},
		{http.MethodGet, metadataToken, http.Header{}, http.StatusForbidden, ""},
		{http.MethodGet, metadataToken, http.Header{"Metadata-Flavor": {"Google"}, "X-Forwarded-For": {"127.0.0.1"}}, http.StatusForbidden, ""},
		{http.MethodPost, "/token", http.Header{"Authorization": {"Bearer " + token.AccessToken}}, http.StatusOK, "accessToken"},
		{http.MethodPost, "/token", http.Header{}, http.StatusUnauthorized, ""},
		{http.MethodPost, "/v1/token", http.Header{}, http.StatusBadRequest, ""},
	} {
		request, err := http.NewRequestWithContext(t.Context(), test.method, p.URL+test.path, nil)
		check(t, err)
		request.Header = test.header
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		equal(t, test.path, response.StatusCode, test.status)
		if test.field != "" {
			var body map[string]any
			check(t, json.NewDecoder(response.Body).Decode(&body))
			equal(t, test.field, body[test.field], token.AccessToken)
		}
		check(t, response.Body.Close())
	}
}

func TestSettingsChangeTheConfigFile(t *testing.T) {
	p := start(t, gce.SharedVPC(), gce.TokenURL(), gce.Setting("node-tags", "a", "b"), gce.Setting("multizone"))
	file := string(p.Access().Config)
	for text, want := range map[string]bool{
		"node-tags = \"a\"\nnode-tags = \"b\"\n":     true,
		`network-project-id = "` + gce.HostProject:   true,
		`token-url = "` + p.URL + `/token"`:          true,
		`api-endpoint = "` + p.URL + `/compute/v1/"`: true,
		"multizone": false,
	} {
		equal(t, "the file holds "+text, strings.Contains(file, text), want)
	}
}
