package instances

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
)

const (
	maxTopologyIDs = 100
	// unsupportedFor is how long a region or type is believed to have no topology.
	unsupportedFor = 24 * time.Hour
	// A type that can do without the labels waits for them at most optionalWait,
	// and after a failure not at all for optionalPause.
	optionalWait  = 3 * time.Second
	optionalPause = time.Minute
)

// Besides instance types, these can be left unasked.
const (
	allTypes      = "all"
	optionalTypes = "optional"
)

func layerLabel(n int) string { return "topology.k8s.aws/network-node-layer-" + strconv.Itoa(n) }

// topology labels instances with their place in the network. EC2 allows one
// such call a second, so it asks as little as it can.
type topology struct {
	cluster      *cluster.Cluster
	layers       *batch.Batcher[*Instance, placement]
	unaskedUntil memo.Map[string, time.Time]
}

// placement is an instance's network nodes from the top down, if it has any.
type placement struct {
	layers []string
	err    error
	// denied is set for one of the instances whose call was not permitted.
	denied error
}

func newTopology(c *cluster.Cluster) *topology {
	t := &topology{cluster: c}
	t.layers = batch.New(maxTopologyIDs, t.describe)
	return t
}

// label sets each result's labels, or its error if its type must have them.
func (t *topology) label(ctx context.Context, instances map[*cloudprovider.InstanceResult]*Instance) {
	var asked []*Instance
	var results []*cloudprovider.InstanceResult
	anyRequired := false
	for result, instance := range instances {
		if t.worthAsking(instance) {
			asked, results = append(asked, instance), append(results, result)
			anyRequired = anyRequired || t.required(instance)
		}
	}
	if !anyRequired {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, optionalWait)
		defer cancel()
	}
	for i, answer := range t.layers.GetAll(ctx, asked) {
		result, instance := results[i], asked[i]
		switch err := cmp.Or(answer.Err, answer.Value.err); {
		case err != nil && t.required(instance):
			result.Err = fmt.Errorf("an instance of type %s needs its network topology: %w", instance.Type, err)
		case api.Ignore(err, codeNotFound) != nil:
			t.stopAsking(optionalTypes, optionalPause)
		case answer.Value.denied != nil:
			result.Warnings = []cloudprovider.Warning{api.Denial(answer.Value.denied, "Nodes get no network topology labels")}
		case len(answer.Value.layers) > 0:
			result.Instance.Labels = map[string]string{}
			for n, layer := range answer.Value.layers {
				result.Instance.Labels[layerLabel(n+1)] = layer
			}
		}
	}
}

func (t *topology) required(instance *Instance) bool {
	return t.cluster.Config.TopologyTypes.MatchString(instance.Type)
}

func (t *topology) worthAsking(instance *Instance) bool {
	return t.asks(allTypes) && t.asks(instance.Type) && (t.asks(optionalTypes) || t.required(instance))
}

func (t *topology) asks(types string) bool {
	until, _ := t.unaskedUntil.Get(types)
	return !t.cluster.Clock.Now().Before(until)
}

func (t *topology) stopAsking(types string, duration time.Duration) {
	t.unaskedUntil.Set(types, t.cluster.Clock.Now().Add(duration))
}

// describe leaves out the instances that the call before it has settled, and
// so spares them the wait for the next token.
func (t *topology) describe(ctx context.Context, instances []*Instance) (map[*Instance]placement, error) {
	instances = slices.DeleteFunc(slices.Clone(instances), func(instance *Instance) bool { return !t.worthAsking(instance) })
	var ids []string
	for _, instance := range instances {
		ids = append(ids, instance.ID)
	}
	layers := map[string][]string{}
	failed := api.Isolate(ids, []string{codeNotFound}, func(ids []string) error {
		pages := ec2.NewDescribeInstanceTopologyPaginator(t.cluster.EC2, &ec2.DescribeInstanceTopologyInput{InstanceIds: ids})
		return api.EachPage(ctx, pages, func(page *ec2.DescribeInstanceTopologyOutput) {
			for _, instance := range page.Instances {
				layers[aws.ToString(instance.InstanceId)] = instance.NetworkNodes
			}
		})
	})
	placements := map[*Instance]placement{}
	for _, instance := range instances {
		switch err := failed[instance.ID]; {
		case errors.Is(err, cloudprovider.ErrNotPermitted):
			t.stopAsking(allTypes, unsupportedFor)
			return map[*Instance]placement{instance: {denied: err}}, nil
		case api.HasCode(err, "UnsupportedOperation"):
			klog.FromContext(ctx).Info("Nodes get no network topology labels", "cause", err)
			t.stopAsking(allTypes, unsupportedFor)
			return nil, nil
		case err == nil && len(layers[instance.ID]) == 0 && instance.Running() && !t.required(instance):
			t.stopAsking(instance.Type, unsupportedFor)
		default:
			placements[instance] = placement{layers: layers[instance.ID], err: err}
		}
	}
	return placements, nil
}
