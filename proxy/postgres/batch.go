package postgres

import (
	"bytes"
	"errors"
	"os"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/proxy"
)

const lockNotAvailable = "55P03"

func lookupName(proof uint64) string { return strconv.FormatUint(proof, 36) }

// Batch sends one Sync for all. The server then answers with one write and one
// transaction, whose locks last well under a millisecond; each lookup still has
// its own snapshot, taken after its client sent it. An error makes the server
// skip those behind it, which stay Pending.
func (c *conn) Batch(lookups []*proxy.Lookup) {
	for _, l := range lookups {
		if _, ok := c.prepared.Get(l.Proof); !ok {
			c.prepareLookup(l)
		}
		c.out = append(c.out, l.Request...)
	}
	c.out.bare(msgSync)
	c.unsynced = true
	_, err := c.socket.Write(c.out)
	c.out.empty(upstreamBuffer)
	for err == nil && c.unsynced {
		lookups, err = c.readLookup(lookups)
	}
	if err != nil {
		c.broken = true
		if len(lookups) > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
			lookups[0].Outcome = proxy.Stalled
		}
	}
}

func (c *conn) prepareLookup(l *proxy.Lookup) {
	if c.prepared.Len() == maxPrepared {
		oldest, _, _ := c.prepared.RemoveOldest()
		c.out.about(msgClose, aStatement, lookupName(oldest))
	}
	c.prepared.Add(l.Proof, struct{}{})
	// It may be there from before an error made this connection forget it.
	c.out.about(msgClose, aStatement, lookupName(l.Proof))
	c.out.parse(lookupName(l.Proof), l.Lookup.SQL, append(paramTypes(l.Params()), l.Lookup.Types...))
}

// readLookup reads one message, and returns the lookups that still await theirs.
func (c *conn) readLookup(lookups []*proxy.Lookup) ([]*proxy.Lookup, error) {
	kind, size, err := c.in.header()
	if err != nil {
		return lookups, err
	}
	if kind == msgRow && len(lookups) > 0 && len(lookups[0].Reply)+size > proxy.MaxReply {
		lookups[0].Outcome = proxy.Bulky
		return nil, errOutOfStep // a new connection is cheaper than reading it
	}
	m, err := c.in.Take(size)
	if err != nil || c.track(m) || len(lookups) == 0 {
		return lookups, err
	}
	l := lookups[0]
	switch kind {
	case msgRow:
		l.Returned++
		fallthrough
	case msgRowDescription:
		l.Reply = append(l.Reply, m...)
	case msgComplete:
		l.Reply = append(l.Reply, m...)
		if l.Outcome == proxy.Pending {
			l.Outcome = proxy.Done
		}
		return lookups[1:], nil
	case msgNotice:
		l.Outcome = proxy.Failed
	case msgError:
		l.Outcome = proxy.Failed
		if newServerError(m, nil).fields.Code == lockNotAvailable {
			l.Outcome = proxy.Stalled
		}
		for _, skipped := range lookups {
			c.prepared.Remove(skipped.Proof)
		}
		return nil, nil
	}
	return lookups, nil
}

// share tries a statement as a batched key lookup. It returns the reply's
// RowDescription and what follows it, or nil if the ordinary path must be taken.
func (c *client) share(s *statement, params []proxy.Param, results []int16, maxRows uint32) (message, []byte) {
	call := c.session.Begin()
	l := call.Shareable(s.checked, params)
	if l == nil {
		return nil, nil
	}
	c.arguments = s.checked.Statement().Arguments(c.arguments[:0])
	request := writer(l.Request)
	request.bind("", lookupName(l.Proof), params, c.arguments, results)
	request.about(msgDescribe, aPortal, "")
	request.execute("", 0)
	l.Request = request
	if !call.Share(l) || maxRows > 0 && l.Returned >= int64(maxRows) {
		return nil, nil
	}
	description, rest := cutMessage(l.Reply)
	if description == nil || description.kind() != msgRowDescription {
		return nil, nil
	}
	if !readsOnly(description, s.checked) {
		// If this fails, the ordinary path meets the same doubt and refuses.
		if checked, err := call.Reconsider(s.checked); err == nil {
			s.checked = checked
		}
		return nil, nil
	}
	var scratch [512]byte
	if s.shape != nil && !bytes.Equal(s.shape, appendShape(scratch[:0], description)) {
		return nil, nil
	}
	return description, rest
}

// readsOnly reports whether a key lookup's result comes from the columns that the
// guard judged, and not from others that have just taken their names. The gate
// asks the catalog that for other statements.
func readsOnly(description message, checked *proxy.Checked) bool {
	known := true
	if checked.Restricted() {
		eachField(description, func(_, details []byte) {
			id := fieldTable(details)
			known = known && (id == 0 || checked.Shows(id, fieldNumber(details)))
		})
	}
	return known
}

// shareBuffered tries the client's next messages as a batched key lookup: a Bind
// of the statement that name refers to, perhaps a Describe, an Execute and a
// Sync. It consumes them, the Sync apart, only if it succeeds.
func (c *client) shareBuffered(s *statement, name string, bindMessage message, rest []byte) bool {
	if s.checked == nil || s.checked.Lookup == nil || c.session.Held() != nil {
		return false
	}
	next, rest := cutMessage(rest)
	describe := next != nil && next.kind() == msgDescribe && string(next.body()) == "P\x00"
	if describe {
		next, rest = cutMessage(rest)
	}
	sync, _ := cutMessage(rest)
	var execute pgproto3.Execute
	if sync == nil || sync.kind() != msgSync || next.kind() != msgExecute || execute.Decode(next.body()) != nil {
		return false
	}
	var bind pgproto3.Bind
	if bind.Decode(bindMessage.body()) != nil || bind.PreparedStatement != name ||
		bind.DestinationPortal != "" || execute.Portal != "" {
		return false
	}
	params, err := s.params(&bind)
	if err != nil {
		return false
	}
	description, rows := c.share(s, params, bind.ResultFormatCodes, execute.MaxRows)
	if description == nil {
		return false
	}
	if s.unannounced {
		c.out.bare(msgParseComplete)
		s.unannounced = false
	}
	c.out.bare(msgBindComplete)
	if describe {
		c.out = append(c.out, description...)
	}
	c.emit(rows)
	c.in.Skip(len(c.in.Buffered()) - len(rest))
	return true
}
