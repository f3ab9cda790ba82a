package compute

import (
	"cmp"
	"encoding/base64"
	"iter"
	"strings"

	"github.com/isobar-k8s/isobar/fake/gce/internal/filter"
)

// MaxResults is the largest page, and the default.
const MaxResults = 500

// ListOptions are the query parameters of a list.
type ListOptions struct {
	Filter         string
	MaxResults     int
	PageToken      string
	PartialSuccess bool
}

type page[T any] struct {
	Kind          string `json:"kind"`
	Items         []T    `json:"items,omitempty"`
	NextPageToken string `json:"nextPageToken,omitempty"`
}

// paginate gives one page of the items that pass the filter. Items gives them
// with their keys, in the order of the keys, from a key on. A token is the key
// of the next item, so a page is not shifted by changes to earlier ones.
func paginate[T any](c *call, kind string, example T, items func(from string) iter.Seq2[string, T]) (page[T], error) {
	result := page[T]{Kind: "compute#" + kind}
	match, err := filter.Compile(c.List.Filter, example)
	if err != nil {
		return result, invalid("filter", c.List.Filter, "Invalid list filter expression: %v.", err)
	}
	token, err := base64.RawURLEncoding.DecodeString(c.List.PageToken)
	from, ours := strings.CutPrefix(string(token), c.Path.String()+" ")
	if c.List.PageToken != "" && (err != nil || !ours) {
		return result, invalid("pageToken", c.List.PageToken, "It is not a token of this list.")
	}
	size := min(cmp.Or(c.List.MaxResults, MaxResults), cmp.Or(c.config.PageSize, MaxResults))
	for key, item := range items(from) {
		if !match(item) {
			continue
		}
		if len(result.Items) == size {
			result.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(c.Path.String() + " " + key))
			break
		}
		result.Items = append(result.Items, item)
	}
	return result, nil
}

func (c *call) list() (any, error) {
	collection := c.Method.collection
	return paginate(c, collection.kind+"List", collection.empty(), func(from string) iter.Seq2[string, resource] {
		return func(yield func(string, resource) bool) {
			for r := range c.from(c.Path.named(from)) {
				if path := r.meta().path; path.named("") != c.Path || !yield(path.Name, c.show(r)) {
					return
				}
			}
		}
	})
}

type aggregatedPage struct {
	Kind          string                `json:"kind"`
	Items         map[string]scopedList `json:"items"`
	NextPageToken string                `json:"nextPageToken,omitempty"`
	Unreachables  []string              `json:"unreachables,omitempty"`
}

type scopedList struct {
	Instances []resource `json:"instances,omitempty"`
	Warning   *notice    `json:"warning,omitempty"`
}

// notice is a warning, or an error of an operation.
type notice struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// aggregatedList lists the instances of all zones that can be reached.
func (c *call) aggregatedList() (any, error) {
	found, err := paginate(c, "instanceAggregatedList", resource(&Instance{}), c.reachableInstances)
	if err != nil {
		return nil, err
	}
	result := aggregatedPage{Kind: found.Kind, NextPageToken: found.NextPageToken, Items: map[string]scopedList{}}
	for _, instance := range found.Items {
		scope := "zones/" + instance.meta().path.Location
		result.Items[scope] = scopedList{Instances: append(result.Items[scope].Instances, instance)}
	}
	for _, zone := range c.zones {
		scope := "zones/" + zone
		if err := c.checkReachable(zone); err != nil {
			if !c.List.PartialSuccess {
				return nil, err
			}
			result.Items[scope] = scopedList{Warning: &notice{"UNREACHABLE", "The scope '" + scope + "' cannot be reached."}}
			result.Unreachables = append(result.Unreachables, scope)
		} else if result.Items[scope].Instances == nil {
			result.Items[scope] = scopedList{Warning: &notice{"NO_RESULTS_ON_PAGE", "There are no results for scope '" + scope + "' on this page."}}
		}
	}
	return result, nil
}

func (c *call) reachableInstances(from string) iter.Seq2[string, resource] {
	start := c.Path
	start.Location, start.Name, _ = strings.Cut(from, "/")
	return func(yield func(string, resource) bool) {
		for r := range c.from(start) {
			path := r.meta().path
			if path.Project == start.Project && !c.lostZones.Has(path.Location) && !yield(path.Location+"/"+path.Name, r) {
				return
			}
		}
	}
}
