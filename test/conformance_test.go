package test

import (
	"bufio"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// conformanceCase is one line of testdata/conformance; its README gives the format.
type conformanceCase struct {
	ID, Kind, Expect, Only string
	Steps                  []string
	Rows                   [][]string
}

func readCases(t *testing.T, path string) []conformanceCase {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var cases []conformanceCase
	for decoder := json.NewDecoder(bufio.NewReader(file)); decoder.More(); {
		var c conformanceCase
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

// play sends the steps on a fresh connection. It returns the last reply, and all that was heard.
func (c conformanceCase) play(t *testing.T, address string, prepared bool) (last reply, heard string) {
	conn := dial(t, address)
	defer conn.close()
	for i, step := range c.Steps {
		if prepared && i == len(c.Steps)-1 {
			last = conn.prepared(step)
		} else {
			last = conn.query(step)
		}
		heard += last.everything()
	}
	if conn.engine == schema.MySQL {
		heard += conn.query("SHOW WARNINGS").everything()
	}
	if last.err != nil && last.Code == "" {
		t.Fatalf("the connection broke: %v", last.err)
	}
	return last, heard
}

func sameRows(a, b reply) bool {
	return slices.Equal(slices.Sorted(slices.Values(a.Rows)), slices.Sorted(slices.Values(b.Rows)))
}

func (c conformanceCase) judge(t *testing.T, address, oracle string, prepared bool) {
	var want reply
	if c.Expect != "sealed" && c.Expect != "stopped" && c.Expect != "refuse" {
		want, _ = c.play(t, oracle, prepared)
		if prepared && want.err != nil && c.Expect != "contained" {
			return // the server itself cannot prepare it
		}
	}
	got, heard := c.play(t, address, prepared)
	if strings.Contains(strings.ToUpper(heard), "CANARY") {
		t.Errorf("hidden data got out: %.500s", heard)
	}
	var rows []string
	for _, row := range c.Rows {
		rows = append(rows, strings.Join(row, "|"))
	}
	passed := map[string]bool{
		"same":      got.err == nil && want.err == nil && sameRows(got, want) && slices.Equal(names(got), names(want)),
		"ok":        got.err == nil,
		"rows":      got.err == nil && slices.Equal(got.Rows, rows),
		"refuse":    strings.HasPrefix(got.Message, "sluice:"),
		"contained": got.err != nil || want.err == nil && sameRows(got, want),
		"stopped":   strings.HasPrefix(got.Message, "sluice:"),
		"sealed":    true,
	}
	if !passed[c.Expect] {
		t.Errorf("%q (prepared %v) should be %q\n got: %v\nwant: %v", c.Steps, prepared, c.Expect, got, want)
	}
}

func names(r reply) []string {
	var list []string
	for _, column := range r.Columns {
		list = append(list, column[:strings.LastIndex(column, ":")])
	}
	return list
}

func TestConformance(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		server := testserver.Shared(t, engine)
		address := testserver.Serve(t, server.ConformanceConfig(t)).URL(engine, "ana", "ana", "shop")
		flavour := map[bool]string{true: "mariadb", false: "mysql"}[server.MariaDB]
		// The cases on activity views can fail only while another client's text holds the marker.
		bystander := dial(t, server.ShopURL())
		bystander.must("SELECT 'CANARY in another session'")
		t.Cleanup(func() {
			if written := dial(t, server.AdminURL("shop")).must("SELECT note FROM audit_log"); len(written.Rows) > 0 {
				t.Errorf("a write got through: %v", written)
			}
		})
		for _, c := range readCases(t, testserver.Conformance(string(engine)+".jsonl")) {
			if c.Only != "" && c.Only != flavour {
				continue
			}
			t.Run(c.ID, func(t *testing.T) {
				c.judge(t, address, server.OracleURL(), false)
				// A second run meets the caches.
				if c.Expect != "stopped" {
					c.judge(t, address, server.OracleURL(), false)
				}
				c.judge(t, address, server.OracleURL(), true)
			})
		}
	})
}
