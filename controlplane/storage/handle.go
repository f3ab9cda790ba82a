package storage

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// maxObjectBytes is etcd's default limit, so that what fits in memory fits in a real cluster.
const maxObjectBytes = 1536 << 10

// handle is the storage.Interface of one resource in [Memory].
//
// Writes are optimistic: callbacks and codecs run without a lock, and run again if another write came between.
type handle struct {
	Resource
	table  *table
	closed atomic.Bool
}

// Close lets the objects that this handle decoded go.
func (h *handle) Close() { h.closed.Store(true) }

func (h *handle) Get(_ context.Context, key string, opts storage.GetOptions, out runtime.Object) error {
	if _, err := storage.PrepareKey(h.Prefix, key, false); err != nil {
		return err
	}
	if err := h.checkNotAhead(opts.ResourceVersion); err != nil {
		return err
	}
	switch current := h.table.get(key); {
	case current != nil:
		return h.copyOut(current, out)
	case opts.IgnoreNotFound:
		return runtime.SetZeroValue(out)
	default:
		return storage.NewKeyNotFoundError(key, 0)
	}
}

func (h *handle) Create(_ context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if _, err := storage.PrepareKey(h.Prefix, key, false); err != nil {
		return err
	}
	if version, err := (versioner{}).ObjectResourceVersion(obj); err == nil && version != 0 {
		return storage.ErrResourceVersionSetOnCreate
	}
	data, err := h.encode(obj)
	if err != nil {
		return err
	}
	done := h.table.swap(key, nil, data, seconds(&ttl))
	if done == nil {
		return storage.NewKeyExistsError(key, 0)
	}
	if out == nil {
		return nil
	}
	return h.copyOut(done.after, out)
}

func (h *handle) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, _ runtime.Object,
) error {
	for ctx.Err() == nil {
		current, obj, err := h.prepareWrite(key, ignoreNotFound, preconditions)
		if err != nil {
			return err
		}
		updated, ttl, err := update(obj, storage.ResponseMeta{ResourceVersion: current.recordOrZero().revision})
		if err != nil {
			return err
		}
		data, err := h.encode(updated)
		if err != nil {
			return err
		}
		if current != nil && bytes.Equal(data, current.data) {
			return h.copyOut(current, out)
		}
		if done := h.table.swap(key, current, data, seconds(ttl)); done != nil {
			return h.copyOut(done.after, out)
		}
	}
	return ctx.Err()
}

func (h *handle) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, _ runtime.Object, _ storage.DeleteOptions,
) error {
	for ctx.Err() == nil {
		current, obj, err := h.prepareWrite(key, false, preconditions)
		if err != nil {
			return err
		}
		if err := validate(ctx, obj); err != nil {
			return err
		}
		if done := h.table.swap(key, current, nil, 0); done != nil {
			assign(out, obj)
			return versioner{}.UpdateObject(out, done.revision)
		}
	}
	return ctx.Err()
}

// prepareWrite gives the newest state of a key and a copy of its object, once the preconditions hold.
func (h *handle) prepareWrite(key string, ignoreNotFound bool, preconditions *storage.Preconditions) (*entry, runtime.Object, error) {
	_, err := storage.PrepareKey(h.Prefix, key, false)
	if err != nil {
		return nil, nil, err
	}
	current, obj := h.table.get(key), h.New()
	switch {
	case current != nil:
		err = h.copyOut(current, obj)
	case ignoreNotFound:
		err = runtime.SetZeroValue(obj)
	default:
		err = storage.NewKeyNotFoundError(key, 0)
	}
	if err != nil {
		return nil, nil, err
	}
	return current, obj, preconditions.Check(key, obj)
}

func (h *handle) encode(obj runtime.Object) ([]byte, error) {
	if err := (versioner{}).PrepareObjectForStorage(obj); err != nil {
		return nil, fmt.Errorf("clearing the resourceVersion: %w", err)
	}
	data, err := runtime.Encode(h.Codec, obj)
	if len(data) > maxObjectBytes {
		// The library's handlers know this error, and retry without managed fields.
		return nil, rpctypes.ErrRequestTooLarge
	}
	return data, err
}

func (h *handle) decode(r record, out runtime.Object) error {
	if _, _, err := h.Codec.Decode(r.data, nil, out); err != nil {
		return err
	}
	return versioner{}.UpdateObject(out, r.revision)
}

// copyOut fills out with an object that the caller owns.
func (h *handle) copyOut(e *entry, out runtime.Object) error {
	obj, err := e.shared(h)
	if err == nil {
		assign(out, obj.DeepCopyObject())
	}
	return err
}

// checkNotAhead refuses a resourceVersion that no write has had yet.
func (h *handle) checkNotAhead(resourceVersion string) error {
	wanted, err := versioner{}.ParseResourceVersion(resourceVersion)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("invalid resource version: %v", err))
	}
	if current := h.table.revision.Load(); wanted > current {
		return storage.NewTooLargeResourceVersionError(wanted, current, 0)
	}
	return nil
}

func (h *handle) Versioner() storage.Versioner                        { return versioner{} }
func (h *handle) ReadinessCheck() error                               { return nil }
func (h *handle) RequestWatchProgress(context.Context) error          { return nil }
func (h *handle) EnableResourceSizeEstimation(storage.KeysFunc) error { return nil }

func (h *handle) GetCurrentResourceVersion(context.Context) (uint64, error) {
	return h.table.revision.Load(), nil
}

func (h *handle) Stats(context.Context) (storage.Stats, error) {
	h.table.mu.RLock()
	defer h.table.mu.RUnlock()
	return storage.Stats{ObjectCount: int64(h.table.entries.Len())}, nil
}

func (h *handle) CompactRevision() int64 {
	h.table.mu.RLock()
	defer h.table.mu.RUnlock()
	return int64(h.table.compacted)
}

func assign(to, from runtime.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

func seconds(ttl *uint64) time.Duration {
	if ttl == nil {
		return 0
	}
	return time.Duration(*ttl) * time.Second
}
