package tagging_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/controlplane/controllers/tagging"
)

// hash is the MD5 of "a=1,b=2".
const hash = "9dc867b7f2bf1e40160f90e46628512e"

type cloud struct {
	mu     sync.Mutex
	tagged map[string]bool
	errs   map[string]error
	calls  int
}

func (c *cloud) set(nodes []cloudprovider.Node, tagged bool) []error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls++
	errs := make([]error, len(nodes))
	for i, node := range nodes {
		if errs[i] = c.errs[node.ProviderID]; errs[i] == nil {
			c.tagged[node.ProviderID] = tagged
		}
	}
	maps.DeleteFunc(c.tagged, func(_ string, tagged bool) bool { return !tagged })
	return errs
}

func (c *cloud) TagInstances(_ context.Context, nodes []cloudprovider.Node, _ map[string]string) []error {
	return c.set(nodes, true)
}

func (c *cloud) UntagInstances(_ context.Context, nodes []cloudprovider.Node, _ map[string]string) []error {
	return c.set(nodes, false)
}

// after lets time pass, and gives the tagged instances.
func (c *cloud) after(d time.Duration) string {
	<-time.After(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(c.tagged)), " ")
}

func node(name string) *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Now()}, Spec: v1.NodeSpec{ProviderID: name}}
}

func options(t *testing.T, args ...string) tagging.Options {
	t.Helper()
	var opts tagging.Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	opts.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return opts
}

func run(t *testing.T, client *fake.Clientset, errs map[string]error, args ...string) (*cloud, *record.FakeRecorder) {
	t.Helper()
	c, events := &cloud{tagged: map[string]bool{}, errs: errs}, record.NewFakeRecorder(100)
	env := controllers.Env{Client: client, Informers: informers.NewSharedInformerFactory(client, 0), Events: events, Clock: clock.RealClock{}}
	controller, err := tagging.New(env, c, options(t, append(args, "--tags=b=2,a=1", "--resources=instance")...))
	if err != nil {
		t.Fatal(err)
	}
	env.Informers.Start(t.Context().Done())
	synctest.Wait()
	go controller.Run(t.Context())
	return c, events
}

func TestTagsFollowTheNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		done, waiting := node("done"), node("waiting")
		done.Labels = map[string]string{tagging.Label: hash}
		waiting.Spec.Taints = []v1.Taint{{Key: cloudprovider.UninitializedTaint}}
		client := fake.NewSimpleClientset(node("a"), node("b"), done, waiting)
		nodes := client.CoreV1().Nodes()
		c, _ := run(t, client, nil)
		if tagged := c.after(time.Second); tagged != "a b" || c.calls != 1 {
			t.Errorf("%d calls tagged %q", c.calls, tagged)
		}
		if a, err := nodes.Get(t.Context(), "a", metav1.GetOptions{}); err != nil || a.Labels[tagging.Label] != hash {
			t.Errorf("the Node has the labels %v: %v", a.Labels, err)
		}

		_, err := nodes.Update(t.Context(), node("waiting"), metav1.UpdateOptions{})
		if err := errors.Join(err, nodes.Delete(t.Context(), "a", metav1.DeleteOptions{})); err != nil {
			t.Fatal(err)
		}
		if tagged := c.after(time.Second); tagged != "b waiting" {
			t.Errorf("tagged %q", tagged)
		}
	})
}

func TestAMissingInstanceIsAwaitedOnlyWhileItsNodeIsYoung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errs := map[string]error{"late": cloudprovider.InstanceNotFound, "never": cloudprovider.InstanceNotFound, "foreign": cloudprovider.ErrNotOurs}
		c, events := run(t, fake.NewSimpleClientset(node("good"), node("late"), node("never"), node("foreign")), errs)
		c.after(time.Minute)
		c.mu.Lock()
		delete(errs, "late")
		c.mu.Unlock()
		if tagged := c.after(time.Hour); tagged != "good late" || len(events.Events) != 1 {
			t.Errorf("tagged %q with %d Events", tagged, len(events.Events))
		}
	})
}

func TestRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := run(t, fake.NewSimpleClientset(node("a"), node("b"), node("c")), nil,
			"--tagging-controller-enable-batching=false", "--tagging-controller-rate-limit=0.1")
		if tagged := c.after(15 * time.Second); len(strings.Fields(tagged)) != 2 {
			t.Errorf("tagged %q", tagged)
		}
	})
}

func TestBadFlags(t *testing.T) {
	for want, args := range map[string][]string{
		"needs --tags":      {"--resources=instance"},
		"needs --resources": {"--tags=a=1"},
		"must be instance":  {"--tags=a=1", "--resources=volume"},
		"negative":          {"--tags=a=1", "--resources=instance", "--tagging-controller-rate-limit=-1"},
	} {
		opts := options(t, args...)
		if err := opts.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", args, err)
		}
	}
}
