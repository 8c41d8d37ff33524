package mysql

import (
	"cmp"
	"errors"
	"strings"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// errOutOfStep is a reply that the protocol does not allow where it came.
var errOutOfStep = errors.New("the server's reply is out of step")

func readError(payload []byte) *policy.ServerError {
	f := fields{rest: payload[1:]}
	e := &policy.ServerError{Number: f.uint16(), SQLState: my.DEFAULT_MYSQL_STATE}
	if len(f.rest) > 5 && f.rest[0] == '#' {
		e.SQLState = string(f.take(6)[1:])
	}
	e.Message = string(f.rest)
	return e
}

// asServer builds the error that the server would give, for what sluice keeps in its place.
func asServer(number uint16, message string) *policy.ServerError {
	return &policy.ServerError{Number: number, SQLState: stateOf(number), Message: message}
}

func stateOf(number uint16) string { return cmp.Or(my.MySQLState[number], my.DEFAULT_MYSQL_STATE) }

func errMalformed() error { return asServer(my.ER_MALFORMED_PACKET, "Malformed communication packet") }

func numberOf(err error) uint16 {
	if e, ok := errors.AsType[*policy.ServerError](err); ok {
		return e.Number
	}
	return 0
}

// fatal reports whether the server closes the connection after an error.
func fatal(e *policy.ServerError) bool {
	const connectionKilled, idleTooLong = 1927, 4031
	return strings.HasPrefix(e.SQLState, "08") || e.Number == connectionKilled || e.Number == idleTooLong
}

// response words an error for the client.
func response(err error) *policy.ServerError {
	refusal, ok := errors.AsType[*policy.Refusal](err)
	if !ok {
		if e, ok := errors.AsType[*policy.ServerError](err); ok {
			return e
		}
		refusal = proxy.Lost()
	}
	e := asServer(refusal.Cause.MySQLNumber(), refusal.Error())
	switch {
	case refusal.Cause < policy.Syntax: // drivers know the server's own states for the other causes
		e.SQLState = refusal.Cause.SQLState()
	case refusal.Cause == policy.Unavailable, refusal.Cause == policy.Busy:
		// Their own states make drivers drop a connection that is still sound.
		e.SQLState = my.DEFAULT_MYSQL_STATE
	}
	return e
}

func (w *writer) error(e *policy.ServerError) {
	at := w.begin()
	w.bytes(my.ERR_HEADER)
	w.uint16(e.Number)
	w.bytes('#')
	w.text(e.SQLState)
	w.text(e.Message)
	w.finish(at)
}

// quotingSQL holds, for the messages that quote the statement as the server has
// it, the words that the quotation follows.
var quotingSQL = map[uint16]string{
	my.ER_PARSE_ERROR:            " near '",
	my.ER_DATA_OUT_OF_RANGE:      " in '",
	my.ER_ILLEGAL_VALUE_FOR_TYPE: " '",
	my.ER_YES:                    "", // EXPLAIN's note, which is the statement alone
}

// withoutPolicy cuts from a server's message what could show a filter or a mask's key.
func withoutPolicy(checked *proxy.Checked, number uint16, message string) string {
	if before, quotes := quotingSQL[number]; quotes && checked.Protected {
		message, _, _ = strings.Cut(message, before)
	}
	return message
}

// censor is withoutPolicy for an error of any kind.
func censor(checked *proxy.Checked, err error) error {
	if e, ok := errors.AsType[*policy.ServerError](err); ok {
		e.Message = withoutPolicy(checked, e.Number, e.Message)
	}
	return err
}
