//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// post returns a function that posts a body on a connection of its own, and
// reads a reply that must hold want. Like wire, it decodes no values.
func post(t *testing.T, url, want string, body func() string) func() error {
	client := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	var reply bytes.Buffer
	return func() error {
		request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body()))
		if err != nil {
			return err
		}
		request.SetBasicAuth("ana", "secret")
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		reply.Reset()
		if _, err = reply.ReadFrom(response.Body); err == nil && !bytes.Contains(reply.Bytes(), []byte(want)) {
			err = fmt.Errorf("%s: %.500s", response.Status, &reply)
		}
		return err
	}
}

func TestWeb(t *testing.T) {
	s := newStage(t)
	s.certificate = nil
	sluice := s.serve(t, `listen: {postgres: "${POSTGRES_ADDR}", http: "${HTTP_ADDR}"}`)
	for _, work := range []struct {
		name      string
		rows      int
		goal      float64
		statement func() string
	}{
		{"A key lookup", 1, 0, randomLookup},
		{"10,000 rows", 10_000, 0.5, func() string { return "SELECT * FROM items WHERE id < 110000" }},
	} {
		api := post(t, "http://"+sluice.HTTP+"/v1/query", fmt.Sprintf(`"row_count":%d,`, work.rows), func() string {
			return fmt.Sprintf(`{"sql": %q}`, work.statement())
		})
		mcp := post(t, "http://"+sluice.HTTP+"/mcp", fmt.Sprintf(`\"row_count\":%d,`, work.rows), func() string {
			return fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "run_sql",
				"arguments": {"sql": %q, "max_rows": 10000, "max_bytes": 4000000}}}`, work.statement())
		})
		c := comparison{against: "the wire", goal: work.goal, baseline: clients(wire(t, as(sluice, "ana"), work.statement))}
		c.work, c.sluice = work.name+" by the API", clients(api)
		c.run(t)
		c.work, c.sluice = work.name+" by MCP", clients(mcp)
		c.run(t)
	}
}
