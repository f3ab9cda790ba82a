package instances

import (
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/config"
)

const (
	instancePrefix = "i-"
	fargatePrefix  = "fargate-"
	// maxIDLength is the longest value that an EC2 filter takes.
	maxIDLength = 255
)

var wellFormedID = regexp.MustCompile(`^i-([0-9a-f]{8}|[0-9a-f]{17})$`)

// Ref is what a Node says about its machine.
type Ref struct {
	// ID is empty if only the Node's name can tell.
	ID string
	// Zone is a hint, which may be empty or wrong.
	Zone string
}

// RefOf reads a Node's provider ID or, failing that, its name.
func RefOf(node cloudprovider.Node) (Ref, error) {
	ref := Ref{Zone: node.Labels[v1.LabelTopologyZone]}
	if node.ProviderID == "" {
		if strings.HasPrefix(node.Name, instancePrefix) {
			ref.ID, _, _ = strings.Cut(node.Name, ".")
		}
		return ref, nil
	}
	path, prefixed := strings.CutPrefix(node.ProviderID, "aws://")
	if !prefixed && strings.Contains(path, "://") {
		return Ref{}, fmt.Errorf("provider ID %q: %w", node.ProviderID, cloudprovider.ErrNotOurs)
	}
	for segment := range strings.SplitSeq(strings.TrimRight(path, "/"), "/") {
		if config.RegionOf(ref.ID) != "" {
			ref.Zone = ref.ID
		}
		ref.ID = segment
	}
	if (!ref.IsInstance() && !ref.isFargate()) || len(ref.ID) > maxIDLength {
		return Ref{}, cloudprovider.Invalid("provider ID %q does not have the form aws:///<zone>/<instance ID>", node.ProviderID)
	}
	return ref, nil
}

// IsInstance reports whether the ID is that of an EC2 instance.
func (r Ref) IsInstance() bool { return strings.HasPrefix(r.ID, instancePrefix) }

func (r Ref) isFargate() bool { return strings.HasPrefix(r.ID, fargatePrefix) }

// absent words a complete answer from the region that did not hold the machine.
// That is proof only for a real ID that does not point to another region.
func (r Ref) absent(region string) error {
	if home := config.RegionOf(r.Zone); home != "" && home != region {
		return fmt.Errorf("%s is in %s and not in %s: %w", r.ID, home, region, cloudprovider.ErrNotOurs)
	}
	if r.IsInstance() && !wellFormedID.MatchString(r.ID) {
		return cloudprovider.WithRemedy(fmt.Errorf("%q is not an instance ID", r.ID), "start the kubelet with the right --provider-id")
	}
	return fmt.Errorf("%s: %w", r.ID, cloudprovider.InstanceNotFound)
}
