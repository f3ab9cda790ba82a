package peer

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/onsi/gomega"
)

// Terminal is a user's shell beside a running `isobar up`.
type Terminal struct {
	gomega.Gomega
	T *testing.T
	// Dir is the cluster's folder.
	Dir string
	Env []string
}

// Up marks the test as parallel, and runs `isobar up` with the flags until it ends.
func Up(t *testing.T, flags ...string) *Terminal {
	t.Parallel()
	g := gomega.NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	dir := t.TempDir()
	term := &Terminal{Gomega: g, T: t, Dir: dir, Env: Environ(
		"ISOBAR_DIR="+dir, "KUBECONFIG="+filepath.Join(dir, "kubeconfig"), "KUBECACHEDIR="+t.TempDir(),
	)}
	term.Command("isobar", append([]string{"up"}, flags...)...).Start(t).AwaitOutput(t, "ready")
	return term
}

// Command gives a command in the shell's environment.
func (term *Terminal) Command(name string, args ...string) Command {
	return Command{Name: name, Args: args, Env: term.Env}
}

// Kubectl runs kubectl, which must succeed, and gives its output.
func (term *Terminal) Kubectl(args ...string) string {
	term.T.Helper()
	return term.Command("kubectl", args...).Run(term.T)
}

// Isobar runs isobar, which must succeed, and gives its output.
func (term *Terminal) Isobar(args ...string) string {
	term.T.Helper()
	return term.Command("isobar", args...).Run(term.T)
}
