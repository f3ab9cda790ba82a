package instances

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
)

const (
	maxTaggedIDs  = 1000
	codeInvalidID = "InvalidID"
)

// Tagger implements [cloudprovider.InstanceTagger].
type Tagger struct {
	Cluster *cluster.Cluster
}

// TagInstances implements [cloudprovider.InstanceTagger].
func (t Tagger) TagInstances(ctx context.Context, nodes []cloudprovider.Node, tags map[string]string) []error {
	return t.each(nodes, func(ids []string) error {
		_, err := t.Cluster.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: cluster.Tags(tags).EC2()})
		return err
	})
}

// UntagInstances implements [cloudprovider.InstanceTagger]. A tag whose value
// someone has changed stays.
func (t Tagger) UntagInstances(ctx context.Context, nodes []cloudprovider.Node, tags map[string]string) []error {
	if len(tags) == 0 {
		// DeleteTags would take that to mean all tags.
		return make([]error, len(nodes))
	}
	return t.each(nodes, func(ids []string) error {
		_, err := t.Cluster.EC2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: ids, Tags: cluster.Tags(tags).EC2()})
		return err
	})
}

func (t Tagger) each(nodes []cloudprovider.Node, send func(ids []string) error) []error {
	errs := make([]error, len(nodes))
	refs := make([]Ref, len(nodes))
	var ids []string
	for i, node := range nodes {
		if refs[i], errs[i] = RefOf(node); refs[i].IsInstance() {
			ids = append(ids, refs[i].ID)
		} else if errs[i] == nil {
			errs[i] = fmt.Errorf("node %s names no EC2 instance: %w", node.Name, cloudprovider.ErrHandledElsewhere)
		}
	}
	failed := map[string]error{}
	for part := range slices.Chunk(ids, maxTaggedIDs) {
		maps.Copy(failed, api.Isolate(part, []string{codeNotFound, codeMalformed, codeInvalidID, "TagLimitExceeded"}, send))
	}
	for i, ref := range refs {
		switch err := failed[ref.ID]; {
		case api.HasCode(err, codeNotFound):
			errs[i] = ref.absent(t.Cluster.Region)
		case api.HasCode(err, codeMalformed, codeInvalidID):
			errs[i] = cloudprovider.Invalid("%q is not an instance ID", ref.ID)
		case err != nil:
			errs[i] = err
		}
	}
	return errs
}
