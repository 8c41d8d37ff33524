// Package model calls OpenAI-compatible endpoints, and absorbs their differences.
//
// A Client serves one Endpoint: Chat for completions, Embed for vectors. It
// learns which request fields its endpoint rejects and stops sending them. A
// Chain tries a fallback when the first endpoint fails. No error holds a key.
package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// OpenAI is the base URL of an Endpoint that names none.
const OpenAI = "https://api.openai.com/v1"

// Endpoint is one model at one server.
type Endpoint struct {
	Name    string `yaml:"name"`
	BaseURL string `yaml:"base_url"`
	APIKey  string `yaml:"api_key"`
	Price   Price  `yaml:"price"`
	// Timeout bounds one call, its retries included. Zero leaves it to the context.
	Timeout time.Duration `yaml:"timeout"`
}

// URL is the base URL without a final slash.
func (e Endpoint) URL() string { return strings.TrimRight(cmp.Or(e.BaseURL, OpenAI), "/") }

// Host is the server's host and port, which are safe to show.
func (e Endpoint) Host() string {
	u, err := url.Parse(e.URL())
	if err != nil {
		return ""
	}
	return u.Host
}

// Validate reports a setting that cannot work.
func (e Endpoint) Validate() error {
	u, err := url.Parse(e.URL())
	switch {
	case e.Name == "":
		return errors.New("name is missing: set it to the model's name")
	case err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("base_url must be an http:// or https:// URL, such as " + OpenAI)
	case u.User != nil || u.RawQuery != "":
		return errors.New("base_url must hold no login and no query: put the key in api_key")
	case strings.HasSuffix(u.Path, "/chat/completions"):
		return errors.New("base_url must end before /chat/completions, such as " + OpenAI)
	case strings.ContainsFunc(strings.TrimSpace(e.APIKey), unicode.IsControl):
		return errors.New("api_key holds a line break or another control character")
	case e.Price.Input < 0 || e.Price.Output < 0 || e.Timeout < 0:
		return errors.New("price and timeout cannot be negative")
	}
	return nil
}

// Price is in dollars for a million tokens.
type Price struct {
	Input  float64 `yaml:"input"`
	Output float64 `yaml:"output"`
}

// Of is the cost of a call, in dollars.
func (p Price) Of(input, output int) float64 {
	return (float64(input)*p.Input + float64(output)*p.Output) / 1e6
}

// Role says who wrote a Message.
type Role string

// The roles.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	ToolReply Role = "tool"
)

// Message is one turn of a conversation.
type Message struct {
	Role      Role       `json:"role"`
	Content   string     `json:"content"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// CallID is the ToolCall that a ToolReply answers.
	CallID string `json:"call_id,omitempty"`
}

// Tool is a function of one string that the model may call.
type Tool struct{ Name, Description, Parameter string }

// ToolCall is the model's request to run a Tool. Arguments is a JSON object.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Request asks for one JSON object.
type Request struct {
	Messages []Message
	// Schema describes the object. Endpoints may ignore it, so Messages must too.
	Schema json.RawMessage
	// Tools are left out for an endpoint that rejects them.
	Tools     []Tool
	MaxTokens int
}

// Tokens estimates the size of the prompt.
func (r Request) Tokens() int {
	total := 0
	for _, m := range r.Messages {
		total += Tokens(m.Content) + 4
		for _, call := range m.ToolCalls {
			total += Tokens(call.Arguments)
		}
	}
	return total
}

// Tokens estimates a text's tokens, rather too many than too few.
func Tokens(text string) int { return (len(text) + 2) / 3 }

// Reply is one completion. It is also the stored form of one.
type Reply struct {
	Model string `json:"model"`
	// Content is the answer, without the model's reasoning.
	Content   string     `json:"content"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// CutOff is set where the output limit ended the reply, so Content is no answer.
	CutOff bool `json:"cut_off,omitempty"`
	// Window is set where the endpoint silently dropped part of the prompt: it
	// is the tokens that were kept, and Content is no answer.
	Window int `json:"window,omitempty"`
	// The token counts are estimates where the endpoint reports none.
	InputTokens  int     `json:"input_tokens"`
	OutputTokens int     `json:"output_tokens"`
	Dollars      float64 `json:"dollars"`
}

// Fault is the kind of a failed call. It labels metrics.
type Fault string

// The faults.
const (
	Unreachable Fault = "unreachable"
	TimedOut    Fault = "timeout"
	BadKey      Fault = "bad_key"
	NotFound    Fault = "not_found"
	RateLimited Fault = "rate_limited"
	TooLong     Fault = "prompt_too_long"
	Rejected    Fault = "rejected"
	ServerFault Fault = "server_error"
	Garbled     Fault = "garbled"
)

var advice = map[Fault]string{
	Unreachable: "cannot be reached; check model.base_url and that the server is running",
	TimedOut:    "did not answer in time; try again, or raise model.budget.time",
	BadKey:      "did not accept the key; check model.api_key or OPENAI_API_KEY",
	NotFound:    "was not found; check model.name, and that model.base_url ends as the provider says, usually in /v1",
	RateLimited: "is over its provider's rate or quota; try again later",
	TooLong:     "has too small a context for the prompt; raise the server's context size or lower model.schema_tokens",
	Rejected:    "rejected the request",
	ServerFault: "failed; try again later",
	Garbled:     "sent something that is not the API's reply; check model.base_url",
}

// Error is a failed call. Its text is safe to show to the asker.
type Error struct {
	Fault Fault
	// Detail is the endpoint's own explanation, shortened and without the key.
	Detail      string
	Model, Host string
}

func (e *Error) Error() string {
	text := fmt.Sprintf("the model %s at %s %s", e.Model, e.Host, advice[e.Fault])
	if e.Detail != "" {
		text += " (" + e.Detail + ")"
	}
	return text
}

// FaultOf returns the fault of an *Error, and "" for any other error.
func FaultOf(err error) Fault {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Fault
	}
	return ""
}
