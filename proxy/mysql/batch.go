package mysql

import (
	"encoding/binary"
	"errors"
	"os"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/proxy"
)

// Batch sends each lookup as a command of its own, so each has its own snapshot
// and its own error. It takes those that need no statement prepared, after the
// first, as preparing is a round trip.
func (c *conn) Batch(lookups []*proxy.Lookup) {
	for i, l := range lookups {
		if l.Request[headerSize] == my.COM_STMT_EXECUTE {
			key := preparedKey{sql: l.SQL(), proof: l.Proof}
			id, ok := c.prepared.Get(key)
			if !ok && i > 0 {
				lookups = lookups[:i]
				break
			}
			if !ok {
				var err error
				if id, err = c.claim(key); err != nil {
					l.Outcome = failure(err)
					return
				}
				// Keeping it may close another, so that must follow the batch.
				defer c.keep(key, id)
			}
			binary.LittleEndian.PutUint32(l.Request[headerSize+1:], id)
		}
		c.out.bytes(l.Request...)
	}
	if err := c.flush(); err != nil {
		lookups[0].Outcome = failure(err)
	}
	for _, l := range lookups {
		if !c.broken {
			l.Outcome = c.readLookup(l)
		}
	}
}

// readLookup keeps a result's packets, of which the last is an EOF.
func (c *conn) readLookup(l *proxy.Lookup) proxy.Outcome {
	reply := writer{data: l.Reply}
	for eofs := 0; ; {
		if size, err := c.in.peek(); err == nil && len(reply.data)+size > proxy.MaxReply {
			c.broken = true // a new connection is cheaper than reading it
			return proxy.Bulky
		}
		payload, err := c.read(proxy.MaxReply)
		if err != nil {
			return failure(err)
		}
		reply.packet(payload)
		switch {
		case isEOF(payload) && eofs == 1:
			if l.Reply = reply.data; c.ended(readEOF(payload)).warnings > 0 {
				return proxy.Failed
			}
			return proxy.Done
		case isEOF(payload):
			eofs++
		case eofs == 1:
			l.Returned++
		}
	}
}

func failure(err error) proxy.Outcome {
	if errors.Is(err, os.ErrDeadlineExceeded) || numberOf(err) == my.ER_LOCK_WAIT_TIMEOUT {
		return proxy.Stalled
	}
	return proxy.Failed
}

// share tries a statement as a batched key lookup, and reports whether it wrote
// all of the result but its end.
func (c *client) share(call *proxy.Call, r *request) bool {
	if r.checked.Lookup == nil || r.cursor != nil || c.inTransaction || !c.autocommit() || c.nextTransaction != "" ||
		!r.binary && len(r.params) > 0 {
		return false
	}
	l := call.Shareable(r.checked, r.params)
	if l == nil {
		return false
	}
	request := writer{data: l.Request}
	if r.binary {
		request.execute(0, my.CURSOR_TYPE_NO_CURSOR, r.params)
	} else {
		at := request.command(my.COM_QUERY)
		request.text(r.checked.SQL())
		request.finish(at)
	}
	if l.Request = request.data; !call.Share(l) {
		return false
	}
	width, rest := cutPacket(l.Reply)
	c.out.packet(width)
	inRows := false
	for payload, rest := cutPacket(rest); len(rest) > 0; payload, rest = cutPacket(rest) {
		switch {
		case inRows:
			c.out.packet(payload)
		case isEOF(payload):
			inRows = true
			c.endDefinitions()
		default:
			c.define(payload)
		}
	}
	r.rows, r.found = true, l.Returned
	return true
}
