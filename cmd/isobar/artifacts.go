package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/internal/engine"
)

const artifactsTimeout = 30 * time.Second

func saveArtifacts(cluster *engine.Cluster, dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), artifactsTimeout)
	defer cancel()
	cluster.ClearFaults()
	events, eventsErr := cluster.Events(ctx)
	var calls []string
	for _, call := range cluster.Calls.Log() {
		calls = append(calls, call.String())
	}
	save := func(name string, lines []string) error {
		return os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(append(lines, ""), "\n")), 0o644)
	}
	if err := errors.Join(eventsErr, save("events.log", events), save("calls.log", calls)); err != nil {
		return fmt.Errorf("save the artifacts: %w", err)
	}
	return nil
}
