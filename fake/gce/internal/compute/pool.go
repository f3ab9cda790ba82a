package compute

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// targetPool lists its instances by link, so a deleted one stays listed, and
// one made again under its name is a member again.
type targetPool struct {
	Meta
	SessionAffinity string   `json:"sessionAffinity"`
	HealthChecks    []string `json:"healthChecks,omitempty"`
	Instances       []string `json:"instances,omitempty"`
}

func (p *targetPool) holds() []string { return p.HealthChecks }
func (p *targetPool) quota() Quota    { return TargetPools }

func (p *targetPool) admit(c *call, _ resource) error {
	instances := p.Instances
	p.Instances = nil
	return cmp.Or(
		choose("resource.sessionAffinity", &p.SessionAffinity, "NONE", "CLIENT_IP", "CLIENT_IP_PROTO"),
		p.admitChecks(c),
		p.add(c, instances))
}

func (p *targetPool) admitChecks(c *call) error {
	return useCheck[*legacyCheck](c, p.HealthChecks, "httpHealthChecks")
}

// add appends the instances that are not members yet.
func (p *targetPool) add(c *call, links []string) error {
	added := sets.New[string]()
	for _, link := range links {
		if _, err := use[*Instance](c, "resource.instances", &link, "instances", "instances.use"); err != nil {
			return err
		}
		added.Insert(link)
	}
	p.Instances = slices.Concat(p.Instances, sets.List(added.Delete(p.Instances...)))
	return nil
}

// instanceList is the body of a request that adds or removes members.
type instanceList struct {
	Instances []struct {
		Instance string `json:"instance"`
	} `json:"instances"`
}

func (c *call) sentInstances() ([]string, error) {
	var body instanceList
	if err := decode(c.Body, &body); err != nil {
		return nil, err
	}
	if len(body.Instances) == 0 {
		return nil, invalid("resource.instances", "", "At least one instance must be specified.")
	}
	var links []string
	for _, entry := range body.Instances {
		links = append(links, entry.Instance)
	}
	return links, nil
}

// editPool plans to replace the target pool with an edited copy.
func editPool(c *call, members int, edit func(*targetPool) error) (change, error) {
	old, err := writeTarget[*targetPool](c)
	if err != nil {
		return change{}, err
	}
	pool := *old
	return change{members: members, commit: func() { c.put(&pool) }}, edit(&pool)
}

func addPoolInstances(c *call) (change, error) {
	links, err := c.sentInstances()
	if err != nil {
		return change{}, err
	}
	return editPool(c, len(links), func(pool *targetPool) error { return pool.add(c, links) })
}

func removePoolInstances(c *call) (change, error) {
	links, err := c.sentInstances()
	if err != nil {
		return change{}, err
	}
	return editPool(c, len(links), func(pool *targetPool) (err error) {
		pool.Instances, err = c.without(pool.Instances, links, "instances")
		return err
	})
}

func (c *call) sentChecks() ([]string, error) {
	var body struct {
		HealthChecks []struct {
			HealthCheck string `json:"healthCheck"`
		} `json:"healthChecks"`
	}
	err := decode(c.Body, &body)
	var links []string
	for _, entry := range body.HealthChecks {
		links = append(links, entry.HealthCheck)
	}
	return links, err
}

func addPoolCheck(c *call) (change, error) {
	links, err := c.sentChecks()
	if err != nil {
		return change{}, err
	}
	return editPool(c, 0, func(pool *targetPool) error {
		pool.HealthChecks = slices.Concat(pool.HealthChecks, links)
		return pool.admitChecks(c)
	})
}

func removePoolCheck(c *call) (change, error) {
	links, err := c.sentChecks()
	if err != nil {
		return change{}, err
	}
	return editPool(c, 0, func(pool *targetPool) (err error) {
		pool.HealthChecks, err = c.without(pool.HealthChecks, links, "httpHealthChecks")
		return err
	})
}

// without gives a pool's list less the sent links, all of which must be in it.
func (c *call) without(list, sent []string, collection string) ([]string, error) {
	removed := sets.New[string]()
	for _, link := range sent {
		path, err := c.parse("resource", link, collection)
		if err != nil {
			return nil, err
		}
		removed.Insert(c.Link(path))
	}
	rest := slices.DeleteFunc(slices.Clone(list), removed.Has)
	if len(rest)+len(removed) != len(list) {
		return nil, invalid("resource", sets.List(removed.Delete(list...))[0], "It is not a member of '%s'.", c.Path)
	}
	return rest, nil
}
