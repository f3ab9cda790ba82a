package compute

import (
	"net/http"
	"slices"
	"time"
)

// Route is the shape of the requests that go to one method.
type Route struct {
	HTTPMethod string
	Scope      Scope
	Collection string
	// Named is true if the path names one resource of the collection.
	Named bool
	Verb  string
}

// Method is one method of the API.
type Method struct {
	// Name is that of the API reference, such as "forwardingRules.insert".
	Name  string
	Route Route
	Class Class

	collection collection
	// permission is needed by every call. A write may need more for what it uses.
	permission string
	// A method has either read or plan.
	read func(c *call) (any, error)
	plan func(c *call) (change, error)
}

// Class sorts methods by what they cost.
type Class int

// The classes of methods.
const (
	Get Class = iota
	List
	Write
	// Poll reads an operation.
	Poll
)

// collection describes one type of resource.
type collection struct {
	// api starts the names of its methods and permissions.
	api   string
	scope Scope
	// name is its segment in a path.
	name string
	kind string
	// empty gives a new resource.
	empty func() resource
	// duration is how long a realistic operation takes.
	duration time.Duration
}

func describe[T any, P interface {
	*T
	resource
}](api string, scope Scope, name, kind string, duration time.Duration) collection {
	return collection{api, scope, name, kind, func() resource { return P(new(T)) }, duration}
}

// Methods gives every simulated method.
func Methods() []Method {
	const s = time.Second
	var (
		projects  = describe[Meta]("projects", Unscoped, "", "project", 0)
		instances = describe[Instance]("instances", Zonal, "instances", "instance", 0)
		addresses = describe[address]("addresses", Regional, "addresses", "address", 1*s)
		rules     = describe[forwardingRule]("forwardingRules", Regional, "forwardingRules", "forwardingRule", 6*s)
		pools     = describe[targetPool]("targetPools", Regional, "targetPools", "targetPool", 3*s)
		services  = describe[backendService]("regionBackendServices", Regional, "backendServices", "backendService", 5*s)
		groups    = describe[instanceGroup]("instanceGroups", Zonal, "instanceGroups", "instanceGroup", 2*s)
	)
	return slices.Concat(
		[]Method{{
			Name: "projects.get", Route: Route{HTTPMethod: http.MethodGet},
			collection: projects, permission: "projects.get", read: (*call).get,
		}},
		describe[region]("regions", Unscoped, "regions", "region", 0).readable(),
		describe[zone]("zones", Unscoped, "zones", "zone", 0).readable(),
		describe[network]("networks", Global, "networks", "network", 0).readable(),
		describe[subnetwork]("subnetworks", Regional, "subnetworks", "subnetwork", 0).readable(),
		describe[Operation]("globalOperations", Global, "operations", "operation", 0).awaitable(),
		describe[Operation]("regionOperations", Regional, "operations", "operation", 0).awaitable(),
		describe[Operation]("zoneOperations", Zonal, "operations", "operation", 0).awaitable(),
		describe[route]("routes", Global, "routes", "route", 6*s).creatable(),
		describe[firewall]("firewalls", Global, "firewalls", "firewall", 6*s).editable(),
		describe[healthCheck]("healthChecks", Global, "healthChecks", "healthCheck", 2*s).editable(),
		describe[legacyCheck]("httpHealthChecks", Global, "httpHealthChecks", "httpHealthCheck", 2*s).editable(),
		instances.readable(), addresses.creatable(), rules.creatable(),
		pools.creatable(), services.editable(), groups.creatable(),
		[]Method{
			instances.aggregatedList(),
			pools.action("addInstance", "addInstance", addPoolInstances),
			pools.action("removeInstance", "removeInstance", removePoolInstances),
			pools.action("addHealthCheck", "addHealthCheck", addPoolCheck),
			pools.action("removeHealthCheck", "removeHealthCheck", removePoolCheck),
			groups.action("addInstances", "update", addGroupInstances),
			groups.action("removeInstances", "update", removeGroupInstances),
			groups.action("setNamedPorts", "update", setNamedPorts),
			groups.query("listInstances", "list", List, listGroupInstances),
		},
	)
}

func (k collection) method(name, permission, httpMethod string, class Class) Method {
	return Method{
		Name:       k.api + "." + name,
		Route:      Route{HTTPMethod: httpMethod, Scope: k.scope, Collection: k.name, Named: name != "list" && name != "insert"},
		Class:      class,
		collection: k,
		permission: k.api + "." + permission,
	}
}

func (k collection) reader(name string, class Class, read func(*call) (any, error)) Method {
	method := k.method(name, name, http.MethodGet, class)
	method.read = read
	return method
}

func (k collection) writer(name, permission, httpMethod string, plan func(*call) (change, error)) Method {
	method := k.method(name, permission, httpMethod, Write)
	method.plan = plan
	return method
}

// query is a read that is posted to a resource's path and a verb.
func (k collection) query(verb, permission string, class Class, read func(*call) (any, error)) Method {
	method := k.method(verb, permission, http.MethodPost, class)
	method.Route.Verb, method.read = verb, read
	return method
}

// action is a write that is posted to a resource's path and a verb.
func (k collection) action(verb, permission string, plan func(*call) (change, error)) Method {
	method := k.writer(verb, permission, http.MethodPost, plan)
	method.Route.Verb = verb
	return method
}

func (k collection) aggregatedList() Method {
	method := k.reader("list", List, (*call).aggregatedList)
	method.Name, method.Route.Scope = k.api+".aggregatedList", Aggregated
	return method
}

func (k collection) readable() []Method {
	return []Method{k.reader("get", Get, (*call).get), k.reader("list", List, (*call).list)}
}

func (k collection) awaitable() []Method {
	return []Method{
		k.reader("get", Poll, (*call).get),
		k.reader("list", List, (*call).list),
		k.query("wait", "get", Poll, (*call).get),
	}
}

func (k collection) creatable() []Method {
	return append(k.readable(),
		k.writer("insert", "create", http.MethodPost, (*call).insert),
		k.writer("delete", "delete", http.MethodDelete, (*call).delete))
}

func (k collection) editable() []Method {
	return append(k.creatable(),
		k.writer("update", "update", http.MethodPut, (*call).update),
		k.writer("patch", "update", http.MethodPatch, (*call).patch))
}
