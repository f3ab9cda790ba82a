// Package maintest runs a program's main as a real process from its own test
// binary, so that tests see signals, exit statuses and output with no extra build.
package maintest

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

const marker = "ISOBAR_TEST_RUN_MAIN"

// Patience bounds a wait for a process.
const Patience = time.Minute

// Main is the body of TestMain.
func Main(m *testing.M, main func()) {
	if os.Getenv(marker) == "" {
		os.Exit(m.Run())
	}
	main()
	os.Exit(0)
}

// Command prepares a run of the program in the given environment.
func Command(t *testing.T, env []string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(env, marker+"=1")
	return cmd
}

// Start runs a command until it exits or the test ends.
func Start(t *testing.T, cmd *exec.Cmd) *gexec.Session {
	t.Helper()
	session, err := gexec.Start(cmd, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		<-session.Kill().Exited
		if t.Failed() {
			t.Logf("%s:\n%s%s", cmd.Args[1:], session.Out.Contents(), session.Err.Contents())
		}
	})
	return session
}

// Result is how a run ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a command to its end.
func Run(t *testing.T, cmd *exec.Cmd) Result {
	t.Helper()
	session := Start(t, cmd)
	gomega.NewWithT(t).Eventually(session.Exited, Patience).Should(gomega.BeClosed())
	return Result{Stdout: string(session.Out.Contents()), Stderr: string(session.Err.Contents()), Status: session.ExitCode()}
}
