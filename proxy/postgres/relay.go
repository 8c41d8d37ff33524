package postgres

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/proxy"
)

// relay passes one Execute's result to the client, within the limits.
type relay struct {
	client   *client
	call     *proxy.Call
	admitted *proxy.Admitted
	// reads is set for a statement that gives rows, and so must not look whole once stopped.
	reads bool
	// quiet drops the server's notices.
	quiet bool
	// sent counts this Execute's rows.
	sent int64
	// headed is set once a COPY's line of column names has passed.
	headed bool
}

// copyTrailer ends a binary COPY. It is not a row.
var copyTrailer = []byte{msgCopyData, 0, 0, 0, 6, 0xFF, 0xFF}

func (r *relay) announce() {
	for _, text := range r.admitted.Notices() {
		r.client.out.notice("NOTICE", "00000", text)
	}
}

// message handles all of the reply but its rows.
func (r *relay) message(m message) error {
	r.announce()
	c := r.client
	switch kind := m.kind(); {
	case kind == msgNotice && (r.quiet || r.admitted.PlanShapeOnly):
		return nil
	case r.reads && (kind == msgComplete || kind == msgSuspended || kind == msgCopyDone):
		if err := r.call.Err(); err != nil {
			return err
		}
		if kind == msgComplete || kind == msgSuspended && r.admitted.Truncated() {
			r.conclude(m)
			return nil
		}
	}
	c.emit(m)
	return nil
}

func (r *relay) conclude(last message) {
	c := r.client
	for _, text := range r.admitted.Conclude() {
		if r.admitted.Truncated() {
			c.out.notice("WARNING", "01000", text)
		} else {
			c.out.notice("NOTICE", "00000", text)
		}
	}
	if !r.admitted.Truncated() {
		c.emit(last)
		return
	}
	command, _, counted := bytes.Cut(last.body(), []byte{' '})
	if !counted {
		command = []byte("SELECT")
	}
	c.out.text(msgComplete, string(command)+" "+strconv.FormatInt(r.sent, 10))
}

// rows relays the run of whole rows that is buffered, reading only their headers.
func (r *relay) rows(in *reader) error {
	r.announce()
	kind, size, err := in.header()
	if err != nil {
		return err
	}
	a := r.admitted
	if a.PlanShapeOnly || kind == msgRow && a.Blank() && size <= in.Size ||
		kind == msgCopyData && (a.Header && !r.headed || size == len(copyTrailer)) {
		return r.inspect(in, size)
	}
	if size > in.Size {
		return r.large(in, size)
	}
	if err := in.Fill(size); err != nil {
		return err
	}
	data, run := in.Buffered(), 0
	for ; run+headerSize <= len(data) && data[run] == kind; run += size {
		size = messageSize(data[run:])
		if size < headerSize || run+size > len(data) || kind == msgCopyData && size == len(copyTrailer) {
			break
		}
		var send bool
		if send, err = r.call.Count(size); !send {
			in.Skip(size)
			break
		}
		r.sent++
	}
	r.client.emit(data[:run])
	in.Skip(run)
	return err
}

// large streams a row that is larger than the buffer.
func (r *relay) large(in *reader, size int) error {
	r.admitted.SawValue()
	send, err := r.call.Count(size)
	if !send {
		return cmp.Or(in.Stream(size, nil), err)
	}
	r.sent++
	if err = in.Stream(size, r.client.emit); err != nil {
		// No error message can follow half a row.
		r.client.gone = true
	}
	return err
}

// inspect relays one row that must be looked into.
func (r *relay) inspect(in *reader, size int) error {
	data, err := in.Take(size)
	if err != nil {
		return err
	}
	m := message(data)
	if m.kind() == msgCopyData && (r.admitted.Header && !r.headed || bytes.Equal(m, copyTrailer)) {
		r.headed = true
		r.client.emit(m)
		return nil
	}
	if m.kind() == msgRow {
		if m, err = r.inspectValues(m); m == nil {
			return err
		}
	}
	send, err := r.call.Count(len(m))
	if send {
		r.sent++
		r.client.emit(m)
	}
	return err
}

// inspectValues returns a row as the client may see it, or nil.
func (r *relay) inspectValues(m message) (message, error) {
	values, err := rowValues(m)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(values, func(value []byte) bool { return value != nil }) {
		r.admitted.SawValue()
	}
	if !r.admitted.PlanShapeOnly {
		return m, nil
	}
	for i, value := range values {
		var keep bool
		if values[i], keep = r.call.RedactPlan("QUERY PLAN", value); !keep {
			return nil, nil
		}
	}
	return (&pgproto3.DataRow{Values: values}).Encode(nil)
}
