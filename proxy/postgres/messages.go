package postgres

import (
	"bytes"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/proxy"
)

// The types of the messages that a client sends.
const (
	msgQuery     = 'Q'
	msgParse     = 'P'
	msgBind      = 'B'
	msgDescribe  = 'D'
	msgExecute   = 'E'
	msgClose     = 'C'
	msgFlush     = 'H'
	msgSync      = 'S'
	msgCall      = 'F'
	msgCopyFail  = 'f'
	msgPassword  = 'p'
	msgTerminate = 'X'
)

// The types of the messages that a server sends.
const (
	msgParseComplete   = '1'
	msgBindComplete    = '2'
	msgCloseComplete   = '3'
	msgComplete        = 'C'
	msgEmpty           = 'I'
	msgSuspended       = 's'
	msgRow             = 'D'
	msgRowDescription  = 'T'
	msgNoData          = 'n'
	msgParameterTypes  = 't'
	msgCopyData        = 'd'
	msgCopyDone        = 'c'
	msgError           = 'E'
	msgNotice          = 'N'
	msgParameterStatus = 'S'
	msgReady           = 'Z'
	msgNegotiate       = 'v'
)

// What Describe and Close can be about.
const (
	aStatement = 'S'
	aPortal    = 'P'
)

// The transaction states that ReadyForQuery reports.
const (
	idle    = 'I'
	inBlock = 'T'
	aborted = 'E'
)

func (w *writer) parse(name, sql string, types []uint32) {
	at := w.begin(msgParse)
	w.string(name)
	w.string(sql)
	w.types(types)
	w.finish(at)
}

func (w *writer) types(types []uint32) {
	w.int16(len(types))
	for _, oid := range types {
		w.int32(oid)
	}
}

// bind binds params, then further values as text.
func (w *writer) bind(portal, statement string, params []proxy.Param, further []string, results []int16) {
	at := w.begin(msgBind)
	w.string(portal)
	w.string(statement)
	w.int16(len(params) + len(further))
	for _, p := range params {
		if p.Binary {
			w.int16(pgproto3.BinaryFormat)
		} else {
			w.int16(pgproto3.TextFormat)
		}
	}
	for range further {
		w.int16(pgproto3.TextFormat)
	}
	w.int16(len(params) + len(further))
	for _, p := range params {
		w.value(p.Value)
	}
	for _, value := range further {
		w.int32(uint32(len(value)))
		*w = append(*w, value...)
	}
	w.int16(len(results))
	for _, format := range results {
		w.int16(int(format))
	}
	w.finish(at)
}

// about writes a Describe or a Close.
func (w *writer) about(kind, object byte, name string) {
	at := w.begin(kind)
	*w = append(*w, object)
	w.string(name)
	w.finish(at)
}

func (w *writer) execute(portal string, rows uint32) {
	at := w.begin(msgExecute)
	w.string(portal)
	w.int32(rows)
	w.finish(at)
}

func (w *writer) ready(status byte) { *w = append(*w, msgReady, 0, 0, 0, 5, status) }

// encode writes one of sluice's own messages, which are far below the size at which encoding fails.
func (w *writer) encode(m pgproto3.Message) {
	if encoded, err := m.Encode(*w); err == nil {
		*w = encoded
	}
}

// rowValues decodes a DataRow. The values share its memory.
func rowValues(m message) ([][]byte, error) {
	var row pgproto3.DataRow
	err := row.Decode(m.body())
	return row.Values, err
}

// eachField calls visit with each column of a RowDescription: its name, and the
// 18 bytes of table, column number, type, size, modifier and format.
func eachField(m message, visit func(name, details []byte)) {
	for rest := m.body()[2:]; len(rest) > 0; {
		name, after, _ := bytes.Cut(rest, []byte{0})
		if len(after) < 18 {
			return
		}
		visit(name, after[:18])
		rest = after[18:]
	}
}

func fieldTable(details []byte) uint32 { return binary.BigEndian.Uint32(details) }
func fieldNumber(details []byte) int   { return int(int16(binary.BigEndian.Uint16(details[4:]))) }
func fieldType(details []byte) uint32  { return binary.BigEndian.Uint32(details[6:]) }

// appendShape appends what a client relies on in a RowDescription or NoData:
// the columns' names and types.
func appendShape(shape []byte, m message) []byte {
	shape = append(shape, m.kind())
	if m.kind() == msgRowDescription {
		eachField(m, func(name, details []byte) {
			shape = append(append(append(shape, name...), 0), details[6:16]...)
		})
	}
	return shape
}
