package compute

// Quota is the metric of a resource quota. Each is counted per project, and for
// regional and zonal resources per region.
type Quota string

// The quotas.
const (
	BackendServices   Quota = "BACKEND_SERVICES"
	Firewalls         Quota = "FIREWALLS"
	ForwardingRules   Quota = "FORWARDING_RULES"
	HealthChecks      Quota = "HEALTH_CHECKS"
	InstanceGroups    Quota = "INSTANCE_GROUPS"
	InternalAddresses Quota = "INTERNAL_ADDRESSES"
	Routes            Quota = "ROUTES"
	StaticAddresses   Quota = "STATIC_ADDRESSES"
	TargetPools       Quota = "TARGET_POOLS"
)

type quotaUse struct {
	quota           Quota
	project, region string
}

func useOf(r resource) quotaUse {
	return quotaUse{r.quota(), r.meta().path.Project, r.meta().path.region()}
}

// SetQuota limits the number of resources that count against a quota.
func (c *Cloud) SetQuota(quota Quota, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quotas[quota] = limit
}

func (c *Cloud) checkQuota(r resource) error {
	use := useOf(r)
	limit, limited := c.quotas[use.quota]
	if !limited || c.usage[use] < limit {
		return nil
	}
	where := "globally"
	if use.region != "" {
		where = "in region " + use.region
	}
	return Errorf(QuotaExceeded, "Quota '%s' exceeded. Limit: %d.0 %s.", use.quota, limit, where)
}
