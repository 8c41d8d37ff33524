package postgres

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// serverError is an error in the server's words, with all of its fields.
type serverError struct {
	fields pgproto3.ErrorResponse
	// position is the byte of the client's statement that it points at, from 1; zero for none.
	position int
}

func newServerError(m message, place func(int) int) *serverError {
	e := &serverError{}
	if err := e.fields.Decode(m.body()); err != nil {
		e.fields = pgproto3.ErrorResponse{SeverityUnlocalized: "FATAL", Message: err.Error()}
	}
	if e.fields.Position > 0 && place != nil {
		e.position = place(int(e.fields.Position))
	}
	return e
}

// asServer builds an error that the server would have given, had it kept the
// statement or portal that sluice keeps.
func asServer(code, format string, args ...any) *serverError {
	return &serverError{fields: pgproto3.ErrorResponse{
		Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: code, Message: fmt.Sprintf(format, args...),
	}}
}

func errAborted() error {
	return asServer("25P02", "current transaction is aborted, commands ignored until end of transaction block")
}

func errProtocol(format string, args ...any) error { return asServer("08P01", format, args...) }

func errShapeChanged() error {
	e := asServer("0A000", "cached plan must not change result type")
	e.fields.Routine = "RevalidateCachedQuery" // drivers prepare again when they see it
	return e
}

func (e *serverError) Error() string { return e.fields.Message }

func (e *serverError) Unwrap() error {
	return &policy.ServerError{SQLState: e.fields.Code, Message: e.fields.Message}
}

func (e *serverError) fatal() bool { return e.fields.SeverityUnlocalized != "ERROR" }

// placeIn returns the function that turns the server's position in sql, in
// characters, into a byte of the client's statement.
func (c *conn) placeIn(checked *proxy.Checked, sql string, origin func(offset int) int) func(int) int {
	if checked.Generated() {
		return nil
	}
	return func(characters int) int {
		offset := min(characters-1, len(sql))
		if c.parameters["client_encoding"] == "UTF8" && c.parameters["server_encoding"] != "SQL_ASCII" {
			for offset = 0; characters > 1 && offset < len(sql); characters-- {
				_, size := utf8.DecodeRuneInString(sql[offset:])
				offset += size
			}
		}
		return origin(offset) + 1
	}
}

// response words an error for the client. Its Position is in bytes.
func response(err error) pgproto3.ErrorResponse {
	if e, ok := errors.AsType[*serverError](err); ok {
		fields := e.fields
		fields.Position = int32(e.position)
		return fields
	}
	refusal, ok := errors.AsType[*policy.Refusal](err)
	if !ok {
		refusal = proxy.Lost()
	}
	return pgproto3.ErrorResponse{
		Severity: "ERROR", SeverityUnlocalized: "ERROR",
		Code: refusal.Cause.SQLState(), Message: withoutNUL(refusal.Error()), Position: int32(refusal.Position),
	}
}

// withoutNUL keeps text from ending its field early and forging another.
func withoutNUL(text string) string { return strings.ReplaceAll(text, "\x00", " ") }

// fatal writes an error after which the connection closes.
func (w *writer) fatal(err error) {
	fields := response(err)
	fields.Severity, fields.SeverityUnlocalized, fields.Position = "FATAL", "FATAL", 0
	w.encode(&fields)
}

// notice writes one of sluice's own.
func (w *writer) notice(severity, code, text string) {
	w.encode(&pgproto3.NoticeResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: code, Message: withoutNUL(text),
	})
}
