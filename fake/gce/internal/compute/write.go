package compute

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// writable is a resource that clients can make.
type writable interface {
	resource
	// admit sets defaults, makes links full and checks the rest. Old is the
	// resource that it replaces, or nil.
	admit(c *call, old resource) error
}

// guarded is a resource that has its own rule for when it can be deleted.
type guarded interface {
	checkDelete(c *call) error
}

// change is a write that has been checked against the present state.
type change struct {
	activity activity
	// members counts the instances that it adds or removes, which take time.
	members int
	commit  func()
}

// activity is what a running operation does to its target.
type activity int

const (
	// Changes of members run side by side, and keep nothing else out.
	idle activity = iota
	// A resource that is being created can be read, but not used or written.
	creating
	// A resource that is being updated can be used, but not written.
	updating
	deleting
)

// usable is false while a resource is being created or deleted.
func (c *Cloud) usable(r resource) bool {
	activity := c.operations.busy[r.meta().SelfLink]
	return activity == idle || activity == updating
}

// writeTarget gives the resource that the request's path names, if no running
// operation keeps writes out.
func writeTarget[T resource](c *call) (T, error) {
	found, err := target[T](c)
	if err == nil && c.operations.busy[found.meta().SelfLink] != idle {
		err = notReady(c.Path)
	}
	return found, err
}

func (c *call) insert() (change, error) {
	created := c.Method.collection.empty().(writable)
	if err := decode(c.Body, created); err != nil {
		return change{}, err
	}
	meta := created.meta()
	if err := checkNames("resource.name", meta.Name); err != nil {
		return change{}, err
	}
	c.Path.Name = meta.Name
	if c.byLink[c.Link(c.Path)] != nil {
		return change{}, Errorf(AlreadyExists, "The resource '%s' already exists", c.Path)
	}
	if err := c.admit(created, c.newMeta(c.Path, c.Method.collection.kind), nil); err != nil {
		return change{}, err
	}
	return change{activity: creating, commit: func() { c.put(created) }}, c.checkQuota(created)
}

func (c *call) update() (change, error) {
	old, err := writeTarget[resource](c)
	if err != nil {
		return change{}, err
	}
	return c.replace(old, c.Body)
}

func (c *call) patch() (change, error) {
	old, err := writeTarget[resource](c)
	if err != nil {
		return change{}, err
	}
	before, err := json.Marshal(old)
	if err != nil {
		return change{}, err
	}
	after, err := jsonpatch.MergePatch(before, c.Body)
	if err != nil {
		return change{}, malformed(err)
	}
	return c.replace(old, after)
}

func (c *call) replace(old resource, body []byte) (change, error) {
	updated := c.Method.collection.empty().(writable)
	if err := decode(body, updated); err != nil {
		return change{}, err
	}
	if name := updated.meta().Name; name != "" && name != c.Path.Name {
		return change{}, invalid("resource.name", name, "The name cannot be changed.")
	}
	return change{activity: updating, commit: func() { c.put(updated) }}, c.admit(updated, *old.meta(), old)
}

// admit puts meta in place of the output-only fields that the client sent.
func (c *call) admit(r writable, meta Meta, old resource) error {
	const maxDescription = 2048
	if meta.Description = r.meta().Description; len(meta.Description) > maxDescription {
		return invalid("resource.description", meta.Description, "Must be at most %d characters.", maxDescription)
	}
	*r.meta() = meta
	return r.admit(c, old)
}

func (c *call) delete() (change, error) {
	old, err := writeTarget[resource](c)
	if err != nil {
		return change{}, err
	}
	link := old.meta().SelfLink
	if users := holdersOf[resource](&c.store, link); len(users) > 0 {
		return change{}, inUse(old, users[0])
	}
	if old, ok := old.(guarded); ok {
		err = old.checkDelete(c)
	}
	return change{activity: deleting, commit: func() { c.destroy(link) }}, err
}
