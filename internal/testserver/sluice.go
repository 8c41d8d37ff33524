package testserver

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/scratch"
	"github.com/sluice/sluice/policy/schema"
)

// Ready is the line that sluice prints once all its listeners are bound.
const Ready = "sluice: ready"

// build keeps the folder referenced, and so in place, until the process ends.
var build = sync.OnceValues(func() (*scratch.Folder, error) {
	folder, err := scratch.NewFolder("", "sluice-bin-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", folder.Path, "./cmd/sluice")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build sluice: %w\n%s", err, output)
	}
	return folder, nil
})

// Binary returns the path of the sluice program: $SLUICE_BIN, or else one built
// once for this test binary.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("SLUICE_BIN"); path != "" {
		return path
	}
	folder, err := build()
	check(t, err)
	return filepath.Join(folder.Path, "sluice")
}

// Command prepares a run of sluice in an empty folder, which is also its home.
// It inherits none of the developer's keys, endpoints or database settings.
func Command(t testing.TB, arguments ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), arguments...)
	cmd.Dir = t.TempDir()
	// A race build otherwise sleeps for a second as it exits.
	cmd.Env = []string{"HOME=" + cmd.Dir, "GORACE=atexit_sleep_ms=0"}
	// "sluice status" must not find the developer's gateways. A socket's path has to be short.
	sockets, err := os.MkdirTemp("", "run")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	cmd.Env = append(cmd.Env, "SLUICE_RUN_DIR="+sockets)
	for _, name := range []string{"PATH", "TMPDIR", "GOCOVERDIR", "SLUICE_POSTGRES_BIN", "SLUICE_MYSQL_BIN"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if slices.Contains(arguments, "demo") {
		// The demo looks for Ollama, and must not find the developer's.
		none := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(none.Close)
		cmd.Env = append(cmd.Env, "OLLAMA_HOST="+none.URL)
	}
	return cmd
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr(t testing.TB) string {
	t.Helper()
	port, err := scratch.Port()
	check(t, err)
	return scratch.Addr(port)
}

// Sluice is a running sluice serve.
type Sluice struct {
	*Process
	// Postgres, MySQL and HTTP are the addresses that it was offered.
	Postgres, MySQL, HTTP string
	// ConfigFile is its sluice.yaml, in its working folder.
	ConfigFile string
}

const listenBlock = `
listen:
  postgres: ${POSTGRES_ADDR}
  mysql: ${MYSQL_ADDR}
  http: ${HTTP_ADDR}
`

// Serve runs sluice serve on a configuration until the test ends, and waits
// until it listens. Each entry of env is NAME=value.
//
// Free addresses are in the variables POSTGRES_ADDR, MYSQL_ADDR and HTTP_ADDR.
// A configuration without a listen block gets one that uses all three.
func Serve(t testing.TB, config string, env ...string) *Sluice {
	t.Helper()
	cmd := Command(t, "serve", "--config", "sluice.yaml")
	s := &Sluice{
		Postgres: FreeAddr(t), MySQL: FreeAddr(t), HTTP: FreeAddr(t), ConfigFile: filepath.Join(cmd.Dir, "sluice.yaml"),
	}
	if !strings.Contains("\n"+config, "\nlisten:") {
		config += listenBlock
	}
	check(t, os.WriteFile(s.ConfigFile, []byte(config), 0o600))
	addresses := []string{"POSTGRES_ADDR=" + s.Postgres, "MYSQL_ADDR=" + s.MySQL, "HTTP_ADDR=" + s.HTTP}
	cmd.Env = slices.Concat(cmd.Env, addresses, env)
	s.Process = Launch(t, cmd)
	s.WaitFor(t, Ready)
	return s
}

// Addr is the address of an engine's listener.
func (s *Sluice) Addr(engine schema.Engine) string {
	if engine == schema.MySQL {
		return s.MySQL
	}
	return s.Postgres
}

// URL is a postgres:// or mysql:// URL for a client of this sluice.
func (s *Sluice) URL(engine schema.Engine, user, password, database string) string {
	login := url.UserPassword(user, password)
	u := url.URL{Scheme: string(engine), User: login, Host: s.Addr(engine), Path: "/" + database}
	return u.String()
}

// ConformanceConfig is the policy of the conformance cases over this server's
// shop, for Serve. Its one user is ana, with the password ana.
func (s *Server) ConformanceConfig(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(Conformance("sluice.yaml"))
	check(t, err)
	edits := []string{"${SHOP_URL}", s.ShopURL(), "${ANA_PASSWORD}", "ana"}
	listen := "postgres: ${POSTGRES_ADDR}"
	if s.Engine == schema.MySQL {
		listen = "mysql: ${MYSQL_ADDR}"
		edits = append(edits, "payments: {", "# payments: {")
	}
	edits = append(edits, "postgres: 127.0.0.1:6432", listen+"\n  http: ${HTTP_ADDR}")
	return strings.NewReplacer(edits...).Replace(string(text))
}
