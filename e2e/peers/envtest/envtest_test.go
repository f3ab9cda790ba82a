//go:build peers

// Package envtest_test runs an operator's test suite, written for controller-runtime, on Isobar.
// The suite is the module in operator, which keeps controller-runtime out of the main one.
package envtest_test

import (
	"os/exec"
	"testing"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

func TestOperatorSuitePasses(t *testing.T) {
	suite := exec.CommandContext(t.Context(), "go", "-C", "operator", "test", "-count=1", ".")
	suite.Env = peer.Environ("KUBECONFIG=" + peer.StartStandalone(t).Kubeconfig)
	if output, err := suite.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
