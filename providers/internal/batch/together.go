package batch

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Together runs reads at once. The first error ends the others, and is the result.
func Together(ctx context.Context, reads ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, read := range reads {
		group.Go(func() error { return read(ctx) })
	}
	return group.Wait()
}
