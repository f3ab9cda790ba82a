package target

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

const (
	maxPerCall = 200
	// retryRejected is the wait for an instance that seemed to be running.
	retryRejected = time.Minute
)

// API registers instances with the pool that an ID names.
type API interface {
	Register(ctx context.Context, pool string, ids []string) error
	Deregister(ctx context.Context, pool string, ids []string) error
}

// Pool is a target group or a CLB, with the instances known to be in it.
type Pool struct {
	// ID is empty until the pool has been created.
	ID   string
	name string
	api  API

	mu sync.Mutex
	// members are the sorted IDs in one interned string, because most of a
	// cluster's pools hold the same thousands.
	members unique.Handle[string]
}

// NewPool returns a pool in which a read showed these members.
func (p *Planner) NewPool(name, id string, registrar API, read []string) *Pool {
	members := sets.New(read...)
	p.writes.Replay(id, members)
	pool := &Pool{ID: id, name: name, api: registrar}
	pool.store(members)
	return pool
}

// Created gives a new pool its ID, which an earlier pool may have had.
func (p *Planner) Created(pool *Pool, id string) {
	pool.ID = id
	p.writes.Record(id, func(members sets.Set[string]) { members.Clear() })
}

func (p *Pool) store(members sets.Set[string]) {
	p.members = unique.Make(strings.Join(sets.List(members), " "))
}

func (p *Pool) load() sets.Set[string] { return sets.New(strings.Fields(p.members.Value())...) }

// Plan brings a pool in line with the backends.
func (p *Planner) Plan(plan *cloudprovider.Plan, pool *Pool, backends Backends, after *cloudprovider.Change) {
	members := pool.load()
	gone := members.Difference(backends.running)
	for id, retry := range backends.idle {
		if gone.Delete(id); !members.Has(id) && retry != retryNever {
			plan.RecheckAfter(retry)
		}
	}
	if ids := sets.List(gone); len(ids) > 0 {
		plan.Add(cloudprovider.Change{
			Verb: cloudprovider.Update, Resource: pool.name, Detail: "deregister " + naming.Few(ids),
			Do: func(ctx context.Context) error { return p.deregister(ctx, pool, ids) },
		}, after)
	}
	if ids := sets.List(backends.running.Difference(members)); len(ids) > 0 {
		plan.Add(cloudprovider.Change{
			Verb: cloudprovider.Update, Resource: pool.name, Detail: "register " + naming.Few(ids),
			Do: func(ctx context.Context) error { return p.register(ctx, plan, pool, ids) },
		}, after)
	}
}

func (p *Planner) register(ctx context.Context, plan *cloudprovider.Plan, pool *Pool, ids []string) error {
	rejected, err := eachChunk(ids, func(ids []string) error {
		err := pool.api.Register(ctx, pool.ID, ids)
		if err == nil {
			p.record(pool, func(members sets.Set[string]) { members.Insert(ids...) })
		}
		return err
	})
	if len(rejected) > 0 {
		for _, id := range rejected {
			p.finder.Forget(id)
		}
		plan.Warn("TargetRejected", "%s did not accept %s; a target must be running, and of a type that it supports", pool.name, naming.Few(rejected))
		plan.RecheckAfter(retryRejected)
	}
	return err
}

func (p *Planner) deregister(ctx context.Context, pool *Pool, ids []string) error {
	// AWS rejects only the instances that it has removed already.
	_, err := eachChunk(ids, func(ids []string) error { return pool.api.Deregister(ctx, pool.ID, ids) })
	if err == nil {
		p.record(pool, func(members sets.Set[string]) { members.Delete(ids...) })
	}
	return err
}

func (p *Planner) record(pool *Pool, edit func(sets.Set[string])) {
	p.writes.Record(pool.ID, edit)
	pool.mu.Lock()
	defer pool.mu.Unlock()
	members := pool.load()
	edit(members)
	pool.store(members)
}

// eachChunk sends all IDs. It gives those that AWS rejected, and any other failure.
func eachChunk(ids []string, send func(ids []string) error) (rejected []string, failure error) {
	codes := []string{"InvalidTarget", "InvalidInstance"}
	for chunk := range slices.Chunk(ids, maxPerCall) {
		failed := api.Isolate(chunk, codes, send)
		for _, id := range slices.Sorted(maps.Keys(failed)) {
			if api.HasCode(failed[id], codes...) {
				rejected = append(rejected, id)
			} else {
				failure = failed[id]
			}
		}
	}
	return rejected, failure
}
