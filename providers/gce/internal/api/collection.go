package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

const (
	// namesPerFilter keeps a listing's URL under 8 kB.
	namesPerFilter = 100
	// Past this many names, paging through all that share their prefix is cheaper.
	maxFilteredNames = 3 * namesPerFilter
	// askersPerRead bounds the size of an answer, as one pool can list every Node.
	askersPerRead = 25
	parallelReads = 16
)

// Resource is an item of a collection.
type Resource interface {
	proto.Message
	GetName() string
	GetId() uint64
}

// methods are a collection's calls in the SDK. Those never needed are nil.
type methods[T Resource] struct {
	get    func(ctx context.Context, name string) (T, error)
	insert func(ctx context.Context, item T) (*operation, error)
	update func(ctx context.Context, item T) (*operation, error)
	delete func(ctx context.Context, name string) (*operation, error)
}

// Collection is one kind of resource in one scope. Its writes return once their
// operations have ended. Callers share what it reads, and must not change it.
type Collection[T Resource] struct {
	client *Client
	scope  Scope
	// kind is the collection's name in paths, and service in the names of methods.
	kind, service string
	noun          string
	methods       methods[T]
	// decode reads an item of a listing.
	decode func([]byte) (T, error)

	reads      *batch.Batcher[string, map[string]T]
	listDenied atomic.Bool
}

func newCollection[T Resource](client *Client, scope Scope, kind, noun string, m methods[T]) *Collection[T] {
	c := &Collection[T]{client: client, scope: scope, kind: kind, service: kind, noun: noun, methods: m, decode: decodeMessage[T]}
	c.reads = batch.New(askersPerRead, c.readBatch)
	return c
}

// Link gives the partial URL of the resource with this name.
func (c *Collection[T]) Link(name string) string { return c.scope.Link(c.kind, name) }

// Describe names a resource for people, as in "target pool web".
func (c *Collection[T]) Describe(name string) string {
	if c.scope.Zone != "" {
		name = c.scope.Zone + "/" + name
	}
	return c.noun + " " + name
}

// Get gives a resource, or the zero value if there is none. It is [Collection.Read]
// for one name.
func (c *Collection[T]) Get(ctx context.Context, name string) (T, error) {
	found, err := c.Read(ctx, name)
	return found[name], err
}

// Read is [Collection.Find] in requests that concurrent callers share.
func (c *Collection[T]) Read(ctx context.Context, names ...string) (map[string]T, error) {
	found, _, err := c.reads.Get(ctx, strings.Join(names, " "))
	return found, err
}

func (c *Collection[T]) readBatch(ctx context.Context, keys []string) (map[string]map[string]T, error) {
	found, err := c.Find(ctx, strings.Fields(strings.Join(keys, " ")))
	answers := make(map[string]map[string]T, len(keys))
	for _, key := range keys {
		answers[key] = map[string]T{}
		for name := range strings.FieldsSeq(key) {
			if item, exists := found[name]; exists {
				answers[key][name] = item
			}
		}
	}
	return answers, err
}

// Find gives, by name, those of the named resources that exist. Several are
// read in one listing, or one by one where listing is not permitted.
func (c *Collection[T]) Find(ctx context.Context, names []string) (map[string]T, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if i := slices.IndexFunc(names, func(name string) bool { return !ValidName(name) }); i >= 0 {
		return nil, fmt.Errorf("%q cannot be the name of a %s", names[i], c.noun)
	}
	if len(names) > 1 && !c.listDenied.Load() {
		found, err := gather(ctx, namePatterns(names), func(ctx context.Context, pattern string) ([]T, error) {
			return c.List(ctx, "name eq "+pattern)
		})
		if !errors.Is(err, cloudprovider.ErrNotPermitted) {
			maps.DeleteFunc(found, func(name string, _ T) bool {
				_, asked := slices.BinarySearch(names, name)
				return !asked
			})
			return found, err
		}
	}
	found, err := gather(ctx, names, c.getIfExists)
	if err == nil && len(names) > 1 {
		c.listDenied.Store(true)
	}
	return found, err
}

