package storage

import "slices"

// watcherIndex finds the watchers that a write can concern without visiting the others.
// Its table's lock guards it.
type watcherIndex struct {
	// byKey holds watchers under their key or prefix.
	byKey map[string][]*watcher
	// byField holds instead those that need one value of a field, under the field and then the value.
	byField map[string]*fieldWatchers
}

type fieldWatchers struct {
	handle  *handle
	byValue map[string][]*watcher
}

// bucket gives the map and the key that a watcher belongs under.
func (x *watcherIndex) bucket(w *watcher) (map[string][]*watcher, string) {
	if x.byKey == nil {
		x.byKey, x.byField = map[string][]*watcher{}, map[string]*fieldWatchers{}
	}
	if w.field == "" {
		return x.byKey, w.key
	}
	if x.byField[w.field] == nil {
		x.byField[w.field] = &fieldWatchers{handle: w.handle, byValue: map[string][]*watcher{}}
	}
	return x.byField[w.field].byValue, w.value
}

func (x *watcherIndex) add(w *watcher) {
	bucket, key := x.bucket(w)
	bucket[key] = append(bucket[key], w)
}

func (x *watcherIndex) remove(w *watcher) {
	bucket, key := x.bucket(w)
	if bucket[key] = slices.DeleteFunc(bucket[key], func(other *watcher) bool { return other == w }); len(bucket[key]) == 0 {
		delete(bucket, key)
	}
	if len(bucket) == 0 {
		delete(x.byField, w.field)
	}
}

func (x *watcherIndex) notify(e *event) {
	enqueue(x.byKey[e.key], e)
	for i := range len(e.key) {
		if e.key[i] == '/' {
			enqueue(x.byKey[e.key[:i+1]], e)
		}
	}
	for field, watchers := range x.byField {
		watchers.notify(field, e)
	}
}

func (f *fieldWatchers) notify(field string, e *event) {
	values := make([]string, 0, 2)
	for _, state := range []*entry{e.before, e.after} {
		if state == nil {
			continue
		}
		obj, err := state.shared(f.handle)
		if err != nil {
			// Every watcher meets the same error, and reports it.
			for _, watchers := range f.byValue {
				enqueue(watchers, e)
			}
			return
		}
		values = append(values, f.handle.Fields[field](obj))
	}
	for _, value := range slices.Compact(values) {
		enqueue(f.byValue[value], e)
	}
}

func enqueue(watchers []*watcher, e *event) {
	for _, w := range watchers {
		w.enqueue(e)
	}
}
