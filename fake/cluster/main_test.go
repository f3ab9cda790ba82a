package cluster_test

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/fake/cluster"
)

type tests func() int

func (run tests) Run() int { return run() }

func TestMainRunsTheTestsBetweenSetUpAndCleanUp(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	unanswered := MatchError(func(err error) bool { return errors.As(err, new(*url.Error)) }, "is from the transport")
	var c *cluster.Cluster
	listWidgets := func() error {
		return c.Client().Discovery().RESTClient().Get().AbsPath("/apis/example.com/v1/widgets").Do(t.Context()).Error()
	}
	setUp := func(crd string) func(cluster.T) {
		return func(t cluster.T) {
			c = cluster.Start(t, cluster.APIOnly())
			c.ApplyYAML(t, crd)
		}
	}

	g.Expect(cluster.Main(tests(func() int {
		g.Expect(listWidgets()).To(Succeed())
		return 7
	}), setUp(widgetCRD))).To(Equal(7))
	g.Expect(listWidgets()).To(unanswered)

	g.Expect(cluster.Main(tests(func() int { return 7 }), setUp("not: [yaml"))).To(Equal(1))
	g.Expect(listWidgets()).To(unanswered)
}

func TestMainNamesTheLineThatFailed(t *testing.T) {
	g := NewWithT(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	g.Expect(err).NotTo(HaveOccurred())
	stderr := os.Stderr
	os.Stderr = log
	cluster.Main(tests(func() int { return 0 }), func(t cluster.T) { cluster.Start(t, cluster.WithNodes(-1)) })
	os.Stderr = stderr
	g.Expect(log.Close()).To(Succeed())
	g.Expect(os.ReadFile(log.Name())).To(MatchRegexp(`^main_test.go:\d+: cluster: `))
}
