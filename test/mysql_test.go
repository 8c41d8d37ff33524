package test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	my "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// myDialogues are exchanges whose every packet must be what the server itself sends.
var myDialogues = map[string]func(w *myWire) [][]string{
	"results": func(w *myWire) [][]string {
		const lookup = "SELECT id, name FROM products WHERE id = 3"
		return [][]string{
			w.query("SELECT id, NULL, '' FROM products WHERE id < 3 ORDER BY id"), w.query("SELECT id FROM products WHERE FALSE"),
			w.query(lookup), w.query(lookup), w.query(lookup + "; " + lookup), w.query("SELECT 1 / 0"),
			w.query("SELECT 1; DO 2; SELECT nope FROM products; SELECT 4"), w.query(""), w.query("/* nothing */"),
			w.query("SELECT id, (SELECT id FROM products q WHERE q.id < p.id) FROM products p ORDER BY id"),
			w.query(lookup), w.ask(my.COM_PING), w.ask(my.COM_INIT_DB, []byte("shop")), w.ask(my.COM_SET_OPTION, []byte{1, 0}),
			w.query("SELECT 1; SELECT 2"), w.query("SELECT ?"), w.ask(0x63),
		}
	},
	"transactions": func(w *myWire) [][]string {
		const read = "SELECT id FROM products WHERE id = 3"
		return [][]string{
			w.query("BEGIN"), w.query(read), w.query("SET TRANSACTION READ ONLY"), w.query("COMMIT AND CHAIN"),
			w.query("ROLLBACK"), w.query("COMMIT"), w.query("SET autocommit = 0"), w.query("SELECT @@autocommit"),
			w.query(read), w.query("SAVEPOINT a"), w.query("ROLLBACK TO a"), w.query("ROLLBACK TO b"), w.query("COMMIT"),
			w.query(read), w.query("SET autocommit = 1"), w.query("SET TRANSACTION ISOLATION LEVEL READ COMMITTED"),
			w.query(read), w.query("SET sql_mode = 'NO_BACKSLASH_ESCAPES'"), w.query(`SELECT 'a\'`),
			w.query("SET @a = 1"), w.query("BEGIN"), w.ask(my.COM_RESET_CONNECTION), w.query(`SELECT @a, 'a\''`),
		}
	},
	"variables that EXPLAIN would assign": func(w *myWire) [][]string {
		const count = "SELECT id, n FROM products, (SELECT @n := @n + 1 AS n) counted WHERE id < 3 ORDER BY id"
		return [][]string{
			w.query("SET @n = 0"), w.query(count), w.query("BEGIN"), w.query(count), w.query("COMMIT"), w.query("SELECT @n"),
			w.prepare(count), w.execute(0), w.query("SELECT @n"),
		}
	},
	"prepared": func(w *myWire) [][]string {
		heard := [][]string{w.prepare("SELECT id, name, price FROM products WHERE id = ?")}
		for range 3 {
			heard = append(heard, w.execute(0, 0, 1, my.MYSQL_TYPE_TINY, 0, 3), w.execute(0, 0, 0, 4), w.execute(0, 1, 0))
		}
		heard = append(heard, w.execute(0, 0, 1, my.MYSQL_TYPE_VAR_STRING, 0, 1, '5'), w.ask(my.COM_STMT_RESET, le32(w.prepared)))
		w.post(my.COM_STMT_CLOSE, le32(w.prepared))
		return append(heard, w.execute(0, 0, 0, 4), w.prepare("SELECT nope FROM products"),
			w.prepare("SET @v = ?"), w.execute(0, 0, 1, my.MYSQL_TYPE_SHORT, 0, 1, 1), w.query("SELECT @v"),
			w.prepare("SELECT id FROM products ORDER BY id LIMIT ?"), w.execute(0, 0, 1, my.MYSQL_TYPE_TINY, 0, 2))
	},
	"long data": func(w *myWire) [][]string {
		return [][]string{
			w.prepare("SELECT SHA2(?, 256), CONCAT(?) FROM products WHERE id = 1"),
			w.longData(0, strings.Repeat("a", 300_000)), w.longData(0, "b"),
			w.execute(0, 0, 1, my.MYSQL_TYPE_BLOB, 0, my.MYSQL_TYPE_STRING, 0, 1, 'x'), w.execute(0, 0, 0, 1, 'y', 1, 'z'),
			w.longData(1, "dropped"), w.ask(my.COM_STMT_RESET, le32(w.prepared)), w.execute(0, 0, 0, 0, 0),
			w.longData(7, "astray"), w.execute(0, 0, 0, 0, 0),
		}
	},
	"cursors": func(w *myWire) [][]string {
		const cursor = my.CURSOR_TYPE_READ_ONLY
		return [][]string{
			w.prepare("SELECT id FROM products WHERE id <= ? ORDER BY id"), w.fetch(1),
			w.execute(cursor, 0, 1, my.MYSQL_TYPE_TINY, 0, 5), w.fetch(2), w.query("SELECT count(*) FROM products"),
			w.fetch(2), w.fetch(2), w.fetch(2), w.execute(cursor, 0, 0, 9), w.fetch(1), w.execute(cursor, 0, 0, 0), w.fetch(1),
			w.execute(cursor, 0, 0, 9), w.ask(my.COM_STMT_RESET, le32(w.prepared)), w.fetch(1),
		}
	},
}

