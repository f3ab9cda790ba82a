package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/isobar-k8s/isobar/fake/cluster"
	. "github.com/onsi/gomega"

	"example.com/provider/acmesim"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "plan" {
		main()
	}
	os.Exit(m.Run())
}

func TestPlan(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t, cluster.WithCloud(acmesim.New), cluster.ExternalCCM())
	output, err := exec.CommandContext(t.Context(), os.Args[0], "plan",
		"--cloud-provider=acme", "--cloud-config="+c.CloudConfig(t), "--kubeconfig="+c.Kubeconfig(t)).CombinedOutput()
	g.Expect(err).To(MatchError("exit status 2"), "%s", output)
	g.Expect(string(output)).To(ContainSubstring("acme://srv-1"))
}
