package lists

import (
	"encoding/json"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// maxCachedBytes bounds a cache. One that is full starts afresh, which also clears out the objects
// that expired or that another server deleted.
const maxCachedBytes = 64 << 20

// Cache holds the JSON of listed objects. The zero value is empty.
type Cache struct {
	mu    sync.RWMutex
	items map[types.UID]encoded
	bytes int
}

// encoded is good for one state of an object, in one version.
type encoded struct {
	resourceVersion string
	version         reflect.Type
	data            []byte
}

// Forget frees the memory of an object that has changed. Being right does not depend on it.
func (c *Cache) Forget(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes -= len(c.items[uid].data)
	delete(c.items, uid)
}

func (c *Cache) encode(item runtime.Object) ([]byte, error) {
	obj, ok := item.(metav1.Object)
	if !ok || obj.GetUID() == "" || obj.GetResourceVersion() == "" {
		return json.Marshal(item)
	}
	c.mu.RLock()
	known := c.items[obj.GetUID()]
	c.mu.RUnlock()
	if known.resourceVersion == obj.GetResourceVersion() && known.version == reflect.TypeOf(item) {
		return known.data, nil
	}
	data, err := json.Marshal(item)
	if err == nil {
		c.remember(obj.GetUID(), encoded{obj.GetResourceVersion(), reflect.TypeOf(item), data})
	}
	return data, err
}

func (c *Cache) remember(uid types.UID, item encoded) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.items == nil || c.bytes > maxCachedBytes {
		c.items, c.bytes = map[types.UID]encoded{}, 0
	}
	c.bytes += len(item.data) - len(c.items[uid].data)
	c.items[uid] = item
}
