package mysql

import (
	"bytes"
	"encoding/binary"
	"errors"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/internal/framing"
)

const (
	// headerSize is a packet's length and sequence number.
	headerSize = 4
	// maxPacket is the longest packet. One of that length continues in the next.
	maxPacket = 1<<24 - 1
	// maxPayload is the most that any server lets a chain of packets hold.
	maxPayload = 1 << 30
	nullValue  = 0xFB
)

var (
	errTooLarge = errors.New("the payload is larger than its limit")
	errEndless  = errors.New("the payload is larger than the protocol allows")
)

// reader frames payloads without decoding them.
type reader struct {
	framing.Reader
	// sequence is the number of the packet last read.
	sequence byte
}

func packetSize(header []byte) int { return int(binary.LittleEndian.Uint32(header) & maxPacket) }

// peek waits for the next packet, and returns its length.
func (r *reader) peek() (int, error) {
	if err := r.Fill(headerSize); err != nil {
		return 0, err
	}
	return packetSize(r.Buffered()), nil
}

// waiting reports whether next would have to read from the network.
func (r *reader) waiting() bool {
	held := r.Buffered()
	return len(held) < headerSize || len(held) < headerSize+packetSize(held)
}

// next returns a whole payload, which is valid until the next read. One longer
// than limit is read and dropped, with errTooLarge.
func (r *reader) next(limit int) ([]byte, error) {
	var joined []byte
	for total := 0; total <= maxPayload; {
		size, err := r.peek()
		if err != nil {
			return nil, err
		}
		r.sequence = r.Buffered()[3]
		r.Skip(headerSize)
		switch total += size; {
		case total > limit:
			joined, err = nil, r.Stream(size, nil)
		case total < maxPacket:
			return r.Take(size)
		default:
			err = r.Stream(size, func(part []byte) { joined = append(joined, part...) })
		}
		switch {
		case err != nil:
			return nil, err
		case size == maxPacket:
		case total > limit:
			return nil, errTooLarge
		default:
			return joined, nil
		}
	}
	r.Err = errEndless
	return nil, r.Err
}

// cutPacket splits the first payload off packets that are whole and not continued.
func cutPacket(packets []byte) (payload, rest []byte) {
	end := headerSize + packetSize(packets)
	return packets[headerSize:end], packets[end:]
}

// writer builds packets at the end of a buffer.
type writer struct {
	data []byte
	// sequence is the number of the next packet.
	sequence byte
}

// begin starts a payload. Pass what it returns to finish.
func (w *writer) begin() int {
	w.data = append(w.data, 0, 0, 0, 0)
	return len(w.data)
}

// command is begin for the first payload of an exchange.
func (w *writer) command(code byte) int {
	w.sequence = 0
	at := w.begin()
	w.bytes(code)
	return at
}

func (w *writer) finish(at int) {
	if size := len(w.data) - at; size < maxPacket {
		binary.LittleEndian.PutUint32(w.data[at-headerSize:], uint32(size)|uint32(w.sequence)<<24)
		w.sequence++
		return
	}
	payload := bytes.Clone(w.data[at:])
	w.data = w.data[:at-headerSize]
	w.packet(payload)
}

// packet writes a payload of any length.
func (w *writer) packet(payload []byte) {
	for more := true; more; {
		size := min(len(payload), maxPacket)
		w.header(size)
		w.bytes(payload[:size]...)
		payload, more = payload[size:], size == maxPacket
	}
}

func (w *writer) header(size int) {
	w.uint32(uint32(size) | uint32(w.sequence)<<24)
	w.sequence++
}

func (w *writer) bytes(b ...byte)     { w.data = append(w.data, b...) }
func (w *writer) text(s string)       { w.data = append(w.data, s...) }
func (w *writer) terminated(s string) { w.data = append(append(w.data, s...), 0) }
func (w *writer) uint16(n uint16)     { w.data = binary.LittleEndian.AppendUint16(w.data, n) }
func (w *writer) uint32(n uint32)     { w.data = binary.LittleEndian.AppendUint32(w.data, n) }
func (w *writer) length(n uint64)     { w.data = my.AppendLengthEncodedInteger(w.data, n) }

// counted writes text behind its length.
func (w *writer) counted(s string) {
	w.length(uint64(len(s)))
	w.text(s)
}

// value writes one value of a text row. Nil is NULL.
func (w *writer) value(value []byte) {
	if value == nil {
		w.bytes(nullValue)
		return
	}
	w.length(uint64(len(value)))
	w.bytes(value...)
}

// fields reads the parts of a payload. Past its end it gives zeros and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n:n]
	f.rest = f.rest[n:]
	return taken
}

// fixed reads an integer of size bytes.
func (f *fields) fixed(size uint64) uint64 { return my.FixedLengthInt(f.take(size)) }

func (f *fields) byte() byte     { return byte(f.fixed(1)) }
func (f *fields) uint16() uint16 { return uint16(f.fixed(2)) }
func (f *fields) uint32() uint32 { return uint32(f.fixed(4)) }

func (f *fields) length() uint64 {
	switch first := f.byte(); first {
	case 0xFC:
		return f.fixed(2)
	case 0xFD:
		return f.fixed(3)
	case 0xFE:
		return f.fixed(8)
	default:
		return uint64(first)
	}
}

// value reads bytes behind their length, or nil for NULL.
func (f *fields) value() []byte {
	if len(f.rest) > 0 && f.rest[0] == nullValue {
		f.rest = f.rest[1:]
		return nil
	}
	return f.take(f.length())
}

// terminated reads text up to a NUL, or to the end.
func (f *fields) terminated() string {
	var text []byte
	text, f.rest, _ = bytes.Cut(f.rest, []byte{0})
	return string(text)
}

// textRow appends a row's values.
func textRow(values [][]byte, payload []byte) [][]byte {
	for f := (fields{rest: payload}); len(f.rest) > 0; {
		values = append(values, f.value())
	}
	return values
}

// outcome is what an OK or an EOF packet says.
type outcome struct {
	affected         uint64
	status, warnings uint16
}

func isEOF(payload []byte) bool { return len(payload) == 5 && payload[0] == my.EOF_HEADER }

func readEOF(payload []byte) outcome {
	return outcome{warnings: binary.LittleEndian.Uint16(payload[1:]), status: binary.LittleEndian.Uint16(payload[3:])}
}

func readOK(payload []byte) outcome {
	f := fields{rest: payload[1:]}
	affected := f.length()
	f.length() // the last insert id
	return outcome{affected: affected, status: f.uint16(), warnings: f.uint16()}
}
