package compute

import (
	"errors"

	strictjson "sigs.k8s.io/json"
)

// Request is one call of a method.
type Request struct {
	Method *Method
	Path   Path
	Body   []byte
	// Allowed reports whether the caller has a permission, such as
	// "compute.firewalls.create".
	Allowed   func(permission string) bool
	RequestID string
	List      ListOptions
}

// call is a request that holds the cloud's lock.
type call struct {
	*Cloud
	Request
}

// Do carries out a request and gives the body of its reply.
func (c *Cloud) Do(request Request) (any, error) {
	if request.Method.Class == Write {
		c.mu.Lock()
		defer c.mu.Unlock()
	} else {
		c.mu.RLock()
		defer c.mu.RUnlock()
	}
	call := &call{c, request}
	if err := call.checkPlace(); err != nil {
		return nil, err
	}
	if err := call.need(call.basePermission(), request.Path); err != nil {
		return nil, err
	}
	if request.Method.Class == Write {
		return call.write()
	}
	return request.Method.read(call)
}

// checkPlace refuses a project, region or zone that cannot answer.
func (c *call) checkPlace() error {
	if project := (Path{Project: c.Path.Project}); c.byLink[c.Link(project)] == nil {
		return notFound(project)
	}
	if c.Path.Location != "" && c.byLink[c.Link(c.Path.location())] == nil {
		place := map[Scope]string{Regional: "region", Zonal: "zone"}[c.Path.Scope]
		return invalid(place, c.Path.Location, "Unknown %s.", place)
	}
	return c.checkReachable(c.Path.Location)
}

func (c *Cloud) checkReachable(zone string) error {
	if c.lostZones.Has(zone) {
		return Errorf(BackendError, "The zone '%s' is currently unavailable. Please try again.", zone)
	}
	return nil
}

// basePermission is the method's, but internal addresses have their own.
func (c *call) basePermission() string {
	if c.Method.Class == Write && c.Path.Collection == "addresses" && c.concernsInternalAddress() {
		return c.Method.permission + "Internal"
	}
	return c.Method.permission
}

func (c *call) need(permission string, on Path) error {
	if permission = "compute." + permission; !c.Allowed(permission) {
		return Errorf(Forbidden, "Required '%s' permission for '%s'", permission, on)
	}
	return nil
}

func (c *call) get() (any, error) {
	found, err := target[resource](c)
	if err != nil {
		return nil, err
	}
	return c.show(found), nil
}

// show gives a resource as the API returns it.
func (c *Cloud) show(r resource) resource {
	if r, ok := r.(computed); ok {
		return r.compute(c)
	}
	return r
}

// target gives the resource that the request's path names.
func target[T resource](c *call) (T, error) {
	found, ok := c.byLink[c.Link(c.Path)].(T)
	if !ok {
		return found, notFound(c.Path)
	}
	return found, nil
}

// parse reads a field that links to a resource of a collection. Unless either
// is global, it must be in the region of the request.
func (c *call) parse(field, link, collection string) (Path, error) {
	path, ok := parseLink(link, c.Path.Project)
	if !ok || path.Collection != collection {
		return path, invalid(field, link, "The URL is malformed, or not that of one of the %s.", collection)
	}
	if path.region() != "" && c.Path.region() != "" && path.region() != c.Path.region() {
		return path, invalid(field, link, "It must be in the region %s.", c.Path.region())
	}
	return path, nil
}

// use gives the resource that a field links to, and puts its full URL in the
// field. The resource must be ready, and the caller must have the permission.
func use[T resource](c *call, field string, link *string, collection, permission string) (T, error) {
	var none T
	path, err := c.parse(field, *link, collection)
	if err != nil {
		return none, err
	}
	if err := c.need(permission, path); err != nil {
		return none, err
	}
	found, ok := c.byLink[c.Link(path)].(T)
	if !ok {
		return none, notFound(path)
	}
	if !c.usable(found) {
		return none, notReady(path)
	}
	*link = found.meta().SelfLink
	return found, nil
}

// decode reads a body, and refuses by name each field that is not simulated.
func decode(body []byte, into any) error {
	unknown, err := strictjson.UnmarshalStrict(body, into)
	if err != nil {
		return malformed(err)
	}
	if len(unknown) > 0 {
		return Errorf(NotSimulated, "The body is invalid or not simulated: %v", errors.Join(unknown...))
	}
	return nil
}
