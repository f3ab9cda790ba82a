package e2e_test

import (
	"flag"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/isobar-k8s/isobar/e2e"
	"github.com/isobar-k8s/isobar/fake/cluster"
)

var (
	kubeconfig  = flag.String("kubeconfig", "", "run on this real cluster, whose account pays for the load balancers; needs -provider")
	provider    = flag.String("provider", "", "the real cluster's cloud, as its provider IDs begin: aws, gce, ...")
	destructive = flag.Bool("destructive", false, "on a real cluster, also run the specs that change Nodes")
	junit       = flag.String("junit", "junit.xml", "where a run on a real cluster writes its report")
)

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	suite, reporter := GinkgoConfiguration()
	switch {
	case (*kubeconfig == "") != (*provider == ""):
		t.Fatal("a real cluster needs both -kubeconfig and -provider")
	case *kubeconfig != "":
		config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		e2e.Specs(*provider, e2e.Target{Real: config, Provider: *provider, Destructive: *destructive})
		reporter.JUnitReport = *junit
	default:
		target := e2e.Target{Provider: "fake", LateCreate: "CreateLoadBalancer", Refusal: "QuotaExceeded"}
		e2e.Specs("the fake cloud", target)
		target.Options = []cluster.Option{cluster.Realistic()}
		e2e.Specs("the realistic fake cloud", target)
	}
	RunSpecs(t, "e2e", suite, reporter)
}
