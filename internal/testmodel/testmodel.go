// Package testmodel is a scripted OpenAI-compatible endpoint for tests. It
// shows that requests and replies travel rightly, never that a model is accurate.
package testmodel

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Name is the one model that the endpoint lists.
const Name = "scripted"

// The usage that every reply reports.
const (
	PromptTokens     = 100
	CompletionTokens = 20
)

// Reply is one scripted reply.
type Reply struct {
	// Content is the assistant's message; with a Status, the error's message.
	Content string
	// Status, if set, makes the reply an HTTP error.
	Status int
	// Hang withholds the reply until the client gives up or the test ends.
	Hang bool
	// Tool, if set, is called with Content as its arguments.
	Tool string
}

// Answer is a confident answer.
func Answer(sql string, assumptions ...string) Reply {
	return decision(outcome{Decision: "answer", SQL: sql, Assumptions: assumptions, Confidence: 0.9})
}

// Clarify asks the user a question.
func Clarify(question string) Reply {
	return decision(outcome{Decision: "clarify", Question: question})
}

// Probe calls the tool that runs a query.
func Probe(sql string) Reply {
	arguments, _ := json.Marshal(map[string]string{"sql": sql}) // strings always encode
	return Reply{Tool: "run_query", Content: string(arguments)}
}

// Refuse declines to answer.
func Refuse(reason string) Reply { return decision(outcome{Decision: "refuse", Reason: reason}) }

// outcome leaves out what does not apply, as a model without a schema does.
type outcome struct {
	Decision    string   `json:"decision"`
	SQL         string   `json:"sql,omitempty"`
	Assumptions []string `json:"assumptions,omitempty"`
	Confidence  float64  `json:"confidence,omitempty"`
	Question    string   `json:"clarifying_question,omitempty"`
	Reason      string   `json:"refusal_reason,omitempty"`
}

func decision(o outcome) Reply {
	content, _ := json.Marshal(o) // strings and a finite number always encode
	return Reply{Content: string(content)}
}

// Request is one recorded call of chat completions.
type Request struct {
	Model    string      `json:"model"`
	Messages []Message   `json:"messages"`
	Header   http.Header `json:"-"`
	Body     string      `json:"-"`
}

// Message is one message of a request.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Text returns the content of all messages.
func (r Request) Text() string {
	var text strings.Builder
	for _, message := range r.Messages {
		text.WriteString(message.Content + "\n")
	}
	return text.String()
}

// Last returns the content of the last message.
func (r Request) Last() string { return r.Messages[len(r.Messages)-1].Content }

// Model is a running endpoint. It is safe for concurrent use.
type Model struct {
	// URL is the base URL, ending in /v1.
	URL string

	t    testing.TB
	done chan struct{}

	abandoned atomic.Int64

	mu       sync.Mutex
	queue    []Reply
	respond  func(Request) Reply
	requests []Request
	embedded []string
}

// Start serves the replies in order until the test ends. A call beyond them
// fails the test, unless Respond was used.
func Start(t testing.TB, replies ...Reply) *Model {
	m := &Model{t: t, done: make(chan struct{}), queue: replies}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", m.complete)
	mux.HandleFunc("POST /v1/embeddings", m.embed)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		send(w, http.StatusOK, object{"object": "list", "data": []object{{"id": Name, "object": "model"}}})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		close(m.done)
		server.Close()
	})
	m.URL = server.URL + "/v1"
	return m
}

// Env returns the variables that point sluice at the endpoint.
func (m *Model) Env() []string {
	return []string{"OPENAI_BASE_URL=" + m.URL, "OPENAI_API_KEY=test-key", "SLUICE_MODEL=" + Name}
}

// Queue adds replies.
func (m *Model) Queue(replies ...Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue = append(m.queue, replies...)
}

// Respond has the function answer whenever no reply is queued. It may block,
// and may be called concurrently.
func (m *Model) Respond(respond func(Request) Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.respond = respond
}

// Requests returns the calls so far.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Abandoned counts the hanging calls that the client gave up.
func (m *Model) Abandoned() int { return int(m.abandoned.Load()) }

// record notes a request and returns what answers it.
func (m *Model) record(request Request) func(Request) Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, request)
	if len(m.queue) == 0 && m.respond != nil {
		return m.respond
	}
	reply := Reply{Status: http.StatusBadRequest, Content: "no reply is scripted"}
	if len(m.queue) > 0 {
		reply, m.queue = m.queue[0], m.queue[1:]
	} else {
		m.t.Errorf("testmodel: no reply is scripted for call %d: %.300s", len(m.requests), request.Last())
	}
	return func(Request) Reply { return reply }
}

func (m *Model) complete(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client went away
	}
	request := Request{Header: r.Header, Body: string(body)}
	if err := json.Unmarshal(body, &request); err != nil || len(request.Messages) == 0 {
		m.t.Errorf("testmodel: not a chat completion request (%v): %.300s", err, body)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	reply := m.record(request)(request)
	switch {
	case reply.Hang:
		select {
		case <-r.Context().Done():
			m.abandoned.Add(1)
		case <-m.done:
		}
		panic(http.ErrAbortHandler)
	case reply.Status != 0:
		w.Header().Set("Retry-After-Ms", "1")
		send(w, reply.Status, object{"error": object{"message": cmp.Or(reply.Content, http.StatusText(reply.Status))}})
	default:
		send(w, http.StatusOK, object{
			"id": "chatcmpl-test", "object": "chat.completion", "model": request.Model,
			"choices": []object{reply.choice()},
			"usage": object{
				"prompt_tokens": PromptTokens, "completion_tokens": CompletionTokens,
				"total_tokens": PromptTokens + CompletionTokens,
			},
		})
	}
}

// Embedded returns the texts that were sent for embedding.
func (m *Model) Embedded() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.embedded)
}

// embed puts the texts that hold "vessel" or "ship" close together, and apart from all others.
func (m *Model) embed(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	m.mu.Lock()
	m.embedded = append(m.embedded, request.Input...)
	m.mu.Unlock()
	var data []object
	for _, text := range request.Input {
		vector := []float32{0, 1}
		if strings.Contains(text, "vessel") || strings.Contains(text, "ship") {
			vector = []float32{1, 0}
		}
		data = append(data, object{"embedding": vector})
	}
	send(w, http.StatusOK, object{"data": data})
}

func (r Reply) choice() object {
	if r.Tool == "" {
		return object{"index": 0, "finish_reason": "stop", "message": Message{Role: "assistant", Content: r.Content}}
	}
	call := object{"id": "call", "type": "function", "function": object{"name": r.Tool, "arguments": r.Content}}
	return object{
		"index": 0, "finish_reason": "tool_calls", "message": object{"role": "assistant", "tool_calls": []object{call}},
	}
}

// object is a JSON object.
type object map[string]any

func send(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client went away
}