func TestMySQLPacketsAreTheServersOwn(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "pool: 1, queue_time: 5s", "")
	direct := testserver.Shared(t, schema.MySQL).ShopURL()
	for name, dialogue := range myDialogues {
		for _, eofs := range []bool{true, false} {
			want := dialogue(dialMyWire(t, direct, eofs, my.CLIENT_MULTI_STATEMENTS))
			// The client stays, so the next dialogue fails if it has kept the one connection.
			got := dialogue(dialMyWire(t, address, eofs, my.CLIENT_MULTI_STATEMENTS))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, with EOF packets %v (-direct +sluice):\n%s", name, eofs, diff)
			}
		}
	}
}

func TestMySQLCountsOfTheSessionAreBigints(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "", "")
	const text = "SELECT FOUND_ROWS(), ROW_COUNT(), @@warning_count, @@error_count"
	got, want := dial(t, address).must(text), dial(t, testserver.Shared(t, schema.MySQL).ShopURL()).must(text)
	if diff := cmp.Diff(want.Columns, got.Columns); diff != "" {
		t.Errorf("(-direct +sluice):\n%s", diff)
	}
}

func TestMySQLRowsOverSixteenMebibytes(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, schema.MySQL, testserver.Options{Settings: []string{"max_allowed_packet=64M"}})
	database := server.NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY)")
	sluice := testserver.Serve(t, openConfig(database.Name, database.URL, "", "bytes: 40MiB, time: 1m"))
	c := dial(t, sluice.URL(schema.MySQL, "ana", "ana", database.Name))
	// With its length, the first fills a text row's packet exactly, and the second a binary row's.
	for _, size := range []int{1<<24 - 5, 1<<24 - 7, 34 << 20} {
		text, want := fmt.Sprintf("SELECT REPEAT('x', %d)", size), sha256.Sum256([]byte(strings.Repeat("x", size)))
		for _, r := range []reply{c.query(text), c.prepared(text)} {
			if len(r.Rows) != 1 || sha256.Sum256([]byte(r.Rows[0])) != want {
				t.Errorf("%s gives %d rows (%v)", text, len(r.Rows), r.err)
			}
		}
	}
	c.refused(c.query("SELECT REPEAT('x', 41 << 20)"), policy.OverLimit, "limits.bytes")
	c.expect("SELECT length('"+strings.Repeat("x", 1<<24-23)+"') AS n", fmt.Sprint(1<<24-23))
}

func TestMySQLCursorsCountAcrossFetches(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "pool: 1", "rows: 5")
	w := dialMyWire(t, address, false)
	w.prepare("SELECT id FROM products ORDER BY id")
	w.execute(my.CURSOR_TYPE_READ_ONLY)
	w.hears(w.fetch(5), "status 0x42")
	w.hears(w.fetch(1), "error 1226")
	dial(t, address).expect("SELECT count(*) FROM products", "20")
}

func TestMySQLChangeUser(t *testing.T) {
	t.Parallel()
	sluice, address := shop(t, schema.MySQL, "pool: 1", "connections: 1")
	w := dialMyWire(t, address, true)
	w.query("SET @mine = 'secret'")
	w.query("BEGIN")
	w.prepare("SELECT 1")
	w.hears([]string{w.changeUser("bob", "bob", "shop")}, "status 0x2 ")
	w.hears(w.query("SELECT @mine IS NULL"), "\x011")
	w.hears(w.execute(0), "error 1243")
	// The place of ana is free, and that of bob taken.
	dial(t, address).expect("SELECT count(*) FROM products", "20")
	if _, err := tryDial(t, sluice.URL(schema.MySQL, "bob", "bob", "shop")); err == nil {
		t.Error("bob has two connections")
	}
	w.hears([]string{w.changeUser("bob", "wrong", "shop")}, "error 1045")
	if _, err := w.ReadPacket(); err == nil {
		t.Error("the connection outlives a failed login")
	}
}

