package mysql

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/internal/framing"
)

func readerOf(source io.Reader) *reader {
	return &reader{Reader: framing.Reader{Source: source, Size: 16}}
}

// FuzzReader holds that payloads do not depend on how their bytes arrive, and
// that nothing in a payload makes its readers panic.
func FuzzReader(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x0e\x09\x00\x00\x00\x03SELECT 1"))
	f.Add([]byte("\x00\x00\x00\x07\xff\xff\xff\x00\x03"))
	f.Add([]byte("\x28\x00\x00\x01\x08\x82\x28\x00\x00\x00\x00\x01\x2d" + string(make([]byte, 23)) + "ana\x00\xfe\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit = 64
		whole, trickled := readerOf(bytes.NewReader(stream)), readerOf(iotest.OneByteReader(bytes.NewReader(stream)))
		for {
			payload, err := whole.next(limit)
			again, errAgain := trickled.next(limit)
			if !bytes.Equal(payload, again) || !errors.Is(err, errAgain) || len(payload) > limit {
				t.Fatalf("%q (%v) at once, and %q (%v) by the byte", payload, err, again, errAgain)
			}
			if err != nil && !errors.Is(err, errTooLarge) {
				return
			}
			if len(payload) > 0 {
				_, _ = (&client{capabilities: offered}).readIdentity(payload)
				readError(payload)
				readOK(payload)
				textRow(nil, payload)
			}
		}
	})
}

// FuzzParams holds that the server is sent the very values that sluice read.
func FuzzParams(f *testing.F) {
	f.Add(uint8(2), []byte("\x00\x01\x03\x80\xfd\x00\x01\x00\x00\x00\x02hi"))
	f.Add(uint8(3), []byte("\x01\x01\x11\x00\x0c\x00\xfc\x00\x04\xe8\x07\x02\x1d\xfb"))
	f.Fuzz(func(t *testing.T, count uint8, bound []byte) {
		params, err := (&statement{parameters: int(count)}).readParams(nil, &fields{rest: bound})
		if err != nil {
			return
		}
		var w writer
		w.execute(1, 0, params)
		const head = headerSize + 10
		sent := fields{rest: w.data[head:]}
		again, err := (&statement{parameters: int(count)}).readParams(nil, &sent)
		if err != nil || len(sent.rest) > 0 || !reflect.DeepEqual(params, again) {
			t.Fatalf("%v is sent as %v (%v)", params, again, err)
		}
	})
}

func TestPayloadsAroundThePacketLimit(t *testing.T) {
	for _, size := range []int{0, maxPacket - 1, maxPacket, maxPacket + 1, 2 * maxPacket} {
		payload := bytes.Repeat([]byte{7}, size)
		var w writer
		for range 2 {
			at := w.begin()
			w.bytes(payload...)
			w.finish(at)
		}
		r := readerOf(bytes.NewReader(w.data))
		if _, err := r.next(size - 1); !errors.Is(err, errTooLarge) {
			t.Errorf("%d bytes over their limit give %v", size, err)
		}
		if got, err := r.next(size); err != nil || !bytes.Equal(got, payload) || r.sequence+1 != w.sequence {
			t.Errorf("%d bytes are read as %d (%v)", size, len(got), err)
		}
	}
}
