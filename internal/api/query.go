package api

import (
	"encoding/json"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"go.opentelemetry.io/otel/propagation"

	"github.com/sluice/sluice/internal/caller"
	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

const (
	// maxResult bounds a result, which is held whole so that the status can tell of a late error.
	maxResult = 64 << 20
	// cellOverhead is about what holding a value costs beyond its bytes.
	cellOverhead = 24
)

type queryBody struct {
	caller.Query
	Format  string `json:"format"`
	Numbers string `json:"numbers"`
}

func query(w http.ResponseWriter, r *http.Request, c caller.Caller) error {
	var body queryBody
	if err := decode(w, r, &body); err != nil {
		return err
	}
	if body.Format == "" && prefersCSV(r) {
		body.Format = "csv"
	}
	switch {
	case !slices.Contains([]string{"", "json", "csv"}, body.Format):
		return caller.Invalid(`"format" must be "json" or "csv"`)
	case !slices.Contains([]string{"", "json", "text"}, body.Numbers):
		return caller.Invalid(`"numbers" must be "json" or "text"`)
	}
	rows := &caller.Rows{NumbersAsText: body.Numbers == "text"}
	defer rows.Release()
	var table proxy.Table
	sink := &bounded{Sink: rows, encoded: rows}
	if body.Format == "csv" {
		sink.Sink, body.Summary = &table, new(false)
	}
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	var err error
	c.Query(ctx, body.Query, sink, func(reply *caller.Reply) {
		w.Header().Set("Sluice-Trace-Id", reply.TraceID)
		switch {
		case reply.Error != nil:
			refuse(w, r, reply.Error, reply)
		case reply.RowCount == nil:
			err = sendJSON(w, reply)
		case body.Format == "csv":
			sendCSV(w, reply, table.Values)
		default:
			var object []byte
			if object, err = json.Marshal(reply); err == nil {
				send(w, http.StatusOK, jsonType, append(rows.Into(object), newline)...)
			}
		}
	})
	return err
}

// prefersCSV reports whether CSV is the first type that the client accepts.
func prefersCSV(r *http.Request) bool {
	first, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
	mediaType, _, _ := mime.ParseMediaType(first)
	return mediaType == "text/csv"
}

func sendCSV(w http.ResponseWriter, reply *caller.Reply, rows [][]*string) {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="result.csv"`)
	w.Header().Set("Sluice-Truncated", strconv.FormatBool(reply.Truncated))
	if render.CSV(patient{w}, reply.Columns, rows) != nil {
		panic(http.ErrAbortHandler) // part of a file must not look whole
	}
}

// bounded stops a result at maxResult.
type bounded struct {
	proxy.Sink
	size int
	// encoded can be larger than size, through escapes.
	encoded *caller.Rows
}

func (b *bounded) Row(values [][]byte) error {
	for _, value := range values {
		b.size += len(value) + cellOverhead
	}
	if max(b.size, len(b.encoded.JSON)) > maxResult {
		return policy.Refuse(policy.OverLimit, "limits.http_result",
			"the result is larger than %s, the most that HTTP carries; ask for less, or use a SQL client",
			humanize.IBytes(maxResult))
	}
	return b.Sink.Row(values)
}
