package parts

import (
	"context"
	"errors"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
)

// UnderWay is the detail of a change that only waits for another plan's write.
const UnderWay = "already under way"

// Resource is a pointer to an item of a collection, nil if there is none.
type Resource interface {
	api.Resource
	comparable
}

func absent[T Resource](item T) bool { return item == *new(T) }

// Wanted describes a resource that can be updated in place.
type Wanted[T Resource] struct {
	In   *api.Collection[T]
	Name string
	// Shared is true if other load balancers write it too.
	Shared bool
	// Diff compares a resource that exists.
	Diff func(have T) Diff
	// Make gives what to send. It keeps the fields of have that are not ours.
	Make func(have T) T
}

// Change gives the change that makes have as wanted, and false if it is.
func (w Wanted[T]) Change(job *Job, have T) (Change, bool) {
	change := Change{Verb: cloudprovider.Create, Resource: w.In.Describe(w.Name)}
	if !absent(have) {
		change.Verb, change.Detail = cloudprovider.Update, w.Diff(have).String()
		// A resource can be read while it is still being made, but not used.
		if change.Detail == "" && w.Shared && job.Shared.isWriting(w.In.Link(w.Name)) {
			change.Detail, change.Blind = UnderWay, true
		}
		if change.Detail == "" {
			return Change{}, false
		}
	}
	change.Do = func(ctx context.Context) error {
		if !w.Shared {
			return w.write(ctx, have)
		}
		return job.Shared.Write(ctx, w.In.Link(w.Name), func(ctx context.Context) error {
			fresh, err := w.In.Get(ctx, w.Name)
			if err != nil {
				return err
			}
			return w.write(ctx, fresh)
		})
	}
	return change, true
}

// Ensure plans [Wanted.Change], if there is one.
func (w Wanted[T]) Ensure(job *Job, have T, after ...*Change) *Change {
	if change, needed := w.Change(job, have); needed {
		return job.Add(change, after...)
	}
	return nil
}

func (w Wanted[T]) write(ctx context.Context, have T) error {
	switch {
	case absent(have):
		return w.In.Insert(ctx, w.Make(have))
	case len(w.Diff(have)) > 0:
		return w.In.Update(ctx, w.Make(have))
	default:
		return nil
	}
}

// Deletion gives the change that deletes a resource of one load balancer.
func Deletion[T Resource](in *api.Collection[T], have T) Change {
	return Change{
		Verb: cloudprovider.Delete, Resource: in.Describe(have.GetName()),
		Do: func(ctx context.Context) error {
			err := in.Delete(ctx, have)
			if api.IsInUse(err) {
				return cloudprovider.WithRemedy(err, "delete or detach the resource that uses it")
			}
			return err
		},
	}
}

// Delete plans a [Deletion], if the resource exists.
func Delete[T Resource](job *Job, in *api.Collection[T], have T, after ...*Change) *Change {
	if absent(have) {
		return nil
	}
	return job.Add(Deletion(in, have), after...)
}

// Leftover is a shared resource that exists and that this load balancer does
// not need.
type Leftover struct {
	// Key is what its users claim.
	Key string
	// Leaving is true if this plan ends one of its uses.
	Leaving bool
	// Final is true if no later plan of this load balancer will look again.
	Final bool
	// Used asks the cloud whether anything refers to it.
	Used func(ctx context.Context) (bool, error)
}

// MayGo reports whether the plan should try to delete it. One that is leaving
// always tries, because the other users may be leaving at the same time. Any
// other plan tries only if it is unused, as after a crash.
func (l Leftover) MayGo(ctx context.Context, job *Job) (bool, error) {
	if l.Leaving || job.Shared.IsClaimed(l.Key) {
		return l.Leaving, nil
	}
	used, err := l.Used(ctx)
	if errors.Is(err, cloudprovider.ErrNotPermitted) {
		return l.Final, nil
	}
	return !used && err == nil, err
}

// Sweep gives the change that deletes a shared resource unless its key is
// claimed or something refers to it.
func Sweep[T Resource](job *Job, key string, in *api.Collection[T], name string) Change {
	return sweep(job, key, in.Describe(name), func(ctx context.Context) error { return deleteUnused(ctx, in, name) })
}

func sweep(job *Job, key, resource string, remove func(ctx context.Context) error) Change {
	return Change{
		Verb: cloudprovider.Delete, Resource: resource, Detail: "unless another load balancer uses it",
		Do: func(ctx context.Context) error {
			return job.Shared.Write(ctx, "delete "+resource, func(ctx context.Context) error {
				return job.Shared.unlessClaimed(key, func() error { return remove(ctx) })
			})
		},
	}
}

func deleteUnused[T Resource](ctx context.Context, in *api.Collection[T], name string) error {
	fresh, err := in.Get(ctx, name)
	if err != nil || absent(fresh) {
		return err
	}
	if err := in.Delete(ctx, fresh); !api.IsInUse(err) {
		return err
	}
	return nil
}
