package test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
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
