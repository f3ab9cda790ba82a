//go:build peers

package apiserver_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// fanOut gives the events per second that reach all the watchers while the writes are made.
func (d driver) fanOut(s shape, writes []request) float64 {
	var group errgroup.Group
	from := d.resourceVersion(s.path)
	for range watchers {
		group.Go(d.watch(s, "", from, len(writes)))
	}
	start := time.Now()
	d.run(writes, nil)
	d.check(group.Wait())
	return float64(watchers*len(writes)) / time.Since(start).Seconds()
}

func (d driver) resourceVersion(path string) string {
	var page bytes.Buffer
	d.check(d.send(request{method: http.MethodGet, path: path + "?limit=1"}, &page))
	var list unstructured.UnstructuredList
	d.check(list.UnmarshalJSON(page.Bytes()))
	return list.GetResourceVersion()
}

// watch opens a watch, and gives the function that reads a number of events from it.
// Like any client it resumes when the server drops it, as kube-apiserver does under this load.
func (d driver) watch(s shape, fieldSelector, from string, events int) func() error {
	open := func() (io.ReadCloser, error) {
		query := url.Values{"watch": {"true"}, "fieldSelector": {fieldSelector}, "resourceVersion": {from}}
		return d.open(d.Context(), request{method: http.MethodGet, path: s.path + "?" + query.Encode(), accept: s.mediaType})
	}
	stream, err := open()
	return func() error {
		var last []byte
		for err == nil {
			for reader := bufio.NewReader(stream); events > 0; events-- {
				event, err := s.nextEvent(reader)
				if err != nil {
					break
				}
				last = event
			}
			if _ = stream.Close(); events == 0 {
				return nil
			}
			if from, err = s.resourceVersionIn(last); err == nil {
				stream, err = open()
			}
		}
		return err
	}
}

func (s shape) nextEvent(stream *bufio.Reader) ([]byte, error) {
	if s.mediaType == runtime.ContentTypeJSON {
		return stream.ReadBytes('\n')
	}
	var length uint32
	if err := binary.Read(stream, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	event := make([]byte, length)
	_, err := io.ReadFull(stream, event)
	return event, err
}

func (s shape) resourceVersionIn(data []byte) (_ string, err error) {
	var event metav1.WatchEvent
	if s.mediaType == runtime.ContentTypeJSON {
		err = json.Unmarshal(data, &event)
	} else {
		err = event.Unmarshal(data)
	}
	if err != nil || event.Type == string(watch.Error) {
		return "", fmt.Errorf("the watch ended with %q", data)
	}
	obj, err := runtime.Decode(s.codec(), event.Object.Raw)
	if err != nil {
		return "", err
	}
	return obj.(object).GetResourceVersion(), nil
}
