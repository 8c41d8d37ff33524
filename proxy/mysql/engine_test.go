package mysql

import (
	"bytes"
	"errors"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

func TestAPoolerIsRefused(t *testing.T) {
	server := testserver.Shared(t, schema.MySQL)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// Like a pooler, it greets with an id of its own.
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far, _ := net.Dial("tcp", server.Addr)
		defer far.Close()
		greeted, _ := readGreeting(far)
		greeted.unread[headerSize+bytes.IndexByte(greeted.unread[headerSize:], 0)+3]++
		go io.Copy(near, greeted)
		io.Copy(far, near)
	}()
	url := strings.Replace(server.ShopURL(), server.Addr, listener.Addr().String(), 1)
	if _, err := (Engine{}).Dial(t.Context(), url, false); !errors.Is(err, errPooler) {
		t.Errorf("got %v", err)
	}
}

func TestQueriesFromOutsideTheWire(t *testing.T) {
	gate, err := proxy.New(t.Context(), proxy.Config{
		Databases: map[string]proxy.Database{"shop": {URL: testserver.Shared(t, schema.MySQL).ShopURL()}},
		Users:     map[string]policy.User{"ana": {Role: "reader"}},
		Roles:     map[string]policy.Role{"reader": {Databases: map[string]policy.Rules{"shop": {Allow: []string{"*"}}}}},
		Store:     filepath.Join(t.TempDir(), "store.db"),
	}, proxy.Options{Engines: []proxy.Engine{Engine{}}})
	if err != nil {
		t.Fatal(err)
	}
	defer gate.Close()
	session, err := gate.Open(t.Context(), proxy.Login{User: "ana", Database: "shop"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	var table proxy.Table
	_, err = session.Query(t.Context(), proxy.Request{
		SQL: "SELECT id, ?, ?, X'FF00' FROM products WHERE id > ? ORDER BY id LIMIT ?, ?",
		Params: []*policy.Value{
			{Text: `0ë'\`}, nil, {Text: "3"}, {Kind: policy.Number, Text: "2"}, {Kind: policy.Number, Text: "1"},
		},
	}, &table)
	if err != nil || len(table.Values) != 1 {
		t.Fatalf("got %d rows (%v)", len(table.Values), err)
	}
	if row := table.Values[0]; *row[0] != "6" || *row[1] != `0ë'\` || row[2] != nil || *row[3] != `\xff00` {
		t.Errorf("got %s, %s, %v, %s", *row[0], *row[1], row[2], *row[3])
	}
}
