package postgres

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	wire "github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// faults keeps the gate's log line about a panic.
type faults struct{ line atomic.Pointer[string] }

func (f *faults) Write(p []byte) (int, error) {
	if line := string(p); strings.Contains(line, "stack=") {
		f.line.Store(&line)
	}
	return len(p), nil
}

func encoded(messages ...wire.FrontendMessage) []byte {
	var w writer
	for _, m := range messages {
		w.encode(m)
	}
	return w
}

// FuzzClient sends bytes before or after a login. They must not panic the
// server, nor leave anything on the one connection that the next client gets.
func FuzzClient(f *testing.F) {
	var log faults
	gate, err := proxy.New(context.Background(), proxy.Config{
		Databases: map[string]proxy.Database{"shop": {URL: testserver.Shared(f, schema.Postgres).ShopURL(), Pool: 1}},
		Users:     map[string]policy.User{"ana": {Role: "r"}, "bob": {Password: "bob", Role: "r"}},
		Roles: map[string]policy.Role{"r": {
			Limits: policy.Limits{Time: 2 * time.Second}, Databases: map[string]policy.Rules{"shop": {Allow: []string{"*"}}},
		}},
		Store: f.TempDir() + "/store", Trusting: true,
	}, proxy.Options{Engines: []proxy.Engine{Engine{}}, Log: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(gate.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { listener.Close() })
	go Serve(gate, listener, proxy.Front{})
	bystander, err := pgconn.Connect(context.Background(), "postgres://ana@"+listener.Addr().String()+"/shop?sslmode=disable")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { bystander.Close(context.Background()) })

	startup := func(user string) []byte {
		return encoded(&wire.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": user, "database": "shop"}})
	}
	f.Add(false, append(startup("bob"), encoded(
		&wire.SASLInitialResponse{AuthMechanism: plainSCRAM, Data: []byte("n,,n=,r=abc")}, &wire.SASLResponse{Data: []byte("c=biws,r=abc,p=AA==")})...))
	f.Add(false, append(encoded(&wire.SSLRequest{}), encoded(&wire.CancelRequest{ProcessID: 1, SecretKey: []byte("abcd")})...))
	f.Add(true, encoded(&wire.Query{String: "BEGIN; SET search_path = archive; DECLARE c CURSOR WITH HOLD FOR SELECT 1; COMMIT"},
		&wire.Execute{Portal: "c", MaxRows: 1}, &wire.Close{ObjectType: 'P', Name: "c"}, &wire.Sync{}))
	f.Add(true, encoded(&wire.Parse{Name: "s", Query: "SELECT id FROM products WHERE id = $1", ParameterOIDs: []uint32{23}},
		&wire.Describe{ObjectType: 'S', Name: "s"}, &wire.Flush{},
		&wire.Bind{PreparedStatement: "s", Parameters: [][]byte{{'3'}}, ResultFormatCodes: []int16{1}}, &wire.Execute{}, &wire.Sync{},
		&wire.Bind{PreparedStatement: "s", Parameters: [][]byte{nil}}, &wire.Describe{ObjectType: 'P'}, &wire.Execute{}, &wire.Sync{},
		&wire.Query{String: "EXECUTE s(1); DEALLOCATE s; DISCARD ALL"}))
	f.Add(true, encoded(&wire.Parse{Query: "SELECT pg_cancel_backend($1)"}, &wire.Bind{Parameters: [][]byte{{'0'}}},
		&wire.Execute{}, &wire.FunctionCall{}, &wire.CopyData{}, &wire.Query{String: "COPY products TO STDOUT"}))
	f.Add(true, []byte("Q\x7f\xff\xff\xffSELECT"))
	f.Add(true, []byte("B\x00\x00\x00\x04P\x00\x00\x00\x03"))

	f.Fuzz(func(t *testing.T, loggedIn bool, data []byte) {
		socket, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		if loggedIn {
			socket.Write(startup("ana"))
		}
		socket.Write(data)
		socket.(*net.TCPConn).CloseWrite()
		socket.SetDeadline(time.Now().Add(time.Minute))
		if _, err := io.Copy(io.Discard, socket); os.IsTimeout(err) {
			t.Fatal("the connection hangs")
		}
		const state = "SELECT count(*) || current_setting('transaction_read_only') || current_setting('statement_timeout') FROM orders"
		result := bystander.ExecParams(t.Context(), state, nil, nil, nil, nil).Read()
		if result.Err != nil || string(result.Rows[0][0]) != "300on2s" {
			t.Errorf("the next client gets %s (%v)", result.Rows, result.Err)
		}
		if line := log.line.Swap(nil); line != nil {
			t.Error(*line)
		}
	})
}
