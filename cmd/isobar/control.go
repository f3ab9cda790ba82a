package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/engine"
	"github.com/isobar-k8s/isobar/internal/folder"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

// controlFile tells the other commands how to reach the process that runs the cluster.
const controlFile = "control.json"

const controlTimeout = 5 * time.Minute

type controlAddress struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// The calls that the other commands make.
const (
	callDown        rpc.Method[rpc.None, rpc.None]         = "Down"
	callStatus      rpc.Method[rpc.None, engine.Status]    = "Status"
	callAdd         rpc.Method[addRequest, []sim.Instance] = "AddInstances"
	callSetState    rpc.Method[stateRequest, rpc.None]     = "SetState"
	callAddFault    rpc.Method[sim.Fault, rpc.None]        = "AddFault"
	callFaults      rpc.Method[rpc.None, []sim.Fault]      = "Faults"
	callClearFaults rpc.Method[rpc.None, rpc.None]         = "ClearFaults"
	callCounts      rpc.Method[countsRequest, sim.Counts]  = "Counts"
	callTrace       rpc.Method[traceRequest, sim.Trace]    = "Trace"
	callLeaks       rpc.Method[rpc.None, []sim.Resource]   = "Leaks"
)

type (
	addRequest struct {
		Count int
		Spec  sim.InstanceSpec
	}
	stateRequest struct {
		Node  string
		State sim.State
	}
	countsRequest struct{ Reset bool }
	traceRequest  struct {
		Target string
		From   netip.Addr
	}
)

// serveControl answers the other commands. Without a cluster it serves only `down`.
func serveControl(ctx context.Context, dir *folder.Folder, stop func(), cluster *engine.Cluster) (closeServer func() error, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for commands: %w", err)
	}
	address := controlAddress{URL: "http://" + listener.Addr().String(), Token: rand.Text()}
	content, err := json.Marshal(address)
	if err == nil {
		_, err = dir.Write(controlFile, content)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	calls := rpc.NewServer(address.Token)
	callDown.Handle(calls, func(context.Context, rpc.None) (rpc.None, error) {
		stop()
		return rpc.None{}, nil
	})
	if cluster != nil {
		handleClusterCalls(calls, cluster)
	}
	server := &http.Server{Handler: calls, ReadHeaderTimeout: controlTimeout}
	go func() { _ = server.Serve(listener) }() // It ends only by Close.
	return server.Close, nil
}

func handleClusterCalls(calls *rpc.Server, c *engine.Cluster) {
	callStatus.Handle(calls, func(ctx context.Context, _ rpc.None) (engine.Status, error) { return c.Status(ctx) })
	callLeaks.Handle(calls, func(ctx context.Context, _ rpc.None) ([]sim.Resource, error) { return c.Leaks(ctx) })
	callTrace.Handle(calls, func(ctx context.Context, in traceRequest) (sim.Trace, error) { return c.Trace(ctx, in.Target, in.From) })
	callAdd.Handle(calls, func(ctx context.Context, in addRequest) ([]sim.Instance, error) {
		return c.AddInstances(ctx, in.Count, in.Spec)
	})
	callSetState.Handle(calls, func(_ context.Context, in stateRequest) (rpc.None, error) {
		return rpc.None{}, c.Fleet.SetState(in.Node, in.State)
	})
	callAddFault.Handle(calls, func(_ context.Context, fault sim.Fault) (rpc.None, error) { return rpc.None{}, c.AddFault(fault) })
	callFaults.Handle(calls, func(context.Context, rpc.None) ([]sim.Fault, error) { return append([]sim.Fault{}, c.Faults()...), nil })
	callClearFaults.Handle(calls, func(context.Context, rpc.None) (rpc.None, error) {
		c.ClearFaults()
		return rpc.None{}, nil
	})
	callCounts.Handle(calls, func(_ context.Context, in countsRequest) (sim.Counts, error) {
		if in.Reset {
			return c.Calls.Reset(), nil
		}
		return c.Calls.Counts(), nil
	})
}

// ask makes a call to the target's cluster.
func ask[In, Out any](ctx context.Context, t *target, method rpc.Method[In, Out], in In) (Out, error) {
	var none Out
	if !folder.Held(t.dir) {
		return none, fmt.Errorf("no cluster is running in %s; start one with `isobar up`, or name its folder with --dir", t.dir)
	}
	var address controlAddress
	content, err := os.ReadFile(filepath.Join(t.dir, controlFile))
	if err == nil {
		err = json.Unmarshal(content, &address)
	}
	if err != nil {
		return none, fmt.Errorf("the cluster in %s is starting or stopping: %w", t.dir, err)
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: controlTimeout}
	out, err := method.Call(ctx, rpc.Client{URL: address.URL, Token: address.Token, HTTP: client}, in)
	if refusal, ok := errors.AsType[*rpc.Error](err); ok && refusal.Status == http.StatusNotFound {
		return none, fmt.Errorf("%s holds an API server alone, with no cloud", t.dir)
	}
	return out, err
}
