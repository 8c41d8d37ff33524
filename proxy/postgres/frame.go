package postgres

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/sluice/sluice/internal/framing"
)

const (
	// headerSize is a message's type byte and length.
	headerSize = 5
	// keptBuffer is the largest buffer that an idle client holds.
	keptBuffer = 8 << 10
)

var errLength = errors.New("a message has an impossible length")

// reader frames messages without decoding them.
type reader struct{ framing.Reader }

func newReader(source io.Reader, size int) reader {
	return reader{framing.Reader{Source: source, Size: size}}
}

// header waits for the next message, and returns its type and its whole size.
func (r *reader) header() (kind byte, size int, err error) {
	if err := r.Fill(headerSize); err != nil {
		return 0, 0, err
	}
	if size = messageSize(r.Buffered()); size < headerSize {
		r.Err = errLength
		return 0, 0, r.Err
	}
	return r.Buffered()[0], size, nil
}

func messageSize(header []byte) int { return 1 + int(int32(binary.BigEndian.Uint32(header[1:]))) }

// message is one whole message, header included.
type message []byte

func (m message) kind() byte   { return m[0] }
func (m message) body() []byte { return m[headerSize:] }

// cutMessage splits the first message off data. It returns nil if that is not whole.
func cutMessage(data []byte) (first message, rest []byte) {
	if len(data) < headerSize {
		return nil, data
	}
	size := messageSize(data)
	if size < headerSize || size > len(data) {
		return nil, data
	}
	return data[:size], data[size:]
}

// writer builds messages at the end of a buffer.
type writer []byte

// begin starts a message. Pass what it returns to finish.
func (w *writer) begin(kind byte) int {
	*w = append(*w, kind, 0, 0, 0, 0)
	return len(*w) - 4
}

func (w *writer) finish(at int) { binary.BigEndian.PutUint32((*w)[at:], uint32(len(*w)-at)) }

func (w *writer) string(s string) { *w = append(append(*w, s...), 0) }
func (w *writer) int16(n int)     { *w = binary.BigEndian.AppendUint16(*w, uint16(n)) }
func (w *writer) int32(n uint32)  { *w = binary.BigEndian.AppendUint32(*w, n) }

// bare writes a message with no body.
func (w *writer) bare(kind byte) { *w = append(*w, kind, 0, 0, 0, 4) }

// text writes a message whose body is strings.
func (w *writer) text(kind byte, strings ...string) {
	at := w.begin(kind)
	for _, s := range strings {
		w.string(s)
	}
	w.finish(at)
}

// value writes a length and its bytes, or NULL for nil.
func (w *writer) value(value []byte) {
	if value == nil {
		w.int32(0xFFFFFFFF)
		return
	}
	w.int32(uint32(len(value)))
	*w = append(*w, value...)
}

// empty makes the buffer ready for reuse, and lets go of one larger than keep.
func (w *writer) empty(keep int) {
	if *w = (*w)[:0]; cap(*w) > keep {
		*w = nil
	}
}