func TestMySQLKillTakesTheGreetingsID(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "", "time: 1m")
	victim, friend := dialMyWire(t, address, true), dial(t, address)
	id := victim.GetConnectionID()
	victim.hears(victim.query("SELECT CONNECTION_ID()"), fmt.Sprint(id))
	done := make(chan []string, 1)
	// MySQL's SLEEP returns 1 when it is stopped.
	go func() { done <- victim.query("SELECT SLEEP(50)") }()
	eventually(t, "the statement is cancelled", func() bool {
		return friend.prepared("KILL QUERY $1", id).err == nil && len(done) > 0
	})
	victim.hears(<-done, "error 1317")
	friend.must(fmt.Sprint("KILL ", id))
	eventually(t, "the session is gone", func() bool { return friend.query(fmt.Sprint("KILL ", id)).Number == 1094 })
}

func TestMySQLAStoppedStatementIsAnError(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "", "time: 300ms")
	c := dial(t, address)
	for _, text := range []string{"SELECT SLEEP(5)", "DO SLEEP(5)", "SET @a = SLEEP(5)", "SELECT SLEEP(5) INTO @a"} {
		c.refused(c.query(text), policy.OverTime)
		c.refused(c.prepared(text), policy.OverTime)
	}
	c.expect("SELECT @a", "NULL")
}

func TestMySQLMalformedInput(t *testing.T) {
	t.Parallel()
	sluice, address := shop(t, schema.MySQL, "", "")
	for _, opening := range []string{
		"GET / HTTP/1.1\r\n\r\n", "\xff\xff\xff\x01", "\x00\x00\x00\x01", "\x05\x00\x00\x01\xff\xff\xff\xff\x00",
	} {
		socket, err := net.Dial("tcp", sluice.MySQL)
		if err != nil {
			t.Fatal(err)
		}
		socket.SetDeadline(time.Now().Add(patience))
		socket.Write([]byte(opening))
		if heard, _ := io.ReadAll(socket); !strings.Contains(string(heard), "Bad handshake") {
			t.Errorf("%q gives %q", opening, heard)
		}
		socket.Close()
	}
	w := dialMyWire(t, address, true, my.CLIENT_LOCAL_FILES)
	w.hears(w.query("LOAD DATA LOCAL INFILE 'rows.csv' INTO TABLE products"), "error 1792")
	w.prepare("SELECT ?, ?, ? FROM products WHERE id = 1")
	random := rand.New(rand.NewPCG(3, 3))
	for range 300 {
		bound := []byte{byte(random.IntN(8)), 1}
		for range random.IntN(24) {
			bound = append(bound, []byte{0, 0, 1, 3, 8, 12, 246, 252, 253, 254, 255}[random.IntN(11)])
		}
		w.execute(0, bound...)
	}
	for _, command := range []byte{my.COM_STMT_EXECUTE, my.COM_STMT_FETCH, my.COM_STMT_RESET, my.COM_SET_OPTION,
		my.COM_CHANGE_USER, my.COM_INIT_DB, my.COM_FIELD_LIST, my.COM_SHUTDOWN, my.COM_BINLOG_DUMP, my.COM_PROCESS_INFO} {
		w.hears(w.ask(command), "error")
	}
	w.prepare("SELECT length(?)")
	for range 17 {
		w.longData(0, strings.Repeat("x", 1<<20))
	}
	w.hears(w.execute(0, 0, 1, my.MYSQL_TYPE_BLOB, 0), "error 1226")
	w.hears(w.query("SELECT count(*) FROM products"), "20")
}

// myCLI runs the installation's own client, and returns all that it prints.
func myCLI(t *testing.T, names []string, address, input string, arguments ...string) string {
	host, port, _ := net.SplitHostPort(address)
	tool := testserver.Shared(t, schema.MySQL).Tool(t, names...)
	command := exec.Command(tool, slices.Concat([]string{"--no-defaults", "--protocol=tcp", "-h", host, "-P", port}, arguments)...)
	command.Stdin = strings.NewReader(input)
	output, _ := command.CombinedOutput() // a refusal is an exit code of 1
	return string(output)
}

