package compute

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	// keptOperations bounds the finished operations that can still be read.
	keptOperations = 20_000
	// waitLimit is how long one call of wait blocks at most.
	waitLimit = 2 * time.Minute
	// timePerMember is what each instance adds to a realistic change of members.
	timePerMember = 60 * time.Millisecond
)

// Operation is the reply to every write.
type Operation struct {
	Meta
	ClientOperationID   string           `json:"clientOperationId,omitempty"`
	OperationType       string           `json:"operationType"`
	TargetLink          string           `json:"targetLink"`
	Status              string           `json:"status"`
	Progress            int32            `json:"progress"`
	InsertTime          string           `json:"insertTime"`
	StartTime           string           `json:"startTime"`
	EndTime             string           `json:"endTime,omitempty"`
	HTTPErrorStatusCode int              `json:"httpErrorStatusCode,omitempty"`
	HTTPErrorMessage    string           `json:"httpErrorMessage,omitempty"`
	Error               *operationErrors `json:"error,omitempty"`

	request requestKey
	outcome *outcome
}

type operationErrors struct {
	Errors []notice `json:"errors"`
}

// outcome is an operation's final form, which is set when done is closed.
type outcome struct {
	done  chan struct{}
	final *Operation
}

// requestKey tells a repeated request from a new one.
type requestKey struct {
	id, method string
	path       Path
}

type operations struct {
	// busy holds the activity on each resource that is not idle, by link.
	busy map[string]activity
	// byRequest holds the link of the operation that each request ID started.
	byRequest map[requestKey]string
	finished  []*Operation
}

func newOperations() operations {
	return operations{busy: map[string]activity{}, byRequest: map[requestKey]string{}}
}

// write starts the operation of a request. An insert takes effect now, and any
// other write when its operation ends.
func (c *call) write() (resource, error) {
	key := c.requestKey()
	if link, repeated := c.operations.byRequest[key]; repeated {
		return c.byLink[link], nil
	}
	change, err := c.Method.plan(c)
	if err != nil && !c.failsInOperation(err) {
		return nil, err
	}
	operation := c.begin(key)
	if err != nil {
		c.finishAfter(c.duration(0), operation, func() error { return err })
	} else {
		c.run(operation, change)
	}
	return c.byLink[operation.SelfLink], nil
}

func (c *call) run(operation *Operation, change change) {
	duration := c.duration(change.members)
	if duration == 0 {
		change.commit()
		c.finish(operation, nil)
		return
	}
	if change.activity == creating {
		change.commit()
	}
	if change.activity != idle {
		c.operations.busy[operation.TargetLink] = change.activity
	}
	c.finishAfter(duration, operation, func() error {
		if change.activity != idle {
			delete(c.operations.busy, operation.TargetLink)
		}
		if change.activity == creating {
			return nil
		}
		// Other operations have ended since the request was checked.
		change, err := c.Method.plan(c)
		if err == nil {
			change.commit()
		}
		return err
	})
}

// Fail answers a write with an operation that changes nothing and ends in err.
func (c *Cloud) Fail(request Request, err *Error) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := &call{c, request}
	operation := call.begin(call.requestKey())
	c.finishAfter(call.duration(0), operation, func() error { return err })
	return c.byLink[operation.SelfLink]
}

// Wait gives the operation once it is done, or as it is when the wait ends.
func (c *Cloud) Wait(ctx context.Context, operation *Operation) *Operation {
	limit := c.world.Clock.NewTimer(waitLimit)
	defer limit.Stop()
	select {
	case <-operation.outcome.done:
		return operation.outcome.final
	case <-limit.C():
	case <-ctx.Done():
	}
	return operation
}

func (c *call) requestKey() requestKey { return requestKey{c.RequestID, c.Method.Name, c.Path} }

func (c *call) failsInOperation(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && c.config.ErrorsInOperations &&
		(refusal.Reason == InUse || refusal.Reason == QuotaExceeded || refusal.Reason == InMultipleGroups)
}

func (c *call) duration(members int) time.Duration {
	if c.config.OperationTime > 0 || !c.world.Realistic {
		return c.config.OperationTime
	}
	return c.Method.collection.duration + time.Duration(members)*timePerMember
}

func (c *call) begin(key requestKey) *Operation {
	path := c.Path.named(fmt.Sprintf("operation-%d-%x", c.world.Clock.Now().UnixMilli(), c.lastID))
	path.Collection = "operations"
	operation := &Operation{
		Meta:              c.newMeta(path, "operation"),
		ClientOperationID: c.RequestID,
		OperationType:     strings.TrimPrefix(c.Method.Name, c.Method.collection.api+"."),
		TargetLink:        c.Link(c.Path),
		Status:            "RUNNING",
		request:           key,
		outcome:           &outcome{done: make(chan struct{})},
	}
	operation.InsertTime, operation.StartTime = operation.CreationTimestamp, operation.CreationTimestamp
	operation.CreationTimestamp = ""
	c.put(operation)
	if key.id != "" {
		c.operations.byRequest[key] = operation.SelfLink
	}
	return operation
}

// finishAfter is called with the lock held, and so is end.
func (c *Cloud) finishAfter(duration time.Duration, operation *Operation, end func() error) {
	if duration == 0 {
		c.finish(operation, end())
		return
	}
	c.world.Clock.AfterFunc(duration, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.finish(operation, end())
	})
}

func (c *Cloud) finish(running *Operation, err error) {
	done := *running
	done.Status, done.Progress, done.EndTime = "DONE", 100, c.timestamp()
	if err != nil {
		failure := AsError(err)
		done.HTTPErrorStatusCode = failure.Status
		done.HTTPErrorMessage = strings.ToUpper(http.StatusText(failure.Status))
		done.Error = &operationErrors{Errors: []notice{{failure.code, failure.Message}}}
	}
	c.put(&done)
	done.outcome.final = &done
	close(done.outcome.done)

	if c.operations.finished = append(c.operations.finished, &done); len(c.operations.finished) > keptOperations {
		oldest := c.operations.finished[0]
		c.operations.finished = c.operations.finished[1:]
		c.remove(oldest.SelfLink)
		delete(c.operations.byRequest, oldest.request)
	}
}
