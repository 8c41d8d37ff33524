package eval

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/policy/schema"
)

// Figures are what the server reports of running a query once more. A figure that it leaves out is zero.
type Figures struct {
	Millis float64 `json:"ms"`
	// Pages were read from memory or disk, DiskPages from disk, and TempPages were written because memory ran short.
	Pages     float64 `json:"pages,omitempty"`
	DiskPages float64 `json:"disk_pages,omitempty"`
	TempPages float64 `json:"temp_pages,omitempty"`
	// MemoryBytes sums the memory of sorts and hashes.
	MemoryBytes float64 `json:"memory_bytes,omitempty"`
	// Rows sums the rows that the plan's steps handled. No engine's plan gives CPU time; this is its nearest figure.
	Rows float64 `json:"rows_handled,omitempty"`
}

// measure returns nil where the gate refuses the plan or shows only its shape, as it does for protected tables.
func measure(ctx context.Context, session Session, sql string) *Figures {
	prefix, read := "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ", postgresFigures
	if server := session.Access().Catalog.Server; server.MariaDB {
		prefix, read = "ANALYZE FORMAT=JSON ", mariaDBFigures
	} else if server.Engine == schema.MySQL {
		prefix, read = "EXPLAIN ANALYZE ", mySQLFigures
	}
	rows, err := session.Query(ctx, prefix+sql, 1)
	if err != nil || len(rows.Values) != 1 || len(rows.Columns) != 1 || rows.Values[0][0] == nil {
		return nil
	}
	if figures := read(*rows.Values[0][0]); figures.Millis > 0 {
		return &figures
	}
	return nil
}

type postgresStep struct {
	Hit      float64 `json:"Shared Hit Blocks"`
	Read     float64 `json:"Shared Read Blocks"`
	Written  float64 `json:"Temp Written Blocks"`
	HashKiB  float64 `json:"Peak Memory Usage"`
	SortKiB  float64 `json:"Sort Space Used"`
	SortedIn string  `json:"Sort Space Type"`
	Rows     float64 `json:"Actual Rows"`
	Removed  float64 `json:"Rows Removed by Filter"`
	Loops    float64 `json:"Actual Loops"`
	Plans    []postgresStep
}

func postgresFigures(output string) Figures {
	var plans []struct {
		Plan      postgresStep
		Planning  float64 `json:"Planning Time"`
		Execution float64 `json:"Execution Time"`
	}
	if json.Unmarshal([]byte(output), &plans) != nil || len(plans) != 1 {
		return Figures{}
	}
	top := plans[0].Plan // Its counts of pages include those of the steps below.
	f := Figures{
		Millis: plans[0].Planning + plans[0].Execution,
		Pages:  top.Hit + top.Read, DiskPages: top.Read, TempPages: top.Written,
	}
	for steps := []postgresStep{top}; len(steps) > 0; steps = append(steps[1:], steps[0].Plans...) {
		step := steps[0]
		f.Rows += (step.Rows + step.Removed) * step.Loops
		f.MemoryBytes += humanize.KiByte * (step.HashKiB + step.SortKiB*count(step.SortedIn == "Memory"))
	}
	return f
}

// MariaDB does not escape every condition that it prints, so its plan is read by line and not as JSON.
var mariaDBFigure = regexp.MustCompile(`(?m)^( *)"(\w+)": "?(\d[\w.+-]*)"?,?$`)

func mariaDBFigures(output string) Figures {
	var f Figures
	loops := 1.0
	for _, line := range mariaDBFigure.FindAllStringSubmatch(output, -1) {
		outermost, value := len(line[1]) <= len("    "), decimal(line[3])
		switch line[2] {
		case "r_total_time_ms":
			f.Millis += value * count(outermost)
		case "r_loops":
			loops = value
		case "r_rows":
			f.Rows += value * loops
		case "pages_accessed":
			f.Pages += value
		case "pages_read_count":
			f.DiskPages += value
		case "r_buffer_size":
			bytes, _ := humanize.ParseBytes(strings.Replace(line[3], "b", "iB", 1))
			f.MemoryBytes += float64(bytes)
		}
	}
	return f
}

var mySQLStep = regexp.MustCompile(`\(actual time=[\d.e+-]+?\.\.([\d.e+-]+) rows=([\d.e+-]+) loops=([\d.e+]+)\)`)

func mySQLFigures(output string) Figures {
	var f Figures
	for _, step := range mySQLStep.FindAllStringSubmatch(output, -1) {
		loops := decimal(step[3])
		f.Millis = max(f.Millis, decimal(step[1])*loops)
		f.Rows += decimal(step[2]) * loops
	}
	return f
}

// decimal is zero for text that is no number.
func decimal(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0
	}
	return value
}
