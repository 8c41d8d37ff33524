//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
)

// write makes a file that a peer can read after it has dropped root.
func write(t *testing.T, text string) string {
	file, err := os.CreateTemp("", "sluice-bench-")
	check(t, err)
	t.Cleanup(func() { os.Remove(file.Name()) })
	_, err = file.WriteString(text)
	check(t, cmp.Or(err, file.Chmod(0o644), file.Close()))
	return file.Name()
}

func program(name string) string {
	path, _ := exec.LookPath(name)
	return cmp.Or(os.Getenv(strings.ToUpper(name)), path, "/usr/sbin/"+name)
}

func output(t *testing.T, name string, arguments ...string) string {
	text, err := exec.Command(name, arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%.2000s", name, err, text)
	}
	return string(text)
}

func find(t *testing.T, pattern, text string) float64 {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in:\n%s", pattern, text)
	}
	return number(t, match[1])
}

// pgbouncer is PgBouncer in transaction mode with a pool of 20.
type pgbouncer struct {
	address string
	pid     int
	// prepares is set for a release that can pool named statements.
	prepares bool
}

func startPgBouncer(t *testing.T, server *testserver.Server, login string, certificate *testserver.Certificate) pgbouncer {
	version := output(t, program("pgbouncer"), "--version")
	t.Log(strings.SplitN(version, "\n", 2)[0])
	p := pgbouncer{address: testserver.FreeAddr(t), prepares: find(t, `PgBouncer 1\.(\d+)`, version) >= 21}
	// With the stored verifier it derives no key at each login, as sluice does not.
	var verifier string
	check(t, server.DB(t, "").QueryRow("SELECT rolpassword FROM pg_authid WHERE rolname = $1", login).Scan(&verifier))
	host, port, _ := net.SplitHostPort(p.address)
	config := fmt.Sprintf(`[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = %s
listen_port = %s
listen_backlog = 2048
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 20
max_client_conn = 2000
log_connections = 0
log_disconnections = 0
client_tls_sslmode = allow
client_tls_cert_file = %s
client_tls_key_file = %s
`, server.Host, server.Port, host, port, write(t, fmt.Sprintf("%q %q\n", login, verifier)),
		write(t, string(certificate.CertPEM)), write(t, string(certificate.KeyPEM)))
	if p.prepares {
		config += "max_prepared_statements = 200\n"
	}
	if os.Geteuid() == 0 {
		config += "user = nobody\n"
	}
	process := testserver.Launch(t, exec.Command(program("pgbouncer"), write(t, config)))
	process.WaitFor(t, "process up")
	p.pid = process.Cmd.Process.Pid
	return p
}

// startHAProxy relays TCP to a server, and returns its address.
func startHAProxy(t *testing.T, server *testserver.Server) string {
	address := testserver.FreeAddr(t)
	config := fmt.Sprintf(`global
  maxconn 1000
listen relay
  mode tcp
  bind %s
  timeout connect 5s
  timeout client 5m
  timeout server 5m
  server upstream %s
`, address, server.Addr)
	testserver.Launch(t, exec.Command(program("haproxy"), "-W", "-db", "-f", write(t, config))).WaitFor(t, "Loading success")
	return address
}

// pgbench returns a runner. Without a script it runs the built-in key lookup.
func pgbench(server *testserver.Server, url, script string, arguments ...string) runner {
	return func(t *testing.T, seconds int) sample {
		logs := filepath.Join(t.TempDir(), "log")
		all := append([]string{"-n", "-T", strconv.Itoa(seconds), "-l", "--sampling-rate=0.2", "--log-prefix", logs}, arguments...)
		if script == "" {
			all = append(all, "-S")
		} else {
			// Some releases corrupt their own memory over a script that ends in a variable.
			all = append(all, "-f", write(t, strings.TrimSuffix(script, ";")+";\n"))
		}
		text := output(t, server.Tool(t, "pgbench"), append(all, url)...)
		files, _ := filepath.Glob(logs + "*")
		var latencies []time.Duration
		for _, file := range files {
			lines, err := os.ReadFile(file)
			check(t, err)
			for line := range strings.Lines(string(lines)) {
				latencies = append(latencies, time.Duration(number(t, strings.Fields(line)[2]))*time.Microsecond)
			}
		}
		return sample{find(t, `tps = ([\d.]+)`, text), percentile99(latencies)}
	}
}

func sysbenchArguments(address, user, password, database string) []string {
	host, port, _ := net.SplitHostPort(address)
	return []string{
		"oltp_point_select", "--table-size=1000000", "--rand-type=uniform", "--mysql-host=" + host, "--mysql-port=" + port,
		"--mysql-user=" + user, "--mysql-password=" + password, "--mysql-db=" + database,
	}
}

func sysbench(connection []string, threads int, mode string) runner {
	return func(t *testing.T, seconds int) sample {
		text := output(t, "sysbench", append(connection[:len(connection):len(connection)],
			"--threads="+strconv.Itoa(threads), "--time="+strconv.Itoa(seconds), "--db-ps-mode="+mode,
			"--percentile=99", "--mysql-ignore-errors=", "run")...)
		p99 := time.Duration(find(t, `99th percentile: +([\d.]+)`, text) * float64(time.Millisecond))
		return sample{find(t, `queries: +\d+ +\(([\d.]+) per sec`, text), p99}
	}
}
