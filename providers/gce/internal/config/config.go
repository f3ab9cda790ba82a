// Package config reads gce.conf, and completes it from the metadata server.
package config

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/ini"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
)

// File is the [global] section of gce.conf. Other keys are tolerated. Among
// them multizone, regional and node-instance-prefix only narrowed searches that
// here cover the region and ask for VMs by name.
type File struct {
	ProjectID        Project  `gcfg:"project-id"`
	NetworkProjectID Project  `gcfg:"network-project-id"`
	LocalZone        Name     `gcfg:"local-zone"`
	NetworkName      Link     `gcfg:"network-name"`
	SubnetworkName   Link     `gcfg:"subnetwork-name"`
	NodeTags         []Name   `gcfg:"node-tags"`
	StackType        Stack    `gcfg:"stack-type"`
	APIEndpoint      Endpoint `gcfg:"api-endpoint"`
	TokenURL         string   `gcfg:"token-url"`
	TokenBody        string   `gcfg:"token-body"`
	AlphaFeatures    []string `gcfg:"alpha-features"`
}

// Parse reads the content of gce.conf, which may be empty.
func Parse(name string, content []byte) (File, error) {
	var file struct{ Global File }
	if err := ini.Read(name, content, &file); err != nil {
		return File{}, cloudprovider.WithRemedy(err, "correct that line of the cloud config")
	}
	return file.Global, nil
}

// Tags gives the node tags, sorted and without repeats.
func (f File) Tags() []string {
	var tags []string
	for _, tag := range f.NodeTags {
		if tag != "" {
			tags = append(tags, string(tag))
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// Name is the name of a zone or a network tag.
type Name string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Name) UnmarshalText(text []byte) error {
	if *n = Name(text); *n != "" && !api.ValidName(string(text)) {
		return fmt.Errorf("%q is not one name of up to 63 lowercase letters, digits and dashes", text)
	}
	return nil
}

// Project is the ID or the number of a project.
type Project string

// A project of a domain has an ID such as example.com:web.
var projectPattern = regexp.MustCompile(`^([a-z0-9][-a-z0-9.:]*)?$`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Project) UnmarshalText(text []byte) error {
	if *p = Project(text); !projectPattern.Match(text) {
		return fmt.Errorf("%q is not the ID or the number of a project", text)
	}
	return nil
}

// Link is the name or the URL of a network or a subnet.
type Link string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Link) UnmarshalText(text []byte) error {
	if *l = Link(text); *l != "" && !api.ValidName(api.NameIn(string(text))) {
		return fmt.Errorf("%q is neither a name nor a URL that ends in one", text)
	}
	return nil
}

// Stack is the cluster's IP families.
type Stack string

// IPv6First is the stack type that puts a Node's IPv6 addresses first.
const IPv6First Stack = "IPV6"

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Stack) UnmarshalText(text []byte) error {
	if *s = Stack(strings.ToUpper(string(text))); !slices.Contains([]Stack{"", "IPV4", "IPV4_IPV6", IPv6First}, *s) {
		return fmt.Errorf("%q is not IPV4, IPV4_IPV6 or IPV6", text)
	}
	return nil
}

// Endpoint is the API's URL. The file gives it with /compute/v1/, and the SDK
// takes it without.
type Endpoint string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *Endpoint) UnmarshalText(text []byte) error {
	base, versioned := strings.CutSuffix(strings.TrimSuffix(string(text), "/"), "/compute/v1")
	parsed, err := url.Parse(base)
	if len(text) > 0 && (err != nil || !versioned || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http")) {
		return fmt.Errorf("%q is not a URL such as https://compute.googleapis.com/compute/v1/", text)
	}
	*e = Endpoint(base)
	return nil
}
