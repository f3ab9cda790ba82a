package instances

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
	"github.com/isobar-k8s/isobar/providers/internal/recent"
)

const (
	pageSize = 1000
	// memory is how long an instance that nobody asks about stays known.
	memory = time.Hour

	codeNotFound  = "InvalidInstanceID.NotFound"
	codeMalformed = "InvalidInstanceID.Malformed"
)

// Result is an instance, or the reason why there is none.
type Result struct {
	Instance *Instance
	Err      error
}

// Finder describes instances for all its callers in shared batches, and
// remembers what it saw.
type Finder struct {
	cluster *cluster.Cluster
	byID    *batch.Batcher[Ref, Result]
	byName  *batch.Batcher[string, []*Instance]

	mu   sync.RWMutex
	seen *recent.Map[string, *Instance]
}

// NewFinder returns a Finder that has seen nothing.
func NewFinder(c *cluster.Cluster) *Finder {
	f := &Finder{cluster: c, seen: recent.New[string, *Instance](memory)}
	f.byID = batch.New(api.MaxFilterValues, f.describeRefs)
	f.byName = batch.New(api.MaxFilterValues, f.describeNames)
	return f
}

// Find asks EC2 about each ref.
func (f *Finder) Find(ctx context.Context, refs []Ref) []Result {
	results := make([]Result, len(refs))
	for i, answer := range f.byID.GetAll(ctx, refs) {
		switch {
		case answer.Err != nil:
			results[i].Err = answer.Err
		case !answer.Found:
			results[i].Err = refs[i].absent(f.cluster.Region)
		default:
			results[i] = answer.Value
		}
	}
	return results
}

// Recall is Find, but asks only about the instances whose last sighting does
// not suffice. If EC2 then fails, that sighting stands.
func (f *Finder) Recall(ctx context.Context, refs []Ref, suffices func(*Instance, time.Time) bool) []Result {
	results := make([]Result, len(refs))
	var asked []Ref
	var positions []int
	f.mu.RLock()
	for i, ref := range refs {
		last := f.seen.Get(ref.ID)
		if results[i].Instance = last.Value; last.Value == nil || !suffices(last.Value, last.At) {
			asked, positions = append(asked, ref), append(positions, i)
		}
	}
	f.mu.RUnlock()
	for i, fresh := range f.Find(ctx, asked) {
		if last := &results[positions[i]]; fresh.Err == nil || last.Instance == nil || errors.Is(fresh.Err, cloudprovider.InstanceNotFound) {
			*last = fresh
		}
	}
	return results
}

// Forget drops a sighting that has proved wrong.
func (f *Finder) Forget(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen.Delete(id)
}

// FindNodes asks EC2 about each Node, by ID or else by name. A Node that is no
// EC2 instance gets [cloudprovider.ErrHandledElsewhere].
func (f *Finder) FindNodes(ctx context.Context, nodes []cloudprovider.Node) []Result {
	results := make([]Result, len(nodes))
	var refs []Ref
	var names []string
	var withRef, withName []int
	for i, node := range nodes {
		switch ref, err := RefOf(node); {
		case err != nil:
			results[i].Err = err
		case ref.isFargate():
			results[i].Err = fmt.Errorf("%s is no EC2 instance: %w", ref.ID, cloudprovider.ErrHandledElsewhere)
		case ref.IsInstance():
			refs, withRef = append(refs, ref), append(withRef, i)
		default:
			names, withName = append(names, node.Name), append(withName, i)
		}
	}
	for i, result := range f.Find(ctx, refs) {
		results[withRef[i]] = result
	}
	for i, answer := range f.byName.GetAll(ctx, names) {
		if results[withName[i]].Err = answer.Err; answer.Err == nil {
			results[withName[i]] = f.chooseByName(names[i], answer.Value)
		}
	}
	return results
}

