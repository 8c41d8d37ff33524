// Package framing buffers a stream of length-prefixed messages, so that a
// protocol can pass them on without copying or decoding them.
package framing

import "io"

// Reader's memory grows with the bytes that arrive, never with what a length
// claims. Slices that it returns are valid until it next reads.
type Reader struct {
	Source io.Reader
	// Size is the buffer's usual size; one that grew past it is let go.
	Size int
	// Err is the first error. Nothing can be read after it.
	Err error

	buffer     []byte
	start, end int
}

// Buffered returns what has arrived and has not been taken.
func (r *Reader) Buffered() []byte { return r.buffer[r.start:r.end] }

// Fill reads until n bytes are buffered.
func (r *Reader) Fill(n int) error {
	for r.end-r.start < n && r.Err == nil {
		r.makeRoom(n)
		var read int
		read, r.Err = r.Source.Read(r.buffer[r.end:])
		r.end += read
	}
	if r.end-r.start >= n {
		return nil
	}
	return r.Err
}

func (r *Reader) makeRoom(n int) {
	held := r.Buffered()
	switch {
	case len(r.buffer) != r.Size && max(n, len(held)) <= r.Size:
		r.buffer = make([]byte, r.Size)
	case len(held) == len(r.buffer):
		r.buffer = make([]byte, min(n, max(r.Size, 4*len(held))))
	case r.start == 0:
		return
	}
	r.start, r.end = 0, copy(r.buffer, held)
}

// Take returns the next size bytes.
func (r *Reader) Take(size int) ([]byte, error) {
	if err := r.Fill(size); err != nil {
		return nil, err
	}
	r.start += size
	return r.buffer[r.start-size : r.start], nil
}

// Skip drops n bytes that are buffered.
func (r *Reader) Skip(n int) { r.start += n }

// Stream passes the next size bytes to emit as they arrive, or drops them if emit is nil.
func (r *Reader) Stream(size int, emit func([]byte)) error {
	for size > 0 {
		if err := r.Fill(1); err != nil {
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

// Shrink lets go of a buffer that grew, if it is empty.
func (r *Reader) Shrink() {
	if r.start == r.end && len(r.buffer) > r.Size {
		r.buffer, r.start, r.end = nil, 0, 0
	}
}
