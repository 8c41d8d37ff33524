package postgres

import (
	"encoding/binary"
	"errors"
	"io"
)

const (
	// headerSize is a message's type byte and length.
	headerSize = 5
	// keptBuffer is the largest buffer that an idle client holds.
	keptBuffer = 8 << 10
)

var errLength = errors.New("a message has an impossible length")

// reader frames messages without decoding them. Its memory grows with the bytes
// that arrive, never with what a length claims. Slices that it returns are
// valid until it next reads.
type reader struct {
	source io.Reader
	// size is the buffer's first size. One that grew past it and keptBuffer is let go.
	size       int
	buffer     []byte
	start, end int
	// err is the first error. Nothing can be read after it.
	err error
}

func (r *reader) buffered() []byte { return r.buffer[r.start:r.end] }

// fill reads until n bytes are buffered.
func (r *reader) fill(n int) error {
	for r.end-r.start < n && r.err == nil {
		r.makeRoom(n)
		var read int
		read, r.err = r.source.Read(r.buffer[r.end:])
		r.end += read
	}
	if r.end-r.start >= n {
		return nil
	}
	return r.err
}

func (r *reader) makeRoom(n int) {
	held := r.buffered()
	switch {
	case (r.buffer == nil || len(r.buffer) > max(r.size, keptBuffer)) && max(n, len(held)) <= r.size:
		r.buffer = make([]byte, r.size)
	case r.end == len(r.buffer) && r.end < keptBuffer:
		r.buffer = make([]byte, 2*r.end)
	case len(held) == len(r.buffer):
		r.buffer = make([]byte, min(n, 4*len(held)))
	case r.start == 0:
		return
	}
	r.start, r.end = 0, copy(r.buffer, held)
}

// header waits for the next message, and returns its type and its whole size.
func (r *reader) header() (kind byte, size int, err error) {
	if err := r.fill(headerSize); err != nil {
		return 0, 0, err
	}
	if size = messageSize(r.buffered()); size < headerSize {
		r.err = errLength
		return 0, 0, r.err
	}
	return r.buffer[r.start], size, nil
}

func messageSize(header []byte) int { return 1 + int(int32(binary.BigEndian.Uint32(header[1:]))) }

// take returns the next size bytes.
func (r *reader) take(size int) ([]byte, error) {
	if err := r.fill(size); err != nil {
		return nil, err
	}
	r.start += size
	return r.buffer[r.start-size : r.start], nil
}

// stream passes the next size bytes to emit as they arrive, or drops them if emit is nil.
func (r *reader) stream(size int, emit func([]byte)) error {
	for size > 0 {
		if err := r.fill(1); err != nil {
			return err
		}
		n := min(size, r.end-r.start)
		if emit != nil {
			emit(r.buffer[r.start : r.start+n])
		}
		r.start += n
		size -= n
	}
	return nil
}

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
