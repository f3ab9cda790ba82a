package batch_test

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

// doubler answers each even key with its double, once it is released.
type doubler struct {
	release chan struct{}
	calls   [][]int
}

func (d *doubler) call(ctx context.Context, keys []int) (map[int]int, error) {
	d.calls = append(d.calls, keys)
	select {
	case <-d.release:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	values := map[int]int{}
	for _, key := range keys {
		if key%2 == 0 {
			values[key] = 2 * key
		}
	}
	return values, nil
}

func TestCallersThatWaitShareTheNextCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &doubler{release: make(chan struct{})}
		b := batch.New(2, d.call)
		var callers sync.WaitGroup
		for _, keys := range [][]int{{2}, {2, 3, 4}, {4, 3, 2, 6}} {
			callers.Go(func() {
				for i, result := range b.GetAll(t.Context(), keys) {
					if even := keys[i]%2 == 0; result.Err != nil || result.Found != even || (even && result.Value != 2*keys[i]) {
						t.Errorf("key %d gave %+v", keys[i], result)
					}
				}
			})
			synctest.Wait()
		}
		close(d.release)
		callers.Wait()
		// The call that had begun serves no later question, not even for its own key.
		if want := [][]int{{2}, {2, 3}, {4, 6}}; !reflect.DeepEqual(d.calls, want) {
			t.Errorf("the calls were %v, want %v", d.calls, want)
		}
	})
}

func TestACallEndsOnlyWithItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &doubler{release: make(chan struct{})}
		b := batch.New(10, d.call)
		errs := make(chan error)
		ask := func(key int) context.CancelFunc {
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				_, _, err := b.Get(ctx, key)
				errs <- err
			}()
			synctest.Wait()
			return cancel
		}
		alone, leaver, stayer := ask(0), ask(2), ask(4)
		defer stayer()
		for _, cancel := range []context.CancelFunc{alone, leaver} {
			cancel()
			if err := <-errs; !errors.Is(err, context.Canceled) {
				t.Errorf("a caller that left got %v", err)
			}
			synctest.Wait()
		}
		if len(d.calls) != 2 {
			t.Errorf("the abandoned call held up the next: %v", d.calls)
		}
		close(d.release)
		if err := <-errs; err != nil {
			t.Errorf("the caller that stayed got %v", err)
		}
	})
}

func TestSharedPassesErrorsOn(t *testing.T) {
	failure := errors.New("no")
	if _, err := batch.Shared(func(context.Context) (int, error) { return 0, failure })(t.Context()); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}
