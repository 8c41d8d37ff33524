package test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// patience bounds one exchange, so that a hang fails its own test.
const patience = time.Minute

// overEngines runs a test once for each engine, in parallel.
func overEngines(t *testing.T, test func(t *testing.T, engine schema.Engine)) {
	t.Parallel()
	testserver.OverEngines(t, test)
}

// pick returns the value for an engine.
func pick[T any](engine schema.Engine, postgres, mysql T) T {
	return testserver.Pick(engine, postgres, mysql)
}

// reply is all that a client hears in answer to one message.
type reply struct {
	// Columns has each column's name and type, and Rows its values joined by "|", of the last result.
	Columns, Rows []string
	Tag           string
	// Code is the SQLSTATE, Number MySQL's own.
	Code, Message string
	Number        uint16
	Position      int32
	Notices       []string
	// heard is everything else: earlier results, COPY data, an error's details.
	heard []string
	err   error
}

func (r reply) String() string {
	return fmt.Sprintf("columns %q rows %.600q tag %q error %s %q", r.Columns, r.Rows, r.Tag, r.Code, r.Message)
}

func (r reply) everything() string {
	return strings.Join(slices.Concat(r.Columns, r.Rows, r.Notices, r.heard, []string{r.Message}), "\n")
}

// client is one connection, of either engine.
type client struct {
	t      *testing.T
	engine schema.Engine
	pg     *pgconn.PgConn
	db     *sql.DB
	my     *sql.Conn
}

// dial connects to a postgres:// or mysql:// URL until the test ends.
func dial(t *testing.T, address string) *client {
	t.Helper()
	c, err := tryDial(t, address)
	if err != nil {
		t.Fatalf("cannot connect: %v", err)
	}
	return c
}

func tryDial(t *testing.T, address string) (*client, error) {
	c, err := connect(t, address)
	t.Cleanup(c.close)
	return c, err
}

// connect returns a client that must be closed, also after an error.
func connect(t *testing.T, address string) (*client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	c := &client{t: t, engine: schema.Engine(u.Scheme)}
	if c.engine == schema.Postgres {
		c.pg, err = pgconn.Connect(ctx, address)
		return c, err
	}
	config := mysql.NewConfig()
	config.User, config.Addr, config.DBName = u.User.Username(), u.Host, strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.MultiStatements, config.TLSConfig, config.Logger = true, u.Query().Get("tls"), &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return c, err
	}
	c.db = sql.OpenDB(connector)
	c.my, err = c.db.Conn(ctx)
	return c, err
}

func (c *client) close() {
	if c.pg != nil {
		c.pg.Close(context.Background())
	}
	if c.my != nil {
		c.my.Close()
	}
	if c.db != nil {
		c.db.Close()
	}
}

