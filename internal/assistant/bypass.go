package assistant

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"sync"
)

// bypass takes large texts around the SDK, whose nested marshalers scan a result
// three times more, which takes longer than the query did. The SDK gets a random
// stand-in, and Write puts the text back. Each Write must hold whole messages.
type bypass struct {
	out io.Writer

	mu sync.Mutex
	// held leads from a stand-in to its text, both as JSON strings.
	held map[string][]byte
}

func newBypass(out io.Writer) *bypass { return &bypass{out: out, held: map[string][]byte{}} }

// standIn returns what the SDK should send for text.
func (b *bypass) standIn(text string) string {
	if len(text) <= textBudget {
		return text
	}
	name := rand.Text()
	quoted, _ := json.Marshal(text) // a string always encodes
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held[`"`+name+`"`] = quoted
	return name
}

func (b *bypass) Write(messages []byte) (int, error) {
	whole := messages
	b.mu.Lock()
	for name, quoted := range b.held {
		if bytes.Contains(messages, []byte(name)) {
			whole = bytes.Replace(whole, []byte(name), quoted, 1)
			delete(b.held, name)
		}
	}
	b.mu.Unlock()
	if _, err := b.out.Write(whole); err != nil {
		return 0, err
	}
	return len(messages), nil
}

// Close leaves the writer beneath open.
func (*bypass) Close() error { return nil }

// bypassedResponse writes its body through a bypass.
type bypassedResponse struct {
	http.ResponseWriter
	body *bypass
}

func (r bypassedResponse) Write(data []byte) (int, error) { return r.body.Write(data) }

func (r bypassedResponse) Unwrap() http.ResponseWriter { return r.ResponseWriter }
