package compute

import (
	"cmp"
	"slices"
	"strings"
)

// Scope is the kind of place that holds a collection.
type Scope string

// The scopes, as they appear in a path.
const (
	Global     Scope = "global"
	Regional   Scope = "regions"
	Zonal      Scope = "zones"
	Aggregated Scope = "aggregated"
	// Unscoped is a project itself, and its lists of regions and zones.
	Unscoped Scope = ""
)

// Path names a project, a collection or a resource.
type Path struct {
	Project string
	Scope   Scope
	// Location is the name of the region or zone.
	Location   string
	Collection string
	Name       string
}

// ParsePath reads "projects/P[/SCOPE[/LOCATION]][/COLLECTION[/NAME[/VERB]]]".
// It puts a project's ID in place of its number.
func ParsePath(text string) (path Path, verb string, ok bool) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || parts[0] != "projects" || slices.Contains(parts, "") {
		return Path{}, "", false
	}
	next := func() (part string) {
		if len(parts) > 0 {
			part, parts = parts[0], parts[1:]
		}
		return part
	}
	path.Project, parts = projectID(parts[1]), parts[2:]
	if len(parts) > 2 && (Scope(parts[0]) == Regional || Scope(parts[0]) == Zonal) {
		path.Scope, path.Location = Scope(next()), next()
	} else if len(parts) > 1 && (Scope(parts[0]) == Global || Scope(parts[0]) == Aggregated) {
		path.Scope = Scope(next())
	}
	path.Collection, path.Name, verb = next(), next(), next()
	return path, verb, len(parts) == 0
}

// parseLink reads a full or partial URL of a resource. A partial one that names
// no project is in the given one.
func parseLink(link, project string) (Path, bool) {
	if strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://") {
		_, link, _ = strings.Cut(link, "/compute/v1/")
	} else if link = strings.TrimPrefix(link, "/"); !strings.HasPrefix(link, "projects/") {
		link = "projects/" + project + "/" + link
	}
	path, verb, ok := ParsePath(link)
	return path, ok && verb == "" && path.Name != ""
}

func projectID(idOrNumber string) string {
	switch idOrNumber {
	case ProjectNumber:
		return Project
	case HostProjectNumber:
		return HostProject
	}
	return idOrNumber
}

// String gives the path from "projects/" on.
func (p Path) String() string {
	parts := []string{"projects", p.Project, string(p.Scope), p.Location, p.Collection, p.Name}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
}

// location gives the path of the region or zone.
func (p Path) location() Path {
	return Path{Project: p.Project, Collection: string(p.Scope), Name: p.Location}
}

// region gives the name of the region, which is empty for a global resource.
func (p Path) region() string {
	if p.Scope == Zonal {
		return p.Location[:max(0, strings.LastIndex(p.Location, "-"))]
	}
	return p.Location
}

func (p Path) named(name string) Path {
	p.Name = name
	return p
}

// compare orders paths so that each collection is together, sorted by name.
func (p Path) compare(other Path) int {
	return cmp.Or(
		cmp.Compare(p.Collection, other.Collection), cmp.Compare(p.Project, other.Project),
		cmp.Compare(p.Location, other.Location), cmp.Compare(p.Name, other.Name))
}

func lastSegment(link string) string { return link[strings.LastIndex(link, "/")+1:] }
