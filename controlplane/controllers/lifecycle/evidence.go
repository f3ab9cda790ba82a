package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
)

// Grace is how long a new instance may be missing from a cloud's answers.
const Grace = 3 * time.Minute

type verdict int

const (
	leaveAlone verdict = iota
	nodeReady
	instanceStopped
	// instanceMissing becomes instanceGone if the cloud keeps to its answer.
	instanceMissing
	instanceGone
	deletionHalted
)

// finding is what one pass concludes about one Node.
type finding struct {
	node     *v1.Node
	verdict  verdict
	evidence string
	err      error
	// news is false when the last pass had the same trouble to report.
	news bool
}

// suspect is what one pass hands to the next about a Node that is not Ready.
type suspect struct {
	// missingSince is the first of an unbroken series of not-found answers.
	missingSince time.Time
	verdict      verdict
	troubled     bool
}

// examine asks the cloud about the Nodes that are not Ready.
func (c *Controller) examine(ctx context.Context) []finding {
	var findings []finding
	var readyNodes, notReady []*v1.Node
	for _, node := range controllers.AllNodes(c.nodes) {
		switch {
		case node.DeletionTimestamp != nil:
		case !ready(node):
			notReady = append(notReady, node)
		default:
			readyNodes = append(readyNodes, node)
			if shutDown(node) {
				findings = append(findings, finding{node: node, verdict: nodeReady})
			}
		}
	}

	asked := c.env.Clock.Now()
	if c.resting(notReady, asked) {
		return findings
	}
	c.asked = asked
	results := c.instances.Lookup(ctx, notReady)
	if !c.instances.ShownAny() && slices.ContainsFunc(results, notFound) {
		// Any instance of the cluster shows that this is the right account.
		c.instances.Lookup(ctx, readyNodes)
	}

	suspects, halted := make(map[types.UID]suspect, len(notReady)), 0
	for i, node := range notReady {
		c.metrics.countAnswer(results[i].Err)
		last, next := c.suspects[node.UID], suspect{}
		if notFound(results[i]) {
			if next.missingSince = last.missingSince; next.missingSince.IsZero() {
				next.missingSince = c.env.Clock.Now()
			}
		}
		f := c.judge(node, results[i], next.missingSince, asked)
		next.verdict, next.troubled = f.verdict, f.err != nil
		if _, known := c.suspects[node.UID]; !known || last.verdict != f.verdict || next.troubled || !next.missingSince.IsZero() {
			c.stirred = asked
		}
		f.news = !last.troubled || last.verdict != f.verdict
		if f.verdict == deletionHalted {
			halted++
		}
		suspects[node.UID] = next
		findings = append(findings, f)
	}
	c.suspects = suspects
	c.metrics.halted.Set(float64(halted))
	return findings
}

// resting reports whether this pass can do without the cloud. Nodes can stay not
// Ready for days, and once their answers have settled they are asked about less.
func (c *Controller) resting(notReady []*v1.Node, now time.Time) bool {
	const settledAfter, askEvery = 12, 6 // periods
	isNew := func(node *v1.Node) bool {
		_, known := c.suspects[node.UID]
		return !known
	}
	return now.Sub(c.stirred) >= settledAfter*c.opts.Period && now.Sub(c.asked) < askEvery*c.opts.Period &&
		len(notReady) == len(c.suspects) && !slices.ContainsFunc(notReady, isNew)
}

func notFound(result cloudprovider.InstanceResult) bool {
	return errors.Is(result.Err, cloudprovider.InstanceNotFound)
}

func (c *Controller) judge(node *v1.Node, result cloudprovider.InstanceResult, missingSince, asked time.Time) finding {
	f := finding{node: node}
	switch {
	case controllers.Foreign(result.Err), notFound(result) && c.unclaimed(node):
	case notFound(result) && !c.instances.ShownAny():
		f.verdict = deletionHalted
		f.err = cloudprovider.WithRemedy(errors.New("the instance is not found, but neither is any other of this cluster, so no Node is deleted"),
			"check the account, project and region of the controller manager, or delete the Node by hand")
	case notFound(result):
		patience := c.patience(node, missingSince)
		f.verdict, f.evidence = instanceMissing, fmt.Sprintf("if its instance is still not found in %s", patience)
		if asked.Sub(missingSince) >= patience {
			f.verdict, f.evidence = instanceGone, fmt.Sprintf("its instance has not been found for %s", asked.Sub(missingSince).Round(time.Second))
		}
	case result.Err != nil:
		f.err = fmt.Errorf("look up the instance: %w", result.Err)
	case result.Instance.State == cloudprovider.InstanceDestroyed:
		f.verdict, f.evidence = instanceGone, "its instance is destroyed"
	case result.Instance.State == cloudprovider.InstanceStopped:
		f.verdict = instanceStopped
	}
	return f
}

// unclaimed is true of a Node that nothing ties to this cloud, such as a machine
// on premises: it has no provider ID, has not asked for one, and was never seen.
func (c *Controller) unclaimed(node *v1.Node) bool {
	_, seen := c.instances.FirstSeen(node.UID)
	return !seen && node.Spec.ProviderID == "" && !controllers.Unmatched(node)
}

// patience is how long an instance must stay missing. One good read of a new
// instance does not promise the next, so being seen shortens the wait only for
// a Node that has worked or has been known for a while.
func (c *Controller) patience(node *v1.Node, missingSince time.Time) time.Duration {
	firstSeen, seen := c.instances.FirstSeen(node.UID)
	_, worked := c.wasReady.Load(node.UID)
	if seen && (worked || missingSince.Sub(firstSeen) >= Grace) {
		return c.opts.Period
	}
	return max(Grace, c.opts.Period)
}
