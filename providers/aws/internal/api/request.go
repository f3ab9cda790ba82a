package api

import (
	"context"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// MaxFilterValues is the most values that the filters of one EC2 call can hold.
const MaxFilterValues = 200

// Filter makes an EC2 filter whose values are plain text, with no wildcards.
func Filter(name string, values ...string) ec2types.Filter {
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)
	filter := ec2types.Filter{Name: &name}
	for _, value := range values {
		filter.Values = append(filter.Values, escape.Replace(value))
	}
	return filter
}

// Paginator is any of the SDK's paginators.
type Paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(ctx context.Context, opts ...func(*Options)) (Page, error)
}

// EachPage visits all pages, and fails if any one does.
func EachPage[Page, Options any](ctx context.Context, pages Paginator[Page, Options], visit func(Page)) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		visit(page)
	}
	return nil
}

// Isolate sends a request that AWS fails as a whole for one bad ID. On one of
// the codes it goes on without the IDs that the answer names, or else with each
// half. It gives the error of every ID that did not get through.
func Isolate(ids []string, codes []string, send func(ids []string) error) map[string]error {
	failed := map[string]error{}
	for todo := [][]string{ids}; len(todo) > 0; todo = todo[1:] {
		part := todo[0]
		if len(part) == 0 {
			continue
		}
		err := send(part)
		if err == nil {
			continue
		}
		var rest []string
		if HasCode(err, codes...) && len(part) > 1 {
			rest = unnamed(part, err.Error())
		}
		if len(rest) == len(part) {
			todo = append(todo, part[:len(part)/2], part[len(part)/2:])
			continue
		}
		for _, id := range part {
			failed[id] = err
		}
		for _, id := range rest {
			delete(failed, id)
		}
		todo = append(todo, rest)
	}
	return failed
}

// unnamed gives the IDs that are not words of the message.
func unnamed(ids []string, message string) []string {
	words := strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(` ,.:'"[]`, r) })
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(words, id) })
}
