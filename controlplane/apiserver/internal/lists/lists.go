// Package lists writes long lists quickly: it streams them, and encodes an unchanged item to JSON only once.
package lists

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const bufferBytes = 64 << 10

// Serializer is a [runtime.NegotiatedSerializer] that takes the JSON of a list's items from a cache.
type Serializer struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
}

// NewSerializer changes nothing in what the inner serializer writes.
func NewSerializer(inner runtime.NegotiatedSerializer, cache *Cache) Serializer {
	mediaTypes := slices.Clone(inner.SupportedMediaTypes())
	for i, info := range mediaTypes {
		if info.MediaType == runtime.ContentTypeJSON {
			mediaTypes[i].Serializer = jsonLists{info.Serializer, cache}
		}
	}
	return Serializer{inner, mediaTypes}
}

// SupportedMediaTypes implements [runtime.NegotiatedSerializer].
func (s Serializer) SupportedMediaTypes() []runtime.SerializerInfo { return s.mediaTypes }

type jsonLists struct {
	runtime.Serializer
	cache *Cache
}

func (j jsonLists) Encode(obj runtime.Object, w io.Writer) error {
	if _, isList := obj.(metav1.ListInterface); !isList || meta.LenList(obj) == 0 {
		return j.Serializer.Encode(obj, w)
	}
	empty := reflect.New(reflect.TypeOf(obj).Elem())
	empty.Elem().Set(reflect.ValueOf(obj).Elem())
	if err := meta.SetList(empty.Interface().(runtime.Object), nil); err != nil {
		return err
	}
	frame, err := json.Marshal(empty.Interface())
	head, endsWithItems := bytes.CutSuffix(frame, []byte("[]}"))
	if err != nil || !endsWithItems {
		return j.Serializer.Encode(obj, w)
	}
	// The writer keeps its first error for Flush.
	out, separator := bufio.NewWriter(w), byte('[')
	_, _ = out.Write(head)
	if err := meta.EachListItem(obj, func(item runtime.Object) error {
		data, err := j.cache.encode(item)
		_ = out.WriteByte(separator)
		_, _ = out.Write(data)
		separator = ','
		return err
	}); err != nil {
		return err
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

// ServeBuffered gathers the many small writes of a streamed list, each of which would cost a frame and a system call.
func ServeBuffered(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	buffer := bufio.NewWriterSize(w, bufferBytes)
	handler.ServeHTTP(bufferedResponse{w, buffer}, r)
	_ = buffer.Flush() // fails only when the client has gone
}

type bufferedResponse struct {
	http.ResponseWriter
	buffer *bufio.Writer
}

func (b bufferedResponse) Write(data []byte) (int, error) { return b.buffer.Write(data) }
