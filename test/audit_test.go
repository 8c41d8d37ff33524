package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/audit"
	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func auditedShop(t *testing.T, engine schema.Engine, block string, env ...string) (*testserver.Sluice, *client) {
	sluice := testserver.Serve(t, openConfig("shop", testserver.Shared(t, engine).ShopURL(), "", "")+block, env...)
	return sluice, dial(t, sluice.URL(engine, "ana", "ana", "shop"))
}

func TestAuditRecordsEveryInterface(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := testmodel.Start(t, testmodel.Answer("SELECT count(*) FROM products"), testmodel.Answer("SELECT count(*) FROM orders"))
		sluice, c := auditedShop(t, engine, audited, model.Env()...)
		c.must("-- Metabase:: userID: 17 queryType: native\nSELECT id FROM products" + traceparent)
		c.query("DELETE FROM orders /* \x1b[2J\n{\"v\":1} */")
		c.prepared("SELECT name FROM products WHERE id = $1", 3)
		c.must("/* nl: how many products */")
		tryDial(t, sluice.URL(engine, "eve", "a-wrong-password", "shop"))
		mustBeside(t, sluice, "ask", "--user", "bob", "how many orders")
		request, _ := http.NewRequest(http.MethodPost, "http://bob:bob@"+sluice.HTTP+"/v1/query", strings.NewReader(`{"sql": "SELECT 77"}`))
		request.Header.Set("Content-Type", "application/json")
		if _, err := http.DefaultClient.Do(request); err != nil {
			t.Fatal(err)
		}
		stopGently(t, sluice)

		for what, match := range map[string]func(audit.Line) bool{
			"login":        func(l audit.Line) bool { return l.Event == audit.Login && l.User == "ana" && l.Verdict == "allowed" },
			"failed login": func(l audit.Line) bool { return l.User == "eve" && l.Verdict == "refused" && l.Client != "" },
			"read": func(l audit.Line) bool {
				return l.ClaimedUser == "17" && l.Rows == 20 && l.Role == "reader" && l.Estimate > 0 && l.Duration > 0 &&
					l.TraceID == callerTrace && l.Interface == string(engine)
			},
			"refusal":  func(l audit.Line) bool { return l.SQLState == "25006" && strings.HasPrefix(l.SQL, "DELETE") },
			"prepared": func(l audit.Line) bool { return strings.HasPrefix(l.SQL, "SELECT name FROM products WHERE id =") },
			"question": func(l audit.Line) bool {
				return l.Question == "how many products" && strings.Contains(l.SQL, "count(*)") && l.InputTokens == testmodel.PromptTokens
			},
			"request": func(l audit.Line) bool { return l.Interface == "http" && l.User == "bob" && l.SQL == "SELECT 77" },
			"command": func(l audit.Line) bool {
				return l.Interface == "cli" && l.User == "bob" && l.Question != "" && l.Rows == 1
			},
		} {
			if n := len(records(t, sluice, match)); n != 1 {
				t.Errorf("the %s has %d records in:\n%s", what, n, textOf(t, auditPath(sluice)))
			}
		}
		if info, _ := os.Stat(auditPath(sluice)); info.Mode().Perm() != 0o600 || strings.Contains(textOf(t, auditPath(sluice)), "a-wrong") {
			t.Errorf("the log has mode %v, or a password", info.Mode())
		}
		mustHold(t, mustBeside(t, sluice, "audit", "verify"), "intact")
		tail := mustBeside(t, sluice, "audit", "tail", "-n", "100")
		if mustHold(t, tail, "DELETE FROM orders", "nl: how many orders"); strings.Contains(tail, "\x1b") {
			t.Error("a statement can drive the terminal")
		}
		mustHold(t, mustBeside(t, sluice, "audit", "stats"), "ana", "bob", "1 failed login", "login.password")
		var stats audit.Stats
		json.Unmarshal([]byte(mustBeside(t, sluice, "audit", "stats", "--json", "--since", "1h")), &stats)
		if stats.All.Questions != 2 || stats.All.Refused != 1 {
			t.Errorf("the totals are %+v", stats.All)
		}
		rewrite(t, auditPath(sluice), "DELETE FROM", "SELECT FROM")
		if output, err := beside(t, sluice, "audit", "verify", "audit.jsonl"); err == nil || !strings.Contains(output, "audit.jsonl:") {
			t.Errorf("a changed line gives %v: %s", err, output)
		}
	})
}

