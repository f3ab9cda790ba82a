package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/isobar-k8s/isobar/internal/folder"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

func newDownCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use: "down", Short: "Stop the cluster, and return once it has stopped", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The process may end before it has replied.
			_, err := ask(cmd.Context(), t, callDown, rpc.None{})
			if _, cut := errors.AsType[*url.Error](err); err != nil && !cut {
				return err
			}
			err = wait.PollUntilContextTimeout(cmd.Context(), 5*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
				return !folder.Held(t.dir), nil
			})
			if err != nil {
				return fmt.Errorf("the cluster in %s has not stopped: %w", t.dir, err)
			}
			return nil
		},
	}
}