// chooseByName picks among the instances with one private DNS name, which is
// unique only within a VPC.
func (f *Finder) chooseByName(name string, candidates []*Instance) Result {
	const remedy = "start the kubelet with --provider-id, or name the Node after the instance's ID or private DNS name"
	var chosen, untagged *Instance
	for _, instance := range candidates {
		switch {
		case instance.State == ec2types.InstanceStateNameTerminated:
		case instance.InCluster && chosen != nil:
			return Result{Err: cloudprovider.WithRemedy(fmt.Errorf("both %s and %s have the private DNS name %s", chosen.ID, instance.ID, name), remedy)}
		case instance.InCluster:
			chosen = instance
		case instance.VPC == f.cluster.VPC:
			untagged = instance
		}
	}
	switch {
	case chosen != nil:
		return Result{Instance: chosen}
	case untagged != nil:
		return Result{Err: cloudprovider.WithRemedy(fmt.Errorf("instance %s has the name %s but not the cluster's tag", untagged.ID, name),
			"tag it with "+f.cluster.TagKey())}
	}
	return Result{Err: cloudprovider.WithRemedy(fmt.Errorf("private DNS name %s: %w", name, cloudprovider.InstanceNotFound), remedy)}
}

func (f *Finder) describeNames(ctx context.Context, names []string) (map[string][]*Instance, error) {
	found, err := f.describe(ctx, filtered("private-dns-name", names))
	byName := map[string][]*Instance{}
	for _, instance := range found {
		byName[instance.PrivateDNS] = append(byName[instance.PrivateDNS], instance)
	}
	return byName, err
}

// describeRefs uses a filter, which leaves unknown IDs out where a list of IDs
// would fail. During an outage of one zone, though, EC2 answers only lists of
// IDs from the other zones.
func (f *Finder) describeRefs(ctx context.Context, refs []Ref) (map[Ref]Result, error) {
	ids, idsByZone := make([]string, len(refs)), map[string][]string{}
	for i, ref := range refs {
		ids[i], idsByZone[ref.Zone] = ref.ID, append(idsByZone[ref.Zone], ref.ID)
	}
	found, err := f.describe(ctx, filtered("instance-id", ids))
	failed := map[string]error{}
	if api.Broke(err) && ctx.Err() == nil {
		found = map[string]*Instance{}
		for _, ids := range idsByZone {
			maps.Copy(failed, api.Isolate(ids, []string{codeNotFound, codeMalformed}, func(ids []string) error {
				some, err := f.describe(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids})
				maps.Copy(found, some)
				return err
			}))
		}
	} else if err != nil {
		return nil, err
	}
	results := make(map[Ref]Result, len(refs))
	for _, ref := range refs {
		if instance := found[ref.ID]; instance != nil {
			results[ref] = Result{Instance: instance}
		} else if err := api.Ignore(failed[ref.ID], codeNotFound); err != nil {
			results[ref] = Result{Err: err}
		}
	}
	return results, nil
}

func filtered(name string, values []string) *ec2.DescribeInstancesInput {
	return &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{api.Filter(name, values...)}, MaxResults: new(int32(pageSize))}
}

func (f *Finder) describe(ctx context.Context, input *ec2.DescribeInstancesInput) (map[string]*Instance, error) {
	began := f.cluster.Clock.Now()
	found := map[string]*Instance{}
	err := api.EachPage(ctx, ec2.NewDescribeInstancesPaginator(f.cluster.EC2, input), func(page *ec2.DescribeInstancesOutput) {
		for _, reservation := range page.Reservations {
			for i := range reservation.Instances {
				instance := convert(f.cluster, &reservation.Instances[i])
				found[instance.ID] = instance
			}
		}
	})
	if err != nil {
		return nil, err
	}
	f.remember(found, began)
	return found, nil
}

func (f *Finder) remember(found map[string]*Instance, at time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, instance := range found {
		f.seen.Set(id, instance, at)
	}
}