func TestAuditRotatesAndSurvivesAKill(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, c := auditedShop(t, engine, "audit: {path: audit.jsonl, max_size: 16KiB}\n")
		for i := range 150 {
			c.must(fmt.Sprintf("SELECT id FROM products WHERE id = %d", i))
		}
		sluice.Signal(t, syscall.SIGKILL)
		sluice.Wait(t)
		statements := func(l audit.Line) bool { return l.Event == audit.Statement }
		rotated, _ := filepath.Glob(auditPath(sluice) + ".*")
		if n := len(records(t, sluice, statements)); n != 150 || len(rotated) < 2 {
			t.Errorf("%d of 150 answered statements are recorded, with %d rotated files", n, len(rotated))
		}
		log, _ := os.OpenFile(auditPath(sluice), os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
		log.WriteString(`{"v":1,"seq":152,"ti`)
		log.Close()
		_, c = auditedShop(t, engine, fmt.Sprintf("audit: {path: %q}\n", auditPath(sluice)))
		c.must("SELECT 1")
		mustHold(t, mustBeside(t, sluice, "audit", "verify"), "intact, numbered 1 to", "note a loss")
	})
}

func TestNothingRunsWhileTheAuditLogCannotBeWritten(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, c := auditedShop(t, engine, audited)
		const lookup = "SELECT id FROM products WHERE id = 1"
		c.must(lookup, lookup, lookup)
		// A folder in its place stops root too, which a file's mode does not.
		path := auditPath(sluice)
		os.Rename(path, path+".away")
		os.Mkdir(path, 0o700)
		c.query("SELECT 'the first to meet it'")
		for _, text := range []string{lookup, "SELECT count(*) FROM orders", "/* nl: anything */"} {
			c.refused(c.query(text), policy.Unavailable, "audit log")
		}
		_, err := tryDial(t, sluice.URL(engine, "bob", "bob", "shop"))
		if status, _ := page(t, sluice, "/readyz"); err == nil || status == http.StatusOK || metric(t, sluice, "sluice_audit_up") != 0 {
			t.Errorf("a login gives %v, and /readyz %d", err, status)
		}
		sluice.Signal(t, syscall.SIGSTOP) // or it could make a new file between these two
		os.Remove(path)
		os.Rename(path+".away", path)
		sluice.Signal(t, syscall.SIGCONT)
		eventually(t, "statements run again", func() bool { return c.query(lookup).err == nil })
		stopGently(t, sluice)
		mustHold(t, textOf(t, path), "the first to meet it", "audit.unwritable")
		mustBeside(t, sluice, "audit", "verify")
	})
}

func TestWebhook(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var posted string
	release := make(chan struct{})
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		body, _ := io.ReadAll(r.Body)
		json.Unmarshal(body, &message)
		mu.Lock()
		posted += message.Text + "\n"
		mu.Unlock()
		<-release
	}))
	defer slack.Close()
	answer := sync.OnceFunc(func() { close(release) })
	defer answer()
	model := testmodel.Start(t, testmodel.Refuse("there is no weather here"))
	sluice := testserver.Serve(t, testserver.Shared(t, schema.Postgres).ConformanceConfig(t)+
		fmt.Sprintf("\naudit: {webhook: %q}\n", slack.URL), model.Env()...)
	c := dial(t, sluice.URL(schema.Postgres, "ana", "ana", "shop"))
	c.refused(c.query("SELECT * FROM staff_salaries WHERE 'a literal' <> ''"), policy.Denied)
	c.refused(c.query("DELETE FROM orders"), policy.Write)
	c.refused(c.query("/* nl: will it rain <!channel> */"), policy.NoAnswer)
	answer()
	stopGently(t, sluice)
	mu.Lock()
	defer mu.Unlock()
	mustHold(t, posted, "ana (role analyst) was denied", "staff_salaries", "will it rain &lt;!channel&gt;")
	if strings.Contains(posted, "a literal") || strings.Contains(posted, "DELETE") {
		t.Errorf("too much was posted: %s", posted)
	}
}
