package caller

import (
	"sync"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

const maxPooled = 4 << 20

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Rows is a proxy.Sink that encodes a result as JSON arrays, with commas between them.
type Rows struct {
	JSON []byte
	// NumbersAsText quotes numbers, for readers that would round them.
	NumbersAsText bool

	classes []schema.Class
}

// Columns implements proxy.Sink.
func (r *Rows) Columns(columns []proxy.Column) error {
	r.JSON = (*buffers.Get().(*[]byte))[:0]
	r.classes = make([]schema.Class, len(columns))
	for i, c := range columns {
		if r.classes[i] = c.Class; r.NumbersAsText && render.Numeric(c.Class) {
			r.classes[i] = schema.Text
		}
	}
	return nil
}

// Row implements proxy.Sink.
func (r *Rows) Row(values [][]byte) error {
	out := r.JSON
	if len(out) > 0 {
		out = append(out, ',')
	}
	out = append(out, '[')
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = render.AppendValue(out, r.classes[i], value)
	}
	r.JSON = append(out, ']')
	return nil
}

// Into returns the parts of a JSON object that has object's fields, and then "rows".
func (r *Rows) Into(object []byte) [][]byte {
	return [][]byte{object[:len(object)-1], []byte(`,"rows":[`), r.JSON, []byte("]}")}
}

// Release gives up JSON, for another result to use.
func (r *Rows) Release() {
	if buffer := r.JSON; cap(buffer) > 0 && cap(buffer) <= maxPooled {
		buffers.Put(&buffer)
	}
	r.JSON = nil
}
