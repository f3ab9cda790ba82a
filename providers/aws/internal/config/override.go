package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Override is a [ServiceOverride "name"] section: another endpoint for one API.
type Override struct {
	Service       string
	Region        string
	URL           URL
	SigningRegion string
	SigningName   string
}

func (c *Config) validateOverrides() error {
	type scope struct{ service, region string }
	seen := map[scope]string{}
	for _, name := range slices.Sorted(maps.Keys(c.ServiceOverride)) {
		o := c.ServiceOverride[name]
		if o.Service == "" || o.Region == "" || o.URL == "" || o.SigningRegion == "" {
			return fmt.Errorf("[ServiceOverride %q] needs Service, Region, URL and SigningRegion", name)
		}
		key := scope{strings.ToLower(o.Service), o.Region}
		if first, repeated := seen[key]; repeated {
			return fmt.Errorf("[ServiceOverride %q] repeats the Service and Region of [ServiceOverride %q]", name, first)
		}
		seen[key] = name
	}
	return nil
}

// Override gives the section for the first of an API's names that has one in
// the region, or nil. An empty region matches any.
func (c *Config) Override(region string, names ...string) *Override {
	sections := slices.Sorted(maps.Keys(c.ServiceOverride))
	for _, name := range names {
		for _, section := range sections {
			if o := c.ServiceOverride[section]; strings.EqualFold(o.Service, name) && (region == "" || o.Region == region) {
				return o
			}
		}
	}
	return nil
}
