package loop

import (
	"context"
	"sync"
)

// Group is a [Controller] made of several.
type Group []Controller

// Run runs all the controllers.
func (g Group) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, controller := range g {
		running.Go(func() { controller.Run(ctx) })
	}
	running.Wait()
}

// Idle reports whether all the controllers are idle.
func (g Group) Idle() bool {
	for _, controller := range g {
		if !controller.Idle() {
			return false
		}
	}
	return true
}

// Discard frees controllers that are not going to run.
func (g Group) Discard() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	g.Run(ctx)
}
