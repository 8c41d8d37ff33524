//go:build clients

package web

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

func run(t *testing.T, folder string, env []string, program string, arguments ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Dir, command.Env = folder, append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func TestConsoleInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	check(t, err)
	s := newSite(t, schema.Postgres, options{})
	s.model.Queue(
		testmodel.Clarify("Which <b>things</b>?"),
		testmodel.Answer("SELECT nope FROM products"),
		testmodel.Answer("SELECT count(*) AS products FROM products", "<img src=x> is assumed."),
		testmodel.Answer("SELECT count(*) AS toys FROM products WHERE category = 'toys'"),
		testmodel.Reply{Hang: true},
	)
	demo := testserver.Launch(t, testserver.Command(t, "demo"))
	demo.WaitFor(t, "Ctrl-C")
	_, rest, _ := strings.Cut(demo.Output(), "console: ")
	run(t, ".", []string{"CHROMIUM=" + chromium, "SITE=" + s.url, "DEMO=" + strings.Fields(rest)[0]}, "node", "console.js")
	s.assistant(olivia).use("summarize_traces", nil).says(`"rated_wrong":1`)
}

func TestMCPFromTypeScript(t *testing.T) {
	overEngines(t, func(t *testing.T, s *site) {
		run(t, ".", []string{
			"SITE=" + s.url, "SLUICE=" + testserver.Binary(t), "STATE=" + t.TempDir(),
			"SHOP=" + testserver.Shared(t, s.engine).ShopURL(),
		}, "node", "mcp.js")
	})
}

func TestTheExampleRunsInAnotherModule(t *testing.T) {
	const module = "github.com/sluice/sluice"
	root, err := filepath.Abs("../..")
	check(t, err)
	folder := t.TempDir()
	edits := strings.NewReplacer(
		"module "+module, "module example.test/app\nrequire "+module+" v0.0.0\nreplace "+module+" => "+root,
		"package proxy_test", "package main", "func Example()", "func main()")
	for from, to := range map[string]string{"go.mod": "go.mod", "go.sum": "go.sum", "proxy/example_test.go": "main.go"} {
		text, err := os.ReadFile(filepath.Join(root, from))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(folder, to), []byte(edits.Replace(string(text))), 0o600))
	}
	env := []string{"DATABASE_URL=" + testserver.Shared(t, schema.Postgres).ShopURL()}
	// -race reuses what the other tests compiled.
	document{t, run(t, folder, env, "go", "run", "-race", ".")}.says("max 1\nrefused: write\nrefused: denied\n")
}
