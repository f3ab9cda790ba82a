package compute

import (
	"iter"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Meta holds the fields that all resources have.
type Meta struct {
	Kind              string `json:"kind"`
	ID                string `json:"id"`
	CreationTimestamp string `json:"creationTimestamp,omitempty"`
	Name              string `json:"name"`
	Description       string `json:"description,omitempty"`
	SelfLink          string `json:"selfLink"`
	Region            string `json:"region,omitempty"`
	Zone              string `json:"zone,omitempty"`

	path Path
}

// resource is anything that the API can get and list.
type resource interface {
	meta() *Meta
	// holds gives the links of the resources, and the IP addresses, that it uses.
	holds() []string
	// quota names the quota that it counts against, if any.
	quota() Quota
}

func (m *Meta) meta() *Meta     { return m }
func (m *Meta) holds() []string { return nil }
func (m *Meta) quota() Quota    { return "" }

// computed is a resource some of whose fields follow from other resources.
type computed interface {
	// compute gives a copy with those fields set.
	compute(c *Cloud) resource
}

// store holds resources, in order and by link.
type store struct {
	byLink  map[string]resource
	ordered *btree.BTreeG[resource]
	// holders has the links of the resources that hold each link or IP address.
	holders index
	usage   map[quotaUse]int
	// members has the instances of each group, and groups is its reverse.
	members, groups index
}

func newStore() store {
	return store{
		byLink:  map[string]resource{},
		ordered: btree.NewG(16, func(a, b resource) bool { return a.meta().path.compare(b.meta().path) < 0 }),
		holders: index{},
		usage:   map[quotaUse]int{},
		members: index{},
		groups:  index{},
	}
}

func (s *store) put(r resource) {
	link := r.meta().SelfLink
	s.remove(link)
	s.byLink[link] = r
	s.ordered.ReplaceOrInsert(r)
	s.usage[useOf(r)]++
	for _, held := range r.holds() {
		s.holders.add(held, link)
	}
}

func (s *store) remove(link string) {
	r, found := s.byLink[link]
	if !found {
		return
	}
	delete(s.byLink, link)
	s.ordered.Delete(r)
	s.usage[useOf(r)]--
	for _, held := range r.holds() {
		s.holders.remove(held, link)
	}
}

// destroy removes a resource, and ends its part in every instance group.
func (s *store) destroy(link string) {
	s.remove(link)
	for instance := range s.members[link] {
		s.leave(link, instance)
	}
	for group := range s.groups[link] {
		s.leave(group, link)
	}
}

func (s *store) join(group, instance string) {
	s.members.add(group, instance)
	s.groups.add(instance, group)
}

func (s *store) leave(group, instance string) {
	s.members.remove(group, instance)
	s.groups.remove(instance, group)
}

// from gives the resources of start's collection, in any project or location,
// from start on.
func (s *store) from(start Path) iter.Seq[resource] {
	return func(yield func(resource) bool) {
		s.ordered.AscendGreaterOrEqual(&Meta{path: start}, func(r resource) bool {
			return r.meta().path.Collection == start.Collection && yield(r)
		})
	}
}

// all gives every resource of a collection whose type is T.
func all[T resource](s *store, collection string) []T {
	var found []T
	for r := range s.from(Path{Collection: collection}) {
		found = append(found, r.(T))
	}
	return found
}

// holdersOf gives the resources of type T that hold a link or an IP address.
func holdersOf[T resource](s *store, held string) []T {
	var found []T
	for _, link := range sets.List(s.holders[held]) {
		if holder, ok := s.byLink[link].(T); ok {
			found = append(found, holder)
		}
	}
	return found
}

// index maps a key to a set that is never empty.
type index map[string]sets.Set[string]

func (x index) add(key, value string) {
	if key == "" {
		return
	}
	if x[key] == nil {
		x[key] = sets.New[string]()
	}
	x[key].Insert(value)
}

func (x index) remove(key, value string) {
	if delete(x[key], value); len(x[key]) == 0 {
		delete(x, key)
	}
}