// query sends text by the simple protocol.
func (c *client) query(text string) reply {
	if c.engine == schema.Postgres {
		return c.exchange(&pgproto3.Query{String: text})
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return readMySQL(c.my.QueryContext(ctx, text))
}

// prepared prepares text and runs it. Placeholders are written $1, $2, in order, on both engines.
func (c *client) prepared(text string, values ...any) reply {
	if c.engine == schema.Postgres {
		bind := &pgproto3.Bind{}
		for _, value := range values {
			var param []byte
			if value != nil {
				param = fmt.Append([]byte{}, value)
			}
			bind.Parameters = append(bind.Parameters, param)
		}
		return c.exchange(&pgproto3.Parse{Query: text}, bind, &pgproto3.Describe{ObjectType: 'P'},
			&pgproto3.Execute{}, &pgproto3.Sync{})
	}
	for i := range values {
		text = strings.Replace(text, fmt.Sprint("$", i+1), "?", 1)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	statement, err := c.my.PrepareContext(ctx, text)
	if err != nil {
		return readMySQL(nil, err)
	}
	defer statement.Close()
	return readMySQL(statement.QueryContext(ctx, values...))
}

// exchange sends PostgreSQL messages and reads up to one ReadyForQuery.
func (c *client) exchange(messages ...pgproto3.FrontendMessage) (r reply) {
	c.pg.Conn().SetDeadline(time.Now().Add(patience))
	defer c.pg.Conn().SetDeadline(time.Time{})
	for _, m := range messages {
		c.pg.Frontend().Send(m)
	}
	if r.err = c.pg.Frontend().Flush(); r.err != nil {
		return r
	}
	for {
		m, err := c.pg.Frontend().Receive()
		if err != nil {
			r.err = errors.Join(r.err, err)
			return r
		}
		switch m := m.(type) {
		case *pgproto3.RowDescription:
			r.heard, r.Columns, r.Rows = append(r.heard, r.Rows...), nil, nil
			for _, f := range m.Fields {
				r.Columns = append(r.Columns, fmt.Sprintf("%s:%d(%d)", f.Name, f.DataTypeOID, f.TypeModifier))
			}
		case *pgproto3.DataRow:
			r.Rows = append(r.Rows, joinRow(m.Values))
		case *pgproto3.CopyData:
			r.Rows = append(r.Rows, string(m.Data))
		case *pgproto3.CopyInResponse:
			c.pg.Frontend().Send(&pgproto3.CopyFail{})
			c.pg.Frontend().Flush()
		case *pgproto3.CommandComplete:
			r.Tag = string(m.CommandTag)
		case *pgproto3.NoticeResponse:
			r.Notices, r.heard = append(r.Notices, m.Message), append(r.heard, m.Detail, m.Hint, m.Where)
		case *pgproto3.ErrorResponse:
			r.Code, r.Message, r.Position, r.err = m.Code, m.Message, m.Position, pgconn.ErrorResponseToPgError(m)
			r.heard = append(r.heard, m.Detail, m.Hint, m.Where, m.InternalQuery)
		case *pgproto3.ReadyForQuery:
			return r
		}
	}
}

func joinRow[T ~[]byte](values []T) string {
	texts := make([][]byte, len(values))
	for i, value := range values {
		if texts[i] = value; value == nil {
			texts[i] = []byte("NULL")
		}
	}
	return string(bytes.Join(texts, []byte("|")))
}

func readMySQL(rows *sql.Rows, err error) (r reply) {
	if err == nil {
		defer rows.Close()
		for more := true; more && err == nil; more = rows.NextResultSet() {
			err = r.readResult(rows)
		}
		err = errors.Join(err, rows.Err())
	}
	if r.err = err; err != nil {
		r.Message = err.Error()
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		r.Code, r.Number, r.Message = string(e.SQLState[:]), e.Number, e.Message
	}
	return r
}

func (r *reply) readResult(rows *sql.Rows) error {
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	r.heard, r.Columns, r.Rows = append(r.heard, r.Rows...), nil, nil
	values, targets := make([][]byte, len(types)), make([]any, len(types))
	for i, column := range types {
		r.Columns, targets[i] = append(r.Columns, column.Name()+":"+column.DatabaseTypeName()), &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		r.Rows = append(r.Rows, joinRow(values))
	}
	return rows.Err()
}

// must runs statements that have to succeed, and returns the last one's reply.
func (c *client) must(statements ...string) (r reply) {
	c.t.Helper()
	for _, text := range statements {
		if r = c.query(text); r.err != nil {
			c.t.Fatalf("%.200s: %v", text, r.err)
		}
	}
	return r
}

// expect runs a statement that has to give exactly these rows.
func (c *client) expect(text string, rows ...string) {
	c.t.Helper()
	if r := c.must(text); !slices.Equal(r.Rows, rows) {
		c.t.Fatalf("%.200s: got %q, want %q", text, r.Rows, rows)
	}
}

// notices returns what came with a reply: PostgreSQL's notices, or MySQL's warnings.
func (c *client) notices(r reply) string {
	c.t.Helper()
	if c.engine == schema.MySQL {
		r.Notices = c.must("SHOW WARNINGS").Rows
	}
	return strings.Join(r.Notices, "\n")
}

// refused checks that a reply is sluice's own error, of that cause and with these words.
func (c *client) refused(r reply, cause policy.Cause, words ...string) {
	c.t.Helper()
	right := r.Code == cause.SQLState() && strings.HasPrefix(r.Message, "sluice:")
	if c.engine == schema.MySQL {
		right = r.Number == cause.MySQLNumber() && strings.HasPrefix(r.Message, "sluice:")
	}
	if !right || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(r.Message, word) }) {
		c.t.Fatalf("want a refusal for %s with %q, got %v (%v)", cause, words, r, r.err)
	}
}

// eventually waits for a condition.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testserver.Eventually(t, patience, what, holds)
}

// openConfig serves one database to ana and bob, who see all of it.
// Database and limits are YAML map entries.
func openConfig(name, address, database, limits string) string {
	return fmt.Sprintf(`
databases:
  %[1]s: {url: %[2]q, %[3]s}
users:
  ana: {password: ana, role: reader}
  bob: {password: bob, role: reader}
roles:
  reader:
    limits: {%[4]s}
    databases:
      %[1]s: {allow: ["*"]}
`, name, address, database, limits)
}

// shop serves the fixture with openConfig, and returns ana's URL.
func shop(t *testing.T, engine schema.Engine, database, limits string, env ...string) (*testserver.Sluice, string) {
	t.Helper()
	sluice := testserver.Serve(t, openConfig("shop", testserver.Shared(t, engine).ShopURL(), database, limits), env...)
	return sluice, sluice.URL(engine, "ana", "ana", "shop")
}

// slow is a statement that is cheap by its plan and takes minutes.
func slow(engine schema.Engine) string {
	return pick(engine,
		"SELECT max(md5(repeat(kind || id, 500000))) FROM events WHERE id <= 9000",
		"SELECT MAX(SHA2(REPEAT(CONCAT(kind, id), 400000), 256)) FROM events WHERE id <= 9000")
}
