package testserver

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/scratch"
)

// patience bounds each wait. It is long because tests share few cores.
const patience = 2 * time.Minute

// Process is a program that runs beside a test.
type Process struct {
	Cmd *exec.Cmd

	output transcript
	ended  chan struct{}
}

// Launch starts a program and collects whichever of its outputs are not yet
// assigned. The program is killed when the test ends. Its output is logged if
// the test failed, and a race that it reported fails the test.
func Launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, ended: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	cmd.WaitDelay = 5 * time.Second
	folder, err := scratch.NewFolder("", "sluice-test-")
	check(t, err)
	t.Cleanup(func() { check(t, folder.Close()) })
	check(t, cmd.Start())
	tied := folder.Tie(cmd.Process, syscall.SIGKILL)
	go func() {
		_ = cmd.Wait() // ProcessState holds the outcome
		_ = folder.Untie()
		close(p.ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-p.ended
		if strings.Contains(p.Output(), "WARNING: DATA RACE") {
			t.Errorf("%s reported a data race", cmd.Path)
		}
		if t.Failed() {
			t.Logf("%s printed:\n%s", cmd, p.Output())
		}
	})
	check(t, tied)
	return p
}

// Output returns what the program has printed so far.
func (p *Process) Output() string { return p.output.String() }

// WaitFor waits until the program has printed the text.
func (p *Process) WaitFor(t testing.TB, text string) {
	t.Helper()
	deadline := time.After(patience)
	for ended := false; !strings.Contains(p.Output(), text); {
		if ended {
			t.Fatalf("the program ended (%s) without printing %q", p.Cmd.ProcessState, text)
		}
		select {
		case <-p.ended:
			ended = true
		case <-deadline:
			t.Fatalf("the program did not print %q within %s", text, patience)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Signal sends the program a signal.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	check(t, p.Cmd.Process.Signal(signal))
}

// Wait waits for the program's end, and returns its exit code.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		t.Fatalf("the program did not end within %s", patience)
	}
	return p.Cmd.ProcessState.ExitCode()
}

// transcript is a buffer that is safe for concurrent use.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *transcript) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *transcript) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
