package ec2

import (
	"maps"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/glob"
	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	maxFilterValues = 200
	maxFilterLength = 255
	maxIDs          = 1000
)

// kind is how the API names and finds one kind of resource.
type kind[T account.Resource] struct {
	service *Service
	// name is as in an ARN, and prefix begins every ID.
	name, prefix        string
	notFound, malformed string
	table               *account.Table[T]
	// expired, if set, hides a resource for good.
	expired func(T) bool
	// listed, if set, narrows a listing as a filter does.
	listed func(T) bool
	// unique finds, by the name of a filter, the only resource that may have a value.
	unique map[string]func(value string) (T, bool)
	// minPage and maxPage bound MaxResults.
	minPage, maxPage int32
	// twoBuckets is true if a listing with neither filter nor paging has a lower rate.
	twoBuckets bool
}

// fields give a resource's values for each filter but those on tags.
type fields[T any] map[string]func(T) []string

func is(values ...string) []string { return values }

type filter struct {
	Name   string   `query:"required"`
	Values []string `xml:"Value"`
}

// listing is the common part of a Describe action's input.
type listing struct {
	Filters    []filter `xml:"Filter"`
	MaxResults *int32
	NextToken  string
}

func (k kind[T]) visible(resource T) bool {
	return (k.expired == nil || !k.expired(resource)) && k.service.account.Visible(resource)
}

func (k kind[T]) get(id string) (T, error) {
	found, err := k.getAll([]string{id})
	if err != nil {
		var none T
		return none, err
	}
	return found[0], nil
}

// getAll fails as a whole if one ID is bad, and names all that are unknown.
func (k kind[T]) getAll(ids []string) ([]T, error) {
	var found []T
	var unknown []string
	for _, id := range ids {
		if digits, ok := strings.CutPrefix(id, k.prefix+"-"); !ok || (len(digits) != 8 && len(digits) != 17) {
			return nil, query.Errorf(k.malformed, "Invalid id: %q", id)
		}
		if resource, exists := k.table.Get(id); exists && k.visible(resource) {
			found = append(found, resource)
		} else {
			unknown = append(unknown, id)
		}
	}
	switch noun := strings.ReplaceAll(k.name, "-", " "); len(unknown) {
	case 0:
		return account.InOrder(found), nil
	case 1:
		return nil, query.Errorf(k.notFound, "The %s ID '%s' does not exist", noun, unknown[0])
	default:
		return nil, query.Errorf(k.notFound, "The %s IDs '%s' do not exist", noun, strings.Join(unknown, ", "))
	}
}

// scope leaves out a resource that does not exist, so that the call fails on that.
func (k kind[T]) scope(id string) query.Scope {
	resource, found := k.table.Get(id)
	if !found {
		return query.Scope{}
	}
	return query.Scope{Resources: []iam.Resource{{ARN: k.service.account.ARN("ec2", k.name+"/"+id), Tags: resource.Metadata().Tags}}}
}

// list gives one page of a Describe action, and the next page's token.
func (k kind[T]) list(ids []string, in listing, known fields[T]) ([]T, string, error) {
	page, err := k.page(ids, in)
	if err != nil {
		return nil, "", err
	}
	passes, err := compile(in.Filters, known)
	if err != nil {
		return nil, "", err
	}
	matches := func(row T) bool { return passes(row) && (k.listed == nil || k.listed(row)) }
	rows, keep := k.candidates(in.Filters), func(row T) bool { return matches(row) && k.visible(row) }
	if len(ids) > 0 {
		if rows, err = k.getAll(ids); err != nil {
			return nil, "", err
		}
		keep = matches
	}
	items, next, ok := account.List(k.service.account, rows, page, keep)
	if !ok {
		return nil, "", query.Errorf("InvalidPaginationToken", "Invalid value '%s' for NextToken", in.NextToken)
	}
	return items, next, nil
}

// candidates spares a listing the whole table if a filter has only unique values.
func (k kind[T]) candidates(filters []filter) []T {
	for _, f := range filters {
		find := k.unique[f.Name]
		if find == nil || slices.ContainsFunc(f.Values, glob.IsPattern) {
			continue
		}
		var rows []T
		for _, value := range f.Values {
			if row, found := find(value); found {
				rows = append(rows, row)
			}
		}
		return account.InOrder(rows)
	}
	return k.table.All()
}

func (k kind[T]) page(ids []string, in listing) (account.Page, error) {
	page := account.Page{Token: in.NextToken}
	switch {
	case len(ids) > maxIDs:
		return page, invalid("A request can name at most %d IDs", maxIDs)
	case in.MaxResults == nil && k.twoBuckets && len(ids)+len(in.Filters) == 0:
		return page, k.service.chargeUnfiltered(k.name)
	case in.MaxResults == nil:
		return page, nil
	case len(ids) > 0:
		return page, query.Errorf("InvalidParameterCombination", "A list of IDs cannot be used with the parameter MaxResults")
	case *in.MaxResults < k.minPage || *in.MaxResults > k.maxPage:
		return page, invalid("Value ( %d ) for parameter MaxResults is invalid. Expecting a value from %d to %d.", *in.MaxResults, k.minPage, k.maxPage)
	}
	page.Size = int(*in.MaxResults)
	return page, nil
}

func (s *Service) chargeUnfiltered(name string) error {
	if !s.account.World.Realistic || s.account.Caller.Admin {
		return nil
	}
	if s.unfiltered[name] == nil {
		s.unfiltered[name] = sim.TokenBucket(50, 10)
	}
	now := s.account.Now()
	if !s.unfiltered[name].Available(now) {
		return sim.ErrThrottled
	}
	s.unfiltered[name].Take(now)
	return nil
}

// compile gives a test that every filter matches with one of its values.
func compile[T account.Resource](filters []filter, known fields[T]) (func(T) bool, error) {
	var tests []func(T) bool
	total := 0
	for _, f := range filters {
		if total += len(f.Values); total > maxFilterValues {
			return nil, query.Errorf("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxFilterValues)
		}
		if slices.ContainsFunc(f.Values, func(value string) bool { return len(value) > maxFilterLength }) {
			return nil, query.Errorf("FilterLimitExceeded", "The maximum length for a filter value is %d characters", maxFilterLength)
		}
		valuesOf := field(f.Name, known)
		if valuesOf == nil {
			return nil, invalid("The filter '%s' is invalid, or not simulated", f.Name)
		}
		wanted := glob.Any(f.Values...)
		tests = append(tests, func(row T) bool { return slices.ContainsFunc(valuesOf(row), wanted) })
	}
	return func(row T) bool {
		return !slices.ContainsFunc(tests, func(passes func(T) bool) bool { return !passes(row) })
	}, nil
}

func field[T account.Resource](name string, known fields[T]) func(T) []string {
	if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
		return func(row T) []string {
			if value, tagged := row.Metadata().Tags[key]; tagged {
				return is(value)
			}
			return nil
		}
	}
	if name == "tag-key" {
		return func(row T) []string { return slices.Collect(maps.Keys(row.Metadata().Tags)) }
	}
	return known[name]
}
