package parts

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/isobar-k8s/isobar/providers/internal/batch"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
)

// Shared orders the writes to resources that several load balancers use.
//
// The cloud refuses to delete what is referred to, but that protects neither a
// firewall nor a resource whose next user has only been planned. So a load
// balancer claims what it needs before it reads, and what is claimed stays.
// Claims need not survive a restart: every plan makes its own again.
type Shared struct {
	writers memo.Map[string, *batch.Batcher[*writer, struct{}]]

	mu       sync.Mutex
	claims   map[string][]string
	claimed  map[string]int
	deleting map[chan struct{}]string
	writing  map[string]int
}

type writer func(ctx context.Context) error

// NewShared returns a Shared with no claims.
func NewShared() *Shared {
	return &Shared{
		claims:   map[string][]string{},
		claimed:  map[string]int{},
		deleting: map[chan struct{}]string{},
		writing:  map[string]int{},
	}
}

// Claim replaces a load balancer's claims, and waits out any deletion of those
// resources that has begun.
func (s *Shared) Claim(ctx context.Context, lb string, keys ...string) error {
	for _, done := range s.replaceClaims(lb, keys) {
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *Shared) replaceClaims(lb string, keys []string) (deletions []chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.claims[lb] {
		s.claimed[key]--
	}
	for _, key := range keys {
		s.claimed[key]++
	}
	if s.claims[lb] = keys; len(keys) == 0 {
		delete(s.claims, lb)
	}
	for done, key := range s.deleting {
		if slices.Contains(keys, key) {
			deletions = append(deletions, done)
		}
	}
	return deletions
}

// IsClaimed reports whether any load balancer claims key.
func (s *Shared) IsClaimed(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claimed[key] > 0
}

// unlessClaimed runs a deletion, during which new claims of key wait.
func (s *Shared) unlessClaimed(key string, remove func() error) error {
	s.mu.Lock()
	if s.claimed[key] > 0 {
		s.mu.Unlock()
		return nil
	}
	done := make(chan struct{})
	s.deleting[done] = key
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.deleting, done)
		close(done)
	}()
	return remove()
}

// Write runs one write at a time per topic. Of those that queue up behind it
// only the last runs, for them all, so each must start from a fresh read.
func (s *Shared) Write(ctx context.Context, topic string, write func(ctx context.Context) error) error {
	queue := s.writers.Obtain(topic, func() *batch.Batcher[*writer, struct{}] { return batch.New(math.MaxInt, runLast) })
	s.countWriters(topic, 1)
	defer s.countWriters(topic, -1)
	_, _, err := queue.Get(ctx, new(writer(write)))
	return err
}

func runLast(ctx context.Context, queued []*writer) (map[*writer]struct{}, error) {
	return nil, (*queued[len(queued)-1])(ctx)
}

func (s *Shared) countWriters(topic string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing[topic] += change
}

func (s *Shared) isWriting(topic string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writing[topic] > 0
}
