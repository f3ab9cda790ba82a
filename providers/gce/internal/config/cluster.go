package config

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
)

// Metadata reads the metadata server.
type Metadata interface {
	GetWithContext(ctx context.Context, key string) (string, error)
}

// Cluster is where in GCE the cluster lives.
type Cluster struct {
	Project string
	// ProjectAsGiven is the number if that is how the project was configured.
	ProjectAsGiven string
	// NetworkProject holds the network, its firewalls and its routes.
	NetworkProject string
	Region         string
	// Zones are all those of the region at start-up.
	Zones []string
	// Network and Subnet are partial URLs. Subnet may be empty.
	Network string
	Subnet  string
}

// SharedVPC reports whether the network belongs to another project.
func (c Cluster) SharedVPC() bool { return c.NetworkProject != c.Project }

// Regional is the scope of the cluster's regional resources.
func (c Cluster) Regional() api.Scope { return api.Scope{Project: c.Project, Region: c.Region} }

// Zonal is the scope of the cluster's resources in a zone.
func (c Cluster) Zonal(zone string) api.Scope { return api.Scope{Project: c.Project, Zone: zone} }

// Subnets is the scope of the subnets that the cluster can use.
func (c Cluster) Subnets() api.Scope { return api.Scope{Project: c.NetworkProject, Region: c.Region} }

// Locate works out where the cluster lives. Listing the zones also proves the
// credentials, the project and the zone.
func (f File) Locate(ctx context.Context, metadata Metadata, client *api.Client) (Cluster, error) {
	if err := f.complete(ctx, metadata); err != nil {
		return Cluster{}, err
	}
	c := Cluster{ProjectAsGiven: string(f.ProjectID), Region: api.RegionOf(string(f.LocalZone))}
	var err error
	if c.Project, err = f.ProjectID.resolve(ctx, client); err != nil {
		return Cluster{}, err
	}
	if c.NetworkProject, err = cmp.Or(f.NetworkProjectID, Project(c.Project)).resolve(ctx, client); err != nil {
		return Cluster{}, err
	}
	if c.Network, err = f.NetworkName.resolve(ctx, client, api.Global(c.NetworkProject), "networks"); err != nil {
		return Cluster{}, err
	}
	if c.Subnet, err = f.SubnetworkName.resolve(ctx, client, c.Subnets(), "subnetworks"); err != nil {
		return Cluster{}, err
	}
	if c.Zones, err = client.Zones(ctx, c.Project, c.Region); err != nil {
		return Cluster{}, projectError(c.Project, err)
	}
	if !slices.Contains(c.Zones, string(f.LocalZone)) {
		return Cluster{}, cloudprovider.WithRemedy(fmt.Errorf("project %s has no zone %s", c.Project, f.LocalZone),
			"set local-zone in the cloud config to a zone of the cluster, such as "+cmp.Or(append(c.Zones, "us-central1-a")...))
	}
	return c, nil
}

// complete fills in what the file leaves to the metadata server.
func (f *File) complete(ctx context.Context, metadata Metadata) error {
	for _, setting := range []struct {
		key, path string
		value     *string
	}{
		{"project-id", "project/project-id", (*string)(&f.ProjectID)},
		{"local-zone", "instance/zone", (*string)(&f.LocalZone)},
		{"network-name", "instance/network-interfaces/0/network", (*string)(&f.NetworkName)},
	} {
		if *setting.value != "" {
			continue
		}
		value, err := metadata.GetWithContext(ctx, setting.path)
		if err != nil {
			return cloudprovider.WithRemedy(fmt.Errorf("%s is not configured, and the metadata server did not give it: %w", setting.key, err),
				"set project-id, local-zone and network-name in the cloud config, or run on a GCE VM")
		}
		*setting.value = api.NameIn(strings.TrimSpace(value))
	}
	return nil
}

// resolve gives the project's ID, which is what links hold.
func (p Project) resolve(ctx context.Context, client *api.Client) (string, error) {
	if _, err := strconv.ParseUint(string(p), 10, 64); err != nil {
		return string(p), nil //nolint:nilerr // What is no number is an ID.
	}
	id, err := client.ProjectID(ctx, string(p))
	if err != nil {
		return "", projectError(string(p), err)
	}
	return id, nil
}

// resolve gives the partial URL as the API would return it, since links are
// compared as text. What the link leaves out comes from scope.
func (l Link) resolve(ctx context.Context, client *api.Client, scope api.Scope, collection string) (string, error) {
	if l == "" {
		return "", nil
	}
	path, hasProject := strings.CutPrefix(api.Partial(string(l)), "projects/")
	if !hasProject {
		return scope.Link(collection, api.NameIn(path)), nil
	}
	project, rest, _ := strings.Cut(path, "/")
	id, err := Project(project).resolve(ctx, client)
	return "projects/" + id + "/" + rest, err
}

func projectError(project string, err error) error {
	return cloudprovider.WithRemedy(fmt.Errorf("read project %s: %w", project, err),
		cmp.Or(cloudprovider.Remedy(err), "check project-id and api-endpoint in the cloud config"))
}
