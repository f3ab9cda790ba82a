package api

import (
	"context"
	"fmt"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	pb "cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// rewaitPause follows a wait that came back unfinished, which it may do at once.
const rewaitPause = 100 * time.Millisecond

// starter sends a write and gives its operation.
type starter func(ctx context.Context) (*pb.Operation, error)

// started unwraps the SDK's operation, whose own Wait polls too slowly.
func started(op *compute.Operation, err error) (*pb.Operation, error) {
	if err != nil {
		return nil, err
	}
	return op.Proto(), nil
}

// write makes one write and waits for its end.
func (c *Client) write(ctx context.Context, scope Scope, name string, start starter) error {
	op, err := start(withCall(ctx, call{name: name, scope: scope, class: write, requestID: uuid.NewString()}))
	if err != nil {
		return bare(err)
	}
	return c.await(ctx, scope, name, op)
}

// writeOnce is write for an intent that must be carried out at most once, even
// by two processes. A former leader's request that arrives late has the same
// request ID, so it cannot hit a successor of the resource that it meant.
func (c *Client) writeOnce(ctx context.Context, scope Scope, name, intent string, start starter) error {
	id := uuid.NewSHA1(uuid.NameSpaceURL, []byte(name+" "+intent)).String()
	op, err := start(withCall(ctx, call{name: name, scope: scope, class: write, requestID: id}))
	if err != nil {
		return bare(err)
	}
	if op.GetStatus() == pb.Operation_DONE && operationError(name, op) != nil {
		// This can be the echo of an earlier failure.
		return c.write(ctx, scope, name, start)
	}
	return c.await(ctx, scope, name, op)
}

func (c *Client) await(ctx context.Context, scope Scope, name string, op *pb.Operation) error {
	for pause := time.Duration(0); op.GetStatus() != pb.Operation_DONE; pause = rewaitPause {
		id := op.GetName()
		err := loop.Sleep(ctx, c.clock, pause)
		if err == nil {
			op, err = c.wait(ctx, scope, id)
		}
		if err != nil {
			return unknownOutcome(ctx, id, bare(err))
		}
	}
	return operationError(name, op)
}

// unknownOutcome reports a failed wait. The operation carries on, so neither
// the wait's status nor its marks may pass for the operation's.
func unknownOutcome(ctx context.Context, operation string, cause error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("operation %s is still running: %w", operation, ctx.Err())
	}
	err := fmt.Errorf("operation %s may still be running: %s", operation, cause.Error())
	return cloudprovider.WithRemedy(err, cloudprovider.Remedy(cause))
}

func (c *Client) wait(ctx context.Context, scope Scope, operation string) (*pb.Operation, error) {
	as := func(name string) context.Context { return withCall(ctx, call{name: name, scope: scope, class: wait}) }
	switch {
	case scope.Zone != "":
		return c.zoneOperations.Wait(as("zoneOperations.wait"),
			&pb.WaitZoneOperationRequest{Project: scope.Project, Zone: scope.Zone, Operation: operation})
	case scope.Region != "":
		return c.regionOperations.Wait(as("regionOperations.wait"),
			&pb.WaitRegionOperationRequest{Project: scope.Project, Region: scope.Region, Operation: operation})
	default:
		return c.globalOperations.Wait(as("globalOperations.wait"),
			&pb.WaitGlobalOperationRequest{Project: scope.Project, Operation: operation})
	}
}
