// Package peer runs other programs for tests and benchmarks, on loopback only.
// `make peers` installs them, and a missing one fails the test.
package peer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/isobar-k8s/isobar/internal/folder"
)

const (
	patience      = 2 * time.Minute
	buildPatience = 15 * time.Minute
	stopTimeout   = 20 * time.Second
	shownBytes    = 8 << 10
)

// T is the part of [testing.TB], and of GinkgoT(), that this package uses.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Logf(format string, args ...any)
	TempDir() string
}

// Root gives the checkout's folder.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".golangci.yml")); err == nil {
			return dir
		}
	}
	t.Fatalf("this test must run inside the checkout")
	return ""
}

// Path finds a program: Isobar's own in the checkout's bin, and peers in the cache.
func Path(t T, name string) string {
	t.Helper()
	cache := cmp.Or(os.Getenv("ISOBAR_CACHE"), filepath.Join(os.Getenv("HOME"), ".cache", "isobar"))
	for _, dir := range []string{Root(t), cache, filepath.Join(cache, "conda")} {
		if path, err := exec.LookPath(filepath.Join(dir, "bin", name)); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed for %s; run `make peers`", name, runtime.GOOS)
	return ""
}

// Manifest gives the path of one of the public manifests.
func Manifest(t T, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("ISOBAR_MANIFESTS"), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; pass its folder to make as MANIFESTS (see CONTRIBUTING.md)", err)
	}
	return path
}

// Environ gives this process's environment with no way to a real cloud, and
// with the extra NAME=VALUE pairs.
func Environ(extra ...string) []string {
	return append(folder.Env{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"GCE_METADATA_HOST=127.0.0.1:1", "GOOGLE_APPLICATION_CREDENTIALS=" + os.DevNull, "KUBECONFIG=" + os.DevNull,
	}.Apply(os.Environ()), extra...)
}

// FreePort gives a loopback port that was free a moment ago.
func FreePort(t T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("find a free port: %v", err)
	}
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Command is a program to run.
type Command struct {
	// Name is found by [Path], unless it is a path already.
	Name string
	Args []string
	// Env is the whole environment; by default [Environ].
	Env   []string
	Stdin string
	// Timeout bounds Try and Run; by default two minutes.
	Timeout time.Duration
}

func (c Command) prepare(ctx context.Context, t T) *exec.Cmd {
	t.Helper()
	path := c.Name
	if !filepath.IsAbs(path) {
		path = Path(t, c.Name)
	}
	cmd := exec.CommandContext(ctx, path, c.Args...)
	if cmd.Env, cmd.Stdin, cmd.WaitDelay = c.Env, strings.NewReader(c.Stdin), stopTimeout; c.Env == nil {
		cmd.Env = Environ()
	}
	return cmd
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Try runs the program to its end, however it exits.
func (c Command) Try(t T) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(c.Timeout, patience))
	defer cancel()
	cmd := c.prepare(ctx, t)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, cmp.Or(ctx.Err(), err), &stdout, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// Run runs the program, which must succeed, and gives its standard output.
func (c Command) Run(t T) string {
	t.Helper()
	result := c.Try(t)
	if result.ExitCode != 0 {
		t.Fatalf("%s %q: exit status %d\n%s%s", c.Name, c.Args, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Process is a running program.
type Process struct {
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

// Start runs the program until it is stopped or the test ends. If the test
// fails, the end of its output is logged.
func (c Command) Start(t T) *Process {
	t.Helper()
	p := &Process{cmd: c.prepare(context.Background(), t), log: filepath.Join(t.TempDir(), "output"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	if err == nil {
		defer func() { _ = log.Close() }()
		p.cmd.Stdout, p.cmd.Stderr = log, log
		err = p.cmd.Start()
	}
	if err != nil {
		t.Fatalf("start %s: %v", c.Name, err)
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // Wait reports the status.
	}()
	t.Cleanup(func() {
		p.Kill()
		if output := p.Output(); t.Failed() {
			t.Logf("%s:\n%s", c.Name, output[max(len(output)-shownBytes, 0):])
		}
	})
	return p
}

// PID gives the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output gives what the program has printed so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log) // What is missing shows in the caller's check.
	return string(output)
}

// Ended reports whether the program has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Await polls until the condition holds, and fails if the program ends first.
func (p *Process) Await(t T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(context.Background(), 2*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		ended := p.Ended()
		if held := holds(); held || !ended {
			return held, nil
		}
		return false, fmt.Errorf("it ended with %s", p.cmd.ProcessState)
	})
	if err != nil {
		t.Fatalf("wait for %s of %s: %v", what, filepath.Base(p.cmd.Path), err)
	}
}

// AwaitOutput waits until the program has printed the text.
func (p *Process) AwaitOutput(t T, text string) {
	t.Helper()
	p.Await(t, strconv.Quote(text), func() bool { return strings.Contains(p.Output(), text) })
}

// Signal sends a signal, and returns at once.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) } // It may have ended.

// Wait gives the exit status, killing the program if it does not end soon.
func (p *Process) Wait() int {
	defer time.AfterFunc(stopTimeout, func() { p.Signal(syscall.SIGKILL) }).Stop()
	<-p.ended
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and gives the exit status.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill ends the program at once.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.ended
}

// Go gives the command that runs the go tool in a folder.
func Go(t T, dir string, args ...string) Command {
	t.Helper()
	path, err := exec.LookPath("go")
	if err != nil {
		t.Fatalf("find the go tool: %v", err)
	}
	return Command{Name: path, Args: append([]string{"-C", dir}, args...), Env: Environ(), Timeout: buildPatience}
}
