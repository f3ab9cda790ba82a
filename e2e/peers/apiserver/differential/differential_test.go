//go:build peers

// Package differential_test sends the same requests to Isobar's API server and to kube-apiserver.
package differential_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

const (
	leastCases     = 300
	sequences      = 12
	sequenceLength = 20
	manual         = "../../../../docs/api-resources.md"
)

// rig is the two servers.
type rig struct {
	*script
	theirs, ours server
	sessions     int
}

func TestAgainstKubeAPIServer(t *testing.T) {
	// Only kube-controller-manager would remove the finalizers that this plugin adds.
	theirs := peer.StartAPIServer(t, "--disable-admission-plugins=StorageObjectInUseProtection").Config
	isobar, err := apiserver.Start(t.Context(), apiserver.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, isobar.Close()) })
	r := &rig{script: loadScript(t), theirs: connect(t, theirs), ours: connect(t, isobar.Config())}

	t.Run("discovery", func(t *testing.T) { compareDiscovery(t, theirs, isobar.Config()) })
	t.Run("written", r.runCases)
	t.Run("random", r.runSequences)
}

func connect(t *testing.T, config *rest.Config) server {
	client, err := rest.HTTPClientFor(config)
	must(t, err)
	return server{url: config.Host, client: client}
}

func (r *rig) runCases(t *testing.T) {
	documented, err := os.ReadFile(manual)
	must(t, err)
	if len(r.cases) < leastCases {
		t.Errorf("found %d cases, want at least %d", len(r.cases), leastCases)
	}
	for _, c := range r.cases {
		t.Run(c.kind.name+"/"+c.title, func(t *testing.T) {
			last, theirs, diff := r.play(t, c.kind, c.steps)
			switch {
			case diff != "" && (!c.differs || last < len(c.steps)-1):
				t.Errorf("%s (-kube-apiserver +isobar):\n%s", c.steps[last].text, diff)
			case c.code != 0 && theirs.Code != c.code:
				t.Errorf("kube-apiserver answers %d, and the case expects %d:\n%s", theirs.Code, c.code, theirs.Body)
			case c.differs && diff == "":
				t.Error("the case is marked as a known difference, but the servers agree")
			case c.differs && !strings.Contains(strings.ToLower(string(documented)), strings.ToLower(c.title)):
				t.Errorf("the difference is not listed in %s", manual)
			}
		})
	}
}

func (r *rig) runSequences(t *testing.T) {
	for _, name := range []string{"service", "node", "pod"} {
		k := r.kinds[name]
		for seed := range uint64(sequences) {
			t.Run(fmt.Sprintf("%s/%d", name, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				var steps []step
				var story []string
				for range sequenceLength {
					next := k.random[random.IntN(len(k.random))]
					// The create is refused while the object exists, and brings it back when it does not.
					steps = append(steps, parseStep(t, "create"), next, parseStep(t, "table"))
				}
				if last, _, diff := r.play(t, k, steps); diff != "" {
					for i := 1; i <= last; i += 3 {
						story = append(story, steps[i].text)
					}
					t.Errorf("%s\nat %s (-kube-apiserver +isobar):\n%s", strings.Join(story, "\n"), steps[last].text, diff)
				}
			})
		}
	}
}

// play takes steps on both servers until they disagree. It reports on the last one taken.
func (r *rig) play(t *testing.T, k *kind, steps []step) (last int, theirs answer, diff string) {
	r.sessions++
	var sessions []*session
	for _, on := range []server{r.theirs, r.ours} {
		s := &session{server: on, t: t, kinds: r.kinds, name: fmt.Sprintf("case%d", r.sessions), masks: masks{}, touched: map[*kind]bool{}}
		s.open()
		defer s.close()
		sessions = append(sessions, s)
	}
	for last = range steps {
		before := []masks{maps.Clone(sessions[0].masks), maps.Clone(sessions[1].masks)}
		// A poll that runs out leaves the difference to be reported.
		_ = wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, 3*time.Second, true, func(context.Context) (bool, error) {
			sessions[0].masks, sessions[1].masks = maps.Clone(before[0]), maps.Clone(before[1])
			theirs = sessions[0].run(k, steps[last])
			ours := sessions[1].run(k, steps[last])
			// The peer makes some needless writes, depending on the clock. Isobar may skip those, and add none.
			theirs.Rewritten = theirs.Rewritten && ours.Rewritten
			diff = gocmp.Diff(theirs, ours)
			return diff == "" || !steps[last].repeat, nil
		})
		if diff != "" {
			break
		}
	}
	return last, theirs, diff
}

// compareDiscovery holds every resource that Isobar serves to kube-apiserver's description of it.
func compareDiscovery(t *testing.T, theirConfig, ourConfig *rest.Config) {
	theirs, ours := resources(t, theirConfig), resources(t, ourConfig)
	for _, stream := range []string{"attach", "exec", "portforward"} {
		// These take no options here, so they are described by the Pod's own kind.
		expected := theirs["v1 pods/"+stream]
		expected.Kind = "Pod"
		theirs["v1 pods/"+stream] = expected
	}
	documented, err := os.ReadFile(manual)
	must(t, err)
	maps.DeleteFunc(theirs, func(path string, r metav1.APIResource) bool {
		_, served := ours[path]
		parent, _, _ := strings.Cut(r.Name, "/")
		_, unserved, _ := strings.Cut(string(documented), "## Not served")
		return !served && (strings.Contains(unserved, "`"+r.Name+"`") || strings.Contains(unserved, "`"+parent+"`"))
	})
	if diff := gocmp.Diff(theirs, ours); diff != "" {
		t.Errorf("(-kube-apiserver +isobar):\n%s", diff)
	}
}

func resources(t *testing.T, config *rest.Config) map[string]metav1.APIResource {
	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerGroupsAndResources()
	must(t, err)
	found := map[string]metav1.APIResource{}
	for _, list := range lists {
		for _, r := range list.APIResources {
			found[list.GroupVersion+" "+r.Name] = r
		}
	}
	return found
}
