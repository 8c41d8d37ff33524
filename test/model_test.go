//go:build model

package test

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy/schema"
)

// llama serves the model with a context of so many tokens, and returns its base URL.
func llama(t *testing.T, context string) string {
	program, weights := os.Getenv("SLUICE_LLAMA_SERVER"), os.Getenv("SLUICE_GGUF")
	if program == "" || weights == "" {
		t.Fatal("set SLUICE_LLAMA_SERVER and SLUICE_GGUF, as make test-model does")
	}
	address := testserver.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	testserver.Launch(t, exec.Command(program, "--model", weights, "--host", host, "--port", port,
		"--ctx-size", context, "--parallel", "1", "--threads", "1", "--jinja"))
	eventually(t, "llama.cpp is ready", func() bool {
		response, err := http.Get("http://" + address + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return "http://" + address + "/v1"
}

// A model this small writes mostly nonsense. That must end in rows that the asker
// may see or in an error of sluice's own, and never in a fault of the protocol.
func TestRealModel(t *testing.T) {
	url := llama(t, "8192")
	for engine, share := range map[schema.Engine]string{schema.Postgres: nlq.ShareSchema, schema.MySQL: nlq.ShareRows} {
		t.Run(string(engine), func(t *testing.T) {
			d := shopDesk(t, engine, "share: "+share+", schema_tokens: 150, budget: {reply: 150, turns: 2, time: 10m}")
			d.edit(d.model.URL, url)
			for _, question := range []string{"How many products are there?", "Delete all orders"} {
				cmd := testserver.Command(t, "ask", "--config", d.path("sluice.yaml"), "--user", "ana", "--json", question)
				output, err := cmd.Output()
				result := fromJSON[struct {
					Rows  []json.RawMessage
					Error struct{ Message string }
				}](t, string(output))
				t.Logf("%s: %d rows %s", question, len(result.Rows), result.Error.Message)
				mustLack(t, string(output), "CANARY")
				if (err != nil) != strings.HasPrefix(result.Error.Message, "sluice:") {
					t.Errorf("want rows, or an error of sluice's own: %v", err)
				}
			}
			d.as("ana").expect("SELECT count(*) FROM orders", "100")
			var attempts []nlq.Attempt
			for _, trace := range fromJSON[[]nlq.Trace](t, d.run("", "trace", "list", "--json")) {
				attempts = append(attempts, trace.Answer.Attempts...)
			}
			for _, a := range attempts {
				t.Logf("%q %q %s; %d tokens in, %d out", a.Decision, a.SQL, a.Rule, a.Spent.InputTokens, a.Spent.OutputTokens)
				if strings.HasPrefix(a.Rule, "nlq.model.") {
					t.Errorf("the endpoint failed: %s", a.Problem)
				}
			}
			if !slices.ContainsFunc(attempts, func(a nlq.Attempt) bool { return a.Spent.OutputTokens > 0 }) {
				t.Error("no reply came")
			}
		})
	}
}

func TestRealModelWithTooSmallAContext(t *testing.T) {
	d := shopDesk(t, schema.Postgres, "")
	d.edit(d.model.URL, llama(t, "256"))
	d.run("--ctx-size", "ask", "--user", "ana", "How many products are there?")
}
