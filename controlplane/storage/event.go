package storage

import (
	"bytes"
	"io"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// event is a change on its way to the watchers. Only their queues refer to it, so its encodings
// last until the slowest has sent it.
type event struct {
	key           string
	revision      uint64
	before, after *entry

	mu      sync.Mutex
	objects []*watchObject
}

func (e *event) size() int {
	return len(e.before.recordOrZero().data) + len(e.after.recordOrZero().data)
}

// object wraps a shared object once for all watchers. A departed object is the state before the
// change, under the revision of the change.
func (e *event) object(h *handle, obj runtime.Object, departed bool) (runtime.Object, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, known := range e.objects {
		if known.handle == h && known.departed == departed {
			return known, nil
		}
	}
	if departed {
		obj = obj.DeepCopyObject()
		if err := (versioner{}).UpdateObject(obj, e.revision); err != nil {
			return nil, err
		}
	}
	wrapped := &watchObject{handle: h, departed: departed, object: obj}
	e.objects = append(e.objects, wrapped)
	return wrapped, nil
}

// watchObject is a [runtime.CacheableObject]: it is encoded once for each format, however many watch.
type watchObject struct {
	handle   *handle
	departed bool
	object   runtime.Object

	mu        sync.Mutex
	encodings []*encoding
}

type encoding struct {
	id   runtime.Identifier
	once sync.Once
	data bytes.Buffer
	err  error
}

func (o *watchObject) CacheEncode(id runtime.Identifier, encode func(runtime.Object, io.Writer) error, w io.Writer) error {
	e := o.encoding(id)
	e.once.Do(func() { e.err = encode(o.GetObject(), &e.data) })
	if e.err != nil {
		return e.err
	}
	_, err := w.Write(e.data.Bytes())
	return err
}

func (o *watchObject) encoding(id runtime.Identifier) *encoding {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range o.encodings {
		if e.id == id {
			return e
		}
	}
	o.encodings = append(o.encodings, &encoding{id: id})
	return o.encodings[len(o.encodings)-1]
}

func (o *watchObject) GetObject() runtime.Object        { return o.object.DeepCopyObject() }
func (o *watchObject) DeepCopyObject() runtime.Object   { return o.GetObject() }
func (o *watchObject) GetObjectKind() schema.ObjectKind { return o.GetObject().GetObjectKind() }

// GetObjectMeta gives the metadata of a copy.
func (o *watchObject) GetObjectMeta() metav1.Object {
	accessor, _ := meta.Accessor(o.GetObject()) // it was stored, so it has metadata
	return accessor
}
