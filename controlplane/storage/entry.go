package storage

import (
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// record is one state of one object. The zero value means that the object does not exist.
type record struct {
	key      string
	revision uint64
	data     []byte
}

// entry is a record together with the objects that have been decoded from it.
// History keeps only records, which are several times smaller.
type entry struct {
	record
	expiry  *time.Timer
	decoded atomic.Pointer[[]decoded]
}

// decoded is kept for each handle, because each version of a custom resource has a codec of its own.
type decoded struct {
	handle *handle
	object runtime.Object
}

func entryOf(r record) *entry {
	if r.data == nil {
		return nil
	}
	return &entry{record: r}
}

func (e *entry) recordOrZero() record {
	if e == nil {
		return record{}
	}
	return e.record
}

func (e *entry) cached(h *handle) runtime.Object {
	if all := e.decoded.Load(); all != nil {
		for _, d := range *all {
			if d.handle == h {
				return d.object
			}
		}
	}
	return nil
}

// shared gives the decoded object, which nobody may change.
func (e *entry) shared(h *handle) (runtime.Object, error) {
	if obj := e.cached(h); obj != nil {
		return obj, nil
	}
	obj := h.New()
	if err := h.decode(e.record, obj); err != nil {
		return nil, err
	}
	var all []decoded
	if others := e.decoded.Load(); others != nil {
		all = slices.DeleteFunc(slices.Clone(*others), func(d decoded) bool { return d.handle == h || d.handle.closed.Load() })
	}
	// Of two racing readers one loses its result, and only decodes again.
	e.decoded.Store(new(append(all, decoded{h, obj})))
	return obj, nil
}