var myShell = []string{"mariadb", "mysql"}

func TestMySQLLogins(t *testing.T) {
	t.Parallel()
	server, certificate := testserver.Shared(t, schema.MySQL), testserver.NewCertificate(t)
	// This login is new, so MySQL has yet to cache its password.
	database := server.NewDatabase(t, "CREATE TABLE t (id int)", "INSERT INTO t VALUES (4711)")
	config := openConfig(database.Name, database.URL+"?ssl-mode=disabled", "", "")
	sluice := testserver.Serve(t, config+fmt.Sprintf("tls: {cert: %q, key: %q}\n", certificate.CertFile, certificate.KeyFile))
	plain, secure := "--skip-ssl", "--ssl-verify-server-cert"
	plugins := []string{my.AUTH_NATIVE_PASSWORD, my.AUTH_CACHING_SHA2_PASSWORD}
	if !server.MariaDB {
		plain, secure = "--ssl-mode=DISABLED", "--ssl-mode=VERIFY_CA"
		if !strings.HasPrefix(dial(t, database.URL).must("SELECT VERSION()").Rows[0], "8.") {
			plugins = plugins[1:] // the client no longer has the other built in
		}
	}
	for _, plugin := range plugins {
		for _, transport := range [][]string{{plain}, {secure, "--ssl-ca=" + certificate.CertFile}} {
			login := func(user, password string) string {
				return myCLI(t, myShell, sluice.MySQL, "SELECT id FROM t",
					append(transport, "--default-auth="+plugin, "-u"+user, "-p"+password)...)
			}
			if got := login("ana", "ana"); !strings.Contains(got, "4711") {
				t.Errorf("%s %s: %s", plugin, transport, got)
			}
			if got := login("ana", "nope"); !strings.Contains(got, "ERROR 1045") {
				t.Errorf("%s %s with a wrong password: %s", plugin, transport, got)
			}
		}
	}
}

func TestMySQLCommandLineClients(t *testing.T) {
	t.Parallel()
	server := testserver.Shared(t, schema.MySQL)
	sluice := testserver.Serve(t, server.ConformanceConfig(t))
	file := filepath.Join(t.TempDir(), "rows.csv")
	if err := os.WriteFile(file, []byte("99\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := myCLI(t, myShell, sluice.MySQL, `
		USE shop;
		SHOW TABLES; DESCRIBE customers; SELECT CAST('1x' AS SIGNED); SELECT email FROM customers LIMIT 1;
		LOAD DATA LOCAL INFILE '`+file+`' INTO TABLE products;
		SELECT count(*) AS still FROM products;`, "-uana", "-pana", "--force", "--show-warnings", "--local-infile")
	for _, want := range []string{"order_items", "Warning (Code 1292)", "***", "ERROR 1792", "still\n20"} {
		if !strings.Contains(got, want) || strings.Contains(got, "salaries") || strings.Contains(got, "ssn") {
			t.Fatalf("want %q and nothing hidden:\n%s", want, got)
		}
	}
	options := []string{"-uana", "-pana", "--single-transaction", "--no-tablespaces", "shop", "customers", "products"}
	if !server.MariaDB {
		options = append(options, "--set-gtid-purged=OFF") // or it takes a global lock, as no read-only login may
	}
	dump := myCLI(t, []string{"mariadb-dump", "mysqldump"}, sluice.MySQL, "", options...)
	if !strings.Contains(dump, "Dump completed") || !strings.Contains(dump, "'***'") || strings.Contains(dump, "CANARY") {
		t.Errorf("the dump is:\n%.3000s", dump)
	}
	w := dialMyWire(t, sluice.URL(schema.MySQL, "ana", "ana", "shop"), true)
	if want := dialMyWire(t, server.ShopURL(), true).GetServerVersion(); w.GetServerVersion() != want {
		t.Errorf("the greeting has the version %q, and the server's %q", w.GetServerVersion(), want)
	}
	w.post(my.COM_STATISTICS)
	if statistics := w.read(); !regexp.MustCompile(`^Uptime: \d+(  [\w ]+: [\d.]+)*$`).Match(statistics) {
		t.Errorf("drivers cannot parse %q", statistics)
	}
	w.post(my.COM_FIELD_LIST, []byte("customers\x00"))
	fields, _ := w.rows()
	if w.hears(fields, "email"); strings.Contains(strings.Join(fields, ""), "ssn") {
		t.Errorf("the list of fields is %q", fields)
	}
}
