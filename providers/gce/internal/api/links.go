package api

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

var namePattern = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// ValidName reports whether a resource or a network tag can have this name.
// Such a name stands for itself in a path or a filter.
func ValidName(name string) bool { return namePattern.MatchString(name) }

// Scope is where a collection lies: in a zone, in a region, or with neither
// set, globally.
type Scope struct {
	Project string
	Region  string
	Zone    string
}

// Global is the scope of a project's global resources.
func Global(project string) Scope { return Scope{Project: project} }

// Link gives the partial URL of a resource, which the API takes on any host.
func (s Scope) Link(collection, name string) string {
	location := "global"
	if s.Zone != "" {
		location = "zones/" + s.Zone
	} else if s.Region != "" {
		location = "regions/" + s.Region
	}
	return fmt.Sprintf("projects/%s/%s/%s/%s", s.Project, location, collection, name)
}

// Partial cuts a URL to the form that [Scope.Link] gives. Links are compared
// in this form, because they need not come back on the host that was called.
func Partial(link string) string {
	if at := strings.Index(link, "/projects/"); at >= 0 && !strings.HasPrefix(link, "projects/") {
		return link[at+1:]
	}
	return link
}

// Partials is [Partial] for each link.
func Partials(links []string) []string {
	partials := make([]string, len(links))
	for i, link := range links {
		partials[i] = Partial(link)
	}
	return partials
}

// NameIn gives the name of the resource that a link points at, or "".
func NameIn(link string) string {
	if link == "" {
		return ""
	}
	return path.Base(link)
}

// ZoneIn gives the zone of the zonal resource that a link points at.
func ZoneIn(link string) string { return path.Base(path.Dir(path.Dir(link))) }

// RegionOf gives the region of a zone.
func RegionOf(zone string) string { return zone[:max(strings.LastIndex(zone, "-"), 0)] }
