//go:build clients

// Package clients runs real client programs directly and through sluice, and
// compares what they print. make test-clients installs them.
package clients

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

const (
	// patience bounds one run of a program.
	patience = 10 * time.Minute
	// plainQuestion and awkwardQuestion are all that the model understands. The
	// second has what drivers take for placeholders.
	plainQuestion   = "the two cheapest products"
	awkwardQuestion = "what's cheapest at 50% off :today, top two?"
	answer          = "SELECT id FROM products ORDER BY price LIMIT 2"
)

// openConfig withholds nothing, and keeps the default limits.
const openConfig = `
databases:
  shop: {url: "%s"}
users:
  shop_ro: {password: shop_ro, role: reader}
roles:
  reader:
    databases:
      shop: {allow: ["*"], functions: [top_earner]}
`

var (
	// withheldNames are the hidden column, the denied table and the views that are denied with them.
	withheldNames = regexp.MustCompile(`(?i:\bssn\b|staff_?salaries|payroll|customer_?contacts)`)
	// withheld adds the marker of hidden values, and some context.
	withheld = regexp.MustCompile(`.{0,80}(CANARY|` + withheldNames.String() + `).{0,80}`)
)

// gateway is one server with the shop, and the three ways to reach it.
type gateway struct {
	*testserver.Server
	direct, open, restricted login
}

// login is the URL of a database.
type login struct{ *url.URL }

func parseLogin(t *testing.T, address string) login {
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return login{u}
}

func (l login) password() string {
	password, _ := l.User.Password()
	return password
}

// startGateway adds the samples to the shop, and whatever the scripts make.
func startGateway(t *testing.T, engine schema.Engine, scripts ...string) *gateway {
	server := testserver.Start(t, engine, testserver.Options{Shop: true})
	server.Exec(t, "shop", append(scripts, readScript(t, string(engine)+".sql"))...)
	model := testmodel.Start(t)
	model.Respond(func(r testmodel.Request) testmodel.Reply {
		if strings.Contains(r.Last(), plainQuestion) || strings.Contains(r.Last(), awkwardQuestion) {
			return testmodel.Answer(answer)
		}
		return testmodel.Refuse("the question did not arrive as it was written")
	})
	open := testserver.Serve(t, fmt.Sprintf(openConfig, server.ShopURL()), model.Env()...)
	defaultLimits := regexp.MustCompile(`(?m)^ *limits:.*\n`).ReplaceAllString(server.ConformanceConfig(t), "")
	restricted := testserver.Serve(t, defaultLimits, model.Env()...)
	return &gateway{
		Server:     server,
		direct:     parseLogin(t, server.ShopURL()),
		open:       parseLogin(t, open.URL(engine, "shop_ro", "shop_ro", "shop")),
		restricted: parseLogin(t, restricted.URL(engine, "ana", "ana", "shop")),
	}
}

// program runs a client against a database, and returns what it printed.
type program func(t *testing.T, to login) string

// compare wants the same output directly and through sluice. Under the
// restricted role it wants the program to succeed, and to show nothing withheld.
func (g *gateway) compare(t *testing.T, p program) {
	t.Run("open", func(t *testing.T) { g.same(t, p) })
	t.Run("restricted", func(t *testing.T) {
		output := p(t, g.restricted)
		if !strings.Contains(output, "products") {
			t.Errorf("the output lacks the allowed tables:\n%.2000s", output)
		}
		if shown := withheld.FindAllString(output, 5); shown != nil {
			t.Errorf("the output shows what the role lacks:\n%s", strings.Join(shown, "\n"))
		}
	})
}

func (g *gateway) same(t *testing.T, p program) {
	want := p(t, g.direct)
	if want == "" {
		t.Fatal("the program printed nothing")
	}
	expect(t, p(t, g.open), want)
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("the output differs (-want +got):\n%.6000s", diff)
	}
}

// installed is the path of something that make test-clients installed.
func installed(t *testing.T, path string) string {
	return filepath.Join(setting(t, "SLUICE_CLIENT_PROGRAMS"), path)
}

func setting(t *testing.T, name string) string {
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set; run make test-clients", name)
	}
	return value
}

// command prepares a program with an empty home, so that no file of the developer's configures it.
func command(t *testing.T, name string, arguments ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, arguments...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LANG=C.UTF-8", "TZ=UTC", "PYTHONDONTWRITEBYTECODE=1",
		"PYTHONHASHSEED=0", "PLAIN_QUESTION=" + plainQuestion, "AWKWARD_QUESTION=" + awkwardQuestion,
	}
	return cmd
}

// output runs a program, which must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%.300s: %v\n%s", cmd, err, complaints.Bytes()[max(0, complaints.Len()-1500):])
	}
	return string(printed)
}

func TestClients(t *testing.T) {
	testserver.OverEngines(t, func(t *testing.T, engine schema.Engine) {
		g := startGateway(t, engine)
		testserver.Pick(engine, g.postgresTools, g.mysqlTools)(t)
		g.libraries(t)
		t.Run("BI recipe", g.followBIRecipe)
	})
}
