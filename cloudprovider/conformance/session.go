package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	// maxTries bounds the turns given to a provider that keeps asking for time.
	maxTries = 200
	// settleTries and settlePause let a cloud's reads and traffic catch up.
	settleTries = 24
	settlePause = 5 * time.Second
)

// session is one run of one check. Its methods that give no error end the check
// on a failure, so only the check's own goroutine may call them.
type session struct {
	Harness

	ctx      context.Context
	undo     []func()
	lastPort int32
}

// verdict is the panic that ends a check early. It never leaves the package.
type verdict struct{ err error }

func (s *session) attempt(ctx context.Context, body func(*session)) (err error) {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	defer func() {
		switch ended := recover().(type) {
		case nil:
		case verdict:
			err = ended.err
		default:
			panic(ended)
		}
	}()
	body(s)
	return nil
}

func (s *session) failf(format string, args ...any) {
	panic(verdict{fmt.Errorf(format, args...)})
}

func (s *session) must(err error, doing string) {
	if err != nil {
		s.failf("%s: %w", doing, err)
	}
}

func (s *session) needHook(present bool, field string) {
	if !present {
		s.failf("%w: the harness has no %s", ErrSkipped, field)
	}
}

func (s *session) needCapability(present bool, name string) {
	if !present {
		s.failf("%w: the provider has no %s", ErrSkipped, name)
	}
}

// disturb takes the results of a hook, and sees to it that the cloud is restored.
func (s *session) disturb(restore func(), err error) func() {
	s.must(err, "the harness could not disturb the cloud")
	restore = sync.OnceFunc(restore)
	s.undo = append(s.undo, restore)
	return restore
}

// restart does nothing without the hook.
func (s *session) restart() {
	if s.Restart != nil {
		provider, err := s.Restart()
		s.must(err, "restart the provider")
		s.Provider = provider
	}
}

func (s *session) wait(ctx context.Context, delay time.Duration) error {
	if s.Advance == nil {
		return loop.Sleep(ctx, clock.RealClock{}, delay)
	}
	s.Advance(delay)
	return ctx.Err()
}

// patiently comes back for as long as the step is pending or throttled.
func (s *session) patiently(step func() error) error {
	for tries := 1; ; tries++ {
		err := step()
		delay, asked := cloudprovider.RetryAfter(err)
		if !asked || tries == maxTries || s.wait(s.ctx, delay) != nil {
			return err
		}
	}
}

// eventually repeats an observation that may lag behind a change.
func (s *session) eventually(when string, observe func() error) {
	err := observe()
	for tries := 1; err != nil && tries < settleTries && s.wait(s.ctx, settlePause) == nil; tries++ {
		err = observe()
	}
	s.must(err, when)
}

// interrupt cancels a call while the cloud holds it back, and gives its error.
func (s *session) interrupt(what string, call func(context.Context) error) error {
	s.needHook(s.Stall != nil, "Stall")
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	restore := s.disturb(s.Stall(cancel))
	var running sync.WaitGroup
	defer running.Wait()
	defer restore()

	ended := make(chan error, 1)
	running.Go(func() {
		ended <- call(ctx)
		cancel()
	})
	<-ctx.Done()
	var err error
	select {
	case err = <-ended:
	case <-time.After(s.CancelTimeout):
		s.failf("%s had not returned %s after its context ended", what, s.CancelTimeout)
	}
	if err == nil {
		s.failf("%s succeeded, though the cloud never answered", what)
	}
	return err
}

// withoutWrites fails if the step makes a call that could change the cloud.
func (s *session) withoutWrites(what string, step func()) {
	before := s.Writes()
	step()
	if writes := s.Writes() - before; writes > 0 {
		s.failf("%s made %d writes to the cloud, and should make none", what, writes)
	}
}

// baseline notes the cloud's resources, and gives an observation that fails
// while there are others. Without the hook it never fails.
func (s *session) baseline() func() error {
	if s.Resources == nil {
		return func() error { return nil }
	}
	before := s.Resources()
	return func() error {
		if left := slices.DeleteFunc(s.Resources(), func(name string) bool { return slices.Contains(before, name) }); len(left) > 0 {
			return fmt.Errorf("left in the cloud: %s", strings.Join(left, ", "))
		}
		return nil
	}
}

// nodes gives the known instances' Nodes, sorted by name.
func (s *session) nodes() []cloudprovider.Node {
	var nodes []cloudprovider.Node
	for _, instance := range s.Instances {
		nodes = append(nodes, instance.node())
	}
	slices.SortFunc(nodes, func(a, b cloudprovider.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}
