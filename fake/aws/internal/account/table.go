package account

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Table holds resources by key, in the order of their creation.
type Table[T Resource] struct {
	byKey map[string]T
	rows  []T
}

// Add adds the newest resource.
func (t *Table[T]) Add(key string, resource T) {
	if t.byKey == nil {
		t.byKey = map[string]T{}
	}
	t.byKey[key] = resource
	t.rows = append(t.rows, resource)
}

// Get gives the resource with the key.
func (t *Table[T]) Get(key string) (T, bool) {
	resource, found := t.byKey[key]
	return resource, found
}

// Delete removes the resource with the key, if there is one.
func (t *Table[T]) Delete(key string) {
	if resource, found := t.byKey[key]; found {
		at := position(t.rows, resource.Metadata().serial)
		t.rows = slices.Delete(t.rows, at, at+1)
		delete(t.byKey, key)
	}
}

// All gives the table's own slice, valid until the next change.
func (t *Table[T]) All() []T { return t.rows }

func position[T Resource](rows []T, serial int) int {
	at, _ := slices.BinarySearchFunc(rows, serial, func(row T, serial int) int { return cmp.Compare(row.Metadata().serial, serial) })
	return at
}

// InOrder sorts resources as a table does, and drops repeats.
func InOrder[T Resource](rows []T) []T {
	slices.SortFunc(rows, func(a, b T) int { return cmp.Compare(a.Metadata().serial, b.Metadata().serial) })
	return slices.CompactFunc(rows, func(a, b T) bool { return a.Metadata() == b.Metadata() })
}

// Page is a request for part of a listing.
type Page struct {
	// Token is empty, or the token that ended the previous page.
	Token string
	// Size is 0 for no limit.
	Size int
}

const tokenPrefix = "page-"

// List gives one page of the rows that keep accepts, and
// the next page's token. It is false for a token that it never gave. Realistic
// mode shuffles each page, as AWS promises no order.
func List[T Resource](a *Account, rows []T, page Page, keep func(T) bool) (items []T, next string, ok bool) {
	if page.Token != "" {
		digits, prefixed := strings.CutPrefix(page.Token, tokenPrefix)
		serial, err := strconv.Atoi(digits)
		if !prefixed || err != nil {
			return nil, "", false
		}
		rows = rows[position(rows, serial):]
	}
	for _, row := range rows {
		if !keep(row) {
			continue
		}
		if len(items) == page.Size && page.Size > 0 {
			next = tokenPrefix + strconv.Itoa(row.Metadata().serial)
			break
		}
		items = append(items, row)
	}
	if a.World.Realistic {
		a.random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	}
	return items, next, true
}

// Map converts each item of a list.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