// namePatterns gives regular expressions that together match the sorted names.
func namePatterns(names []string) []string {
	if len(names) > maxFilteredNames {
		prefix, last := names[0], names[len(names)-1]
		for !strings.HasPrefix(last, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
		return []string{prefix + ".*"}
	}
	var patterns []string
	for some := range slices.Chunk(names, namesPerFilter) {
		patterns = append(patterns, strings.Join(some, "|"))
	}
	return patterns
}

func gather[T Resource](ctx context.Context, queries []string, ask func(context.Context, string) ([]T, error)) (map[string]T, error) {
	var mu sync.Mutex
	found := map[string]T{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, query := range queries {
		group.Go(func() error {
			items, err := ask(ctx, query)
			mu.Lock()
			defer mu.Unlock()
			for _, item := range items {
				found[item.GetName()] = item
			}
			return err
		})
	}
	return found, group.Wait()
}

func (c *Collection[T]) getIfExists(ctx context.Context, name string) ([]T, error) {
	item, err := c.methods.get(c.calling(ctx, "get", read), name)
	switch {
	case IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, bare(err)
	}
	return []T{item}, nil
}

// List gives every resource that passes the filter, which may be empty.
func (c *Collection[T]) List(ctx context.Context, filter string) ([]T, error) {
	listing := request{method: http.MethodGet, link: path.Dir(c.Link("")), query: url.Values{}}
	if filter != "" {
		listing.query.Set("filter", filter)
	}
	return listAll(c.calling(ctx, "list", list), c.client, listing, c.decode)
}

// Insert creates a resource. If its name is taken, as by an earlier attempt
// that has only now landed, the error is [cloudprovider.Pending] and [IsTaken].
func (c *Collection[T]) Insert(ctx context.Context, item T) error {
	return pendingIfTaken(item, c.write(ctx, "insert", c.inserter(item)))
}

// InsertOnce is Insert, except that it does nothing if any process has lately
// inserted the resource for the same occasion. The resource may be gone again.
func (c *Collection[T]) InsertOnce(ctx context.Context, item T, occasion string) error {
	return pendingIfTaken(item, c.client.writeOnce(ctx, c.scope, c.service+".insert", c.Link(item.GetName())+" "+occasion, c.inserter(item)))
}

func (c *Collection[T]) inserter(item T) starter {
	return func(ctx context.Context) (*operation, error) { return c.methods.insert(ctx, item) }
}

func pendingIfTaken(item Resource, err error) error {
	if IsTaken(err) && strings.Contains(err.Error(), item.GetName()) {
		return cloudprovider.Pending(BusyDelay, err)
	}
	return err
}

// Update replaces a resource.
func (c *Collection[T]) Update(ctx context.Context, item T) error {
	return c.write(ctx, "update", func(ctx context.Context) (*operation, error) { return c.methods.update(ctx, item) })
}

// Delete deletes a resource, and succeeds if it is gone. Given one that was read,
// with its ID, the request cannot land late on a successor of the same name.
func (c *Collection[T]) Delete(ctx context.Context, item T) (err error) {
	start := func(ctx context.Context) (*operation, error) { return c.methods.delete(ctx, item.GetName()) }
	if item.GetId() == 0 {
		err = c.write(ctx, "delete", start)
	} else {
		err = c.client.writeOnce(ctx, c.scope, c.service+".delete", fmt.Sprint(c.Link(item.GetName()), " ", item.GetId()), start)
	}
	if IsNotFound(err) {
		return nil
	}
	return err
}

func (c *Collection[T]) write(ctx context.Context, method string, start starter) error {
	return c.client.write(ctx, c.scope, c.service+"."+method, start)
}

func (c *Collection[T]) calling(ctx context.Context, method string, class class) context.Context {
	return withCall(ctx, call{name: c.service + "." + method, scope: c.scope, class: class})
}
