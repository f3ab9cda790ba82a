package instances

import (
	"fmt"
	"strings"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
)

const scheme = "gce://"

// Ref names a VM.
type Ref struct {
	Project string
	// Zone is empty until the VM of a Node without a provider ID is found.
	Zone string
	Name string
}

// Link gives the VM's partial URL.
func (r Ref) Link() string { return r.scope().Link("instances", r.Name) }

func (r Ref) scope() api.Scope { return api.Scope{Project: r.Project, Zone: r.Zone} }

func (r Ref) providerID() string { return scheme + r.Project + "/" + r.Zone + "/" + r.Name }

// RefOf gives what a Node says of its VM, without asking the cloud.
func (f *Finder) RefOf(node cloudprovider.Node) (Ref, error) {
	if node.ProviderID == "" {
		ref := Ref{Project: f.cluster.Project, Name: shortName(node.Name)}
		if !api.ValidName(ref.Name) {
			return Ref{}, cloudprovider.WithRemedy(fmt.Errorf("no VM can be named %q", ref.Name),
				"name the Node after its VM, or give its kubelet --provider-id=gce://PROJECT/ZONE/INSTANCE")
		}
		return ref, nil
	}
	ref, err := parseProviderID(node.ProviderID)
	if ref.Project == f.cluster.ProjectAsGiven {
		ref.Project = f.cluster.Project
	}
	switch {
	case err != nil:
		return Ref{}, err
	case api.RegionOf(ref.Zone) != f.cluster.Region:
		return Ref{}, fmt.Errorf("%s is outside region %s: %w", node.ProviderID, f.cluster.Region, cloudprovider.ErrNotOurs)
	case ref.Project != f.cluster.Project && !f.options.MultiProject:
		return Ref{}, fmt.Errorf("%s is outside project %s: %w", node.ProviderID, f.cluster.Project, cloudprovider.ErrNotOurs)
	}
	return ref, nil
}

func parseProviderID(id string) (Ref, error) {
	path, ours := strings.CutPrefix(id, scheme)
	if !ours {
		return Ref{}, fmt.Errorf("provider ID %q: %w", id, cloudprovider.ErrNotOurs)
	}
	parts := strings.Split(path, "/")
	if len(parts) != 3 || parts[0] == "" || !api.ValidName(parts[1]) || !api.ValidName(shortName(parts[2])) {
		return Ref{}, cloudprovider.Invalid("provider ID %q is not of the form gce://PROJECT/ZONE/INSTANCE", id)
	}
	return Ref{Project: parts[0], Zone: parts[1], Name: shortName(parts[2])}, nil
}

// shortName gives the VM's name in a host name such as n1.c.project.internal.
func shortName(host string) string {
	name, _, _ := strings.Cut(host, ".")
	return name
}
