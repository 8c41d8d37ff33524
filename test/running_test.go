package test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/audit"
	"github.com/sluice/sluice/internal/operate"
	"github.com/sluice/sluice/internal/testserver"
)

// beside runs a command in a running sluice's folder and environment.
func beside(t *testing.T, sluice *testserver.Sluice, arguments ...string) (string, error) {
	cmd := testserver.Command(t, arguments...)
	cmd.Dir, cmd.Env = sluice.Cmd.Dir, sluice.Cmd.Env
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// mustBeside is beside for a command that has to succeed.
func mustBeside(t *testing.T, sluice *testserver.Sluice, arguments ...string) string {
	t.Helper()
	output, err := beside(t, sluice, arguments...)
	if err != nil {
		t.Fatalf("sluice %q: %v\n%s", arguments, err, output)
	}
	return output
}

func statusOf(t *testing.T, sluice *testserver.Sluice) (status operate.Status) {
	t.Helper()
	if err := json.Unmarshal([]byte(mustBeside(t, sluice, "status", "--json")), &status); err != nil {
		t.Fatal(err)
	}
	return status
}

// runningOn waits until a statement runs on one of the instances, and says where.
func runningOn(t *testing.T, instances ...*testserver.Sluice) (on *testserver.Sluice, session operate.Session) {
	t.Helper()
	eventually(t, "a statement runs", func() bool {
		for _, on = range instances {
			for _, session = range statusOf(t, on).Sessions {
				if session.ShapeID != "" {
					return true
				}
			}
		}
		return false
	})
	return on, session
}

// inBackground sends a statement, and gives its reply once there is one.
func inBackground(c *client, text string) <-chan reply {
	replies := make(chan reply, 1)
	go func() { replies <- c.query(text) }()
	return replies
}

func stopGently(t *testing.T, sluice *testserver.Sluice) {
	t.Helper()
	sluice.Signal(t, syscall.SIGTERM)
	if code := sluice.Wait(t); code != 0 {
		t.Fatalf("sluice ended with %d", code)
	}
}

func page(t *testing.T, sluice *testserver.Sluice, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get("http://" + sluice.HTTP + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%.4000s", word, text)
		}
	}
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// rewrite replaces text in a file, given as pairs of old and new.
func rewrite(t *testing.T, path string, pairs ...string) {
	t.Helper()
	text := textOf(t, path)
	edited := strings.NewReplacer(pairs...).Replace(text)
	if err := os.WriteFile(path, []byte(edited), 0o600); err != nil || edited == text {
		t.Fatalf("%s was not changed by %q: %v", path, pairs, err)
	}
}

const audited = "audit: {path: audit.jsonl}\n"

func auditPath(sluice *testserver.Sluice) string { return filepath.Join(sluice.Cmd.Dir, "audit.jsonl") }

// records returns the audit log's lines that match.
func records(t *testing.T, sluice *testserver.Sluice, match func(audit.Line) bool) (lines []audit.Line) {
	t.Helper()
	err := audit.Tail(t.Context(), auditPath(sluice), -1, false, func(line audit.Line) error {
		if match(line) {
			lines = append(lines, line)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// link relays connections to a target. It passes nothing on while frozen is held.
type link struct {
	address string
	frozen  sync.RWMutex
}

// startLink's connections start with the header, if one is given.
func startLink(t *testing.T, target string, header ...string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	l := &link{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			io.WriteString(far, strings.Join(header, ""))
			go l.pass(near, far)
			go l.pass(far, near)
		}
	}()
	return l
}

func (l *link) pass(from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		l.frozen.RLock()
		to.Write(buffer[:n])
		l.frozen.RUnlock()
	}
}
