package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// desk is an operator's folder: a configuration, a knowledge file and a store,
// which its servers and commands share, and a scripted model.
type desk struct {
	*testing.T
	engine           schema.Engine
	folder, database string
	model            *testmodel.Model
	sluice           *testserver.Sluice
}

func emptyDesk(t *testing.T, engine schema.Engine) *desk {
	d := &desk{T: t, engine: engine, folder: t.TempDir(), database: "shop", model: testmodel.Start(t)}
	d.write("shop.md", "")
	return d
}

// shopDesk serves the fixture. Ana, ann and the shared bi are of tenant 1, bob is
// of tenant 2, and boss sees all. Settings are YAML map entries of the model block.
func shopDesk(t *testing.T, engine schema.Engine, settings string) *desk {
	d := emptyDesk(t, engine)
	d.configure(fmt.Sprintf(`
databases:
  shop: {url: %q, knowledge: %q}
users:
  ana: {password: ana, role: analyst, attributes: {tenant: 1}}
  ann: {password: ann, role: analyst, attributes: {tenant: 1}}
  bi: {password: bi, role: analyst, attributes: {tenant: 1}, shared: true}
  bob: {password: bob, role: analyst, attributes: {tenant: 2}}
  boss: {password: boss, role: boss}
roles:
  boss: {databases: {shop: {allow: ["*"]}}}
  analyst:
    limits: {rows: 1000, scan_rows: 200000}
    databases:
      shop:
        allow: ["*"]
        deny: [staff_salaries%s]
        tables:
          customers: {hide: [ssn], mask: {email: redact}, filter: "tenant_id = :tenant"}
          orders: {filter: "tenant_id = :tenant"}
          order_items: {filter: "tenant_id = :tenant"}
`, testserver.Shared(t, engine).ShopURL(), d.path("shop.md"), pick(engine, ", payments", "")), settings)
	return d
}

// scratchDesk serves a new database to ana. Alter runs SQL in it as the administrator.
func scratchDesk(t *testing.T, engine schema.Engine, settings, script string) (d *desk, alter func(string)) {
	server := testserver.Shared(t, engine)
	database := server.NewDatabase(t, script)
	d = emptyDesk(t, engine)
	d.database = database.Name
	d.configure(openConfig(database.Name, database.URL, fmt.Sprintf("knowledge: %q", d.path("shop.md")), ""), settings)
	return d, func(sql string) { server.Exec(t, database.Name, sql) }
}

// configure writes sluice.yaml, adding the store and the model.
func (d *desk) configure(config, settings string) {
	d.write("sluice.yaml", config+fmt.Sprintf("\nstore: %q\nmodel: {name: %s, base_url: %q, %s}\n",
		d.path("store.db"), testmodel.Name, d.model.URL, settings))
}

// edit replaces a piece of sluice.yaml.
func (d *desk) edit(old, replacement string) {
	d.Helper()
	mustHold(d.T, d.read("sluice.yaml"), old)
	d.write("sluice.yaml", strings.Replace(d.read("sluice.yaml"), old, replacement, 1))
}

func (d *desk) path(name string) string { return filepath.Join(d.folder, name) }

func (d *desk) write(name, text string) {
	if err := os.WriteFile(d.path(name), []byte(text), 0o600); err != nil {
		d.Fatal(err)
	}
}

func (d *desk) read(name string) string { return string(orPanic(os.ReadFile(d.path(name)))) }

// url is a user's on the desk's server, which it starts if there is none.
func (d *desk) url(user string) string {
	if d.sluice == nil {
		d.sluice = testserver.Serve(d.T, d.read("sluice.yaml"))
	}
	return d.sluice.URL(d.engine, user, user, d.database)
}

func (d *desk) as(user string) *client { return dial(d.T, d.url(user)) }

// run returns what a command prints. It must succeed or, given a complaint, fail with that.
func (d *desk) run(complaint string, arguments ...string) string {
	d.Helper()
	output, _ := d.feed("", complaint, arguments...)
	return output
}

// feed is run with standard input and error.
func (d *desk) feed(input, complaint string, arguments ...string) (stdout, stderr string) {
	d.Helper()
	cmd := testserver.Command(d.T, arguments...)
	var log bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = d.folder, strings.NewReader(input), &log
	output, err := cmd.Output()
	if (err != nil) != (complaint != "") || !strings.Contains(log.String(), complaint) {
		d.Fatalf("%v: %v, want %q\n%s%.3000s", arguments, err, complaint, &log, output)
	}
	return string(output), log.String()
}

// calls checks how often the model has been called, and returns the last prompt.
func (d *desk) calls(want int) string {
	d.Helper()
	requests := d.model.Requests()
	if len(requests) != want {
		d.Fatalf("the model was called %d times, want %d", len(requests), want)
	}
	if want == 0 {
		return ""
	}
	return requests[want-1].Text()
}

// prompts returns everything that the model was sent.
func (d *desk) prompts() string {
	var all strings.Builder
	for _, request := range d.model.Requests() {
		all.WriteString(request.Body)
	}
	return all.String()
}

// always has the model give one reply from now on.
func (d *desk) always(reply testmodel.Reply) {
	d.model.Respond(func(testmodel.Request) testmodel.Reply { return reply })
}

func mustHold(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in:\n%.6000s", word, text)
		}
	}
}

func mustLack(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if at := strings.Index(text, word); at >= 0 {
			t.Fatalf("want no %q in: …%.400s", word, text[max(0, at-200):])
		}
	}
}

func fromJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
