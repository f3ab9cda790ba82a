package parts

import (
	"context"
	"errors"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
)

// IfOrphan gives the changes that a deletion waits for only in an orphan. No
// finalizer remembers one, so the parts by which it is found go last.
func (j *Job) IfOrphan(changes ...*Change) []*Change {
	if j.Orphan == nil {
		return nil
	}
	return changes
}

// Mark writes the cluster's ID into an orphan's own check, which can only go
// after the target that proves whose it is. It gives nil if there is no need.
func (c *Check) Mark() *Change {
	have := c.have[c.job.Names.LB]
	if c.job.Orphan == nil || have == nil {
		return nil
	}
	mark := spec.RemnantDescription(c.job.Orphan.String(), c.job.Names.ClusterID)
	c.marked = Wanted[*pb.HealthCheck]{
		In: c.In, Name: have.GetName(),
		Make: func(have *pb.HealthCheck) *pb.HealthCheck {
			marked := proto.CloneOf(have)
			marked.Description = &mark
			return marked
		},
		Diff: func(have *pb.HealthCheck) (diff Diff) {
			diff.Field("description", have.GetDescription(), mark)
			return diff
		},
	}.Ensure(c.job, have)
	return c.marked
}

// Remnants gives the checks that [Check.Mark] has marked for the cluster. It
// gives none where checks may not be listed.
func (c Checks) Remnants(ctx context.Context, names spec.Names) ([]Sighting, error) {
	checks, err := c.In.List(ctx, "")
	if errors.Is(err, cloudprovider.ErrNotPermitted) {
		return nil, nil
	}
	var remnants []Sighting
	for _, check := range checks {
		description := check.GetDescription()
		if service, named := spec.ServiceIn(description); named && description == spec.RemnantDescription(service.String(), names.ClusterID) {
			remnants = append(remnants, Sighting{Name: check.GetName(), Description: description, Evidence: Ours})
		}
	}
	return remnants, err
}
