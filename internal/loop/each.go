package loop

import "golang.org/x/sync/errgroup"

// Each calls do for 0 to n-1, at most limit at once, and gives the errors in
// order. One failure stops no other call.
func Each(n, limit int, do func(i int) error) []error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(max(limit, 1))
	for i := range n {
		group.Go(func() error {
			errs[i] = do(i)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return errs
}
