package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"

	"github.com/isobar-k8s/isobar/internal/exit"
	"github.com/isobar-k8s/isobar/internal/folder"
)

const readyWord = "ready"

// announceReady prints the line that scripts and --detach wait for. Whoever
// reads it may then go away, which must not end this process.
func announceReady(out io.Writer, line string, dir *folder.Folder) {
	signal.Ignore(syscall.SIGPIPE)
	fmt.Fprintf(out, "%s; to use it: source %s\n", line, shellquote.Join(dir.Path(folder.EnvFile)))
}

// detach runs this command again in a session of its own, and passes on what it
// says until it is ready or has failed.
func detach(ctx context.Context, stdout, stderr io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program: %w", err)
	}
	output, input, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("make a pipe: %w", err)
	}
	defer func() { _ = output.Close() }()
	args := os.Args[1:]
	if args[len(args)-1] == "--" {
		args = args[:len(args)-1]
	}
	child := exec.CommandContext(context.WithoutCancel(ctx), self, append(args, "--detach=false")...)
	child.Stdout, child.Stderr, child.SysProcAttr = input, input, &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(child.Start(), input.Close()); err != nil {
		return fmt.Errorf("start the cluster's process: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = child.Process.Signal(syscall.SIGTERM) })()

	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), readyWord) {
			fmt.Fprintln(stdout, lines.Text())
			return nil
		}
		fmt.Fprintln(stderr, lines.Text())
	}
	_ = child.Wait() // It has said why it failed.
	return exit.Status(1)
}
