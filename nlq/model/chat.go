package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"
	"github.com/tidwall/gjson"
)

// quirks are the ways in which an endpoint needs a plainer request.
type quirks uint32

const (
	noSchema      quirks = 1 << iota // json_object in place of json_schema
	noFormat                         // no response_format at all
	noTemperature                    // reasoning models accept only their default
	otherLimit                       // the other one of max_tokens and max_completion_tokens
	noTools
)

// remedies pairs each quirk with the words of a rejection that calls for it.
// Gateways hide the reason, and then the remedies are tried in this order.
var remedies = []struct {
	quirk quirks
	words []string
}{
	{noSchema, []string{"response_format", "json_schema", "grammar"}},
	{noFormat, []string{"response_format", "json_object", "json_schema", "grammar"}},
	{noTemperature, []string{"temperature"}},
	{noTools, []string{"tool", "function"}},
	{otherLimit, []string{"max_tokens", "max_completion_tokens"}},
}

// remedy returns the next quirk to assume after a failure, or zero.
func remedy(failure *Error, assumed quirks) quirks {
	// llama.cpp reports a feature that it lacks as a server error.
	if failure.Fault != Rejected && failure.Fault != ServerFault {
		return 0
	}
	var guess quirks
	detail := strings.ToLower(failure.Detail)
	for _, r := range remedies {
		if assumed&r.quirk != 0 {
			continue
		}
		for _, word := range r.words {
			if strings.Contains(detail, word) {
				return r.quirk
			}
		}
		if failure.Fault == Rejected {
			guess = cmp.Or(guess, r.quirk)
		}
	}
	return guess
}

// Chat returns one completion. The error is an *Error, or the context's if it
// was cancelled.
func (c *Client) Chat(ctx context.Context, request Request) (reply Reply, err error) {
	ctx, cancel := c.bound(ctx)
	defer cancel()
	ctx, end := c.observe(ctx, operationChat)
	defer func() { end(reply, err) }()

	var unused quirks
	if len(request.Tools) == 0 {
		unused = noTools
	}
	assumed := quirks(c.learned.Load())
	for {
		params := c.params(request, assumed)
		body, err := c.post(ctx, func(options ...option.RequestOption) error {
			_, err := c.chat.New(ctx, params, options...)
			return err
		})
		if err == nil {
			c.learned.Store(uint32(assumed))
			return c.read(request, body)
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok {
			return Reply{}, err
		}
		next := remedy(failure, assumed|unused)
		if next == 0 {
			// What was learned may no longer hold, as when the server was replaced.
			if failure.Fault == Rejected {
				c.learned.Store(0)
			}
			return Reply{}, err
		}
		assumed |= next
	}
}

func (c *Client) params(request Request, assumed quirks) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: c.Name}
	for _, m := range request.Messages {
		params.Messages = append(params.Messages, m.param())
	}
	if assumed&noTemperature == 0 {
		params.Temperature = openai.Float(0)
	}
	// Some servers silently ignore the newer name, so it goes first only to OpenAI.
	if (c.URL() == OpenAI) == (assumed&otherLimit == 0) {
		params.MaxCompletionTokens = openai.Int(int64(request.MaxTokens))
	} else {
		params.MaxTokens = openai.Int(int64(request.MaxTokens))
	}
	if assumed&noTools == 0 {
		for _, tool := range request.Tools {
			params.Tools = append(params.Tools, tool.param())
		}
	}
	switch {
	case len(params.Tools) > 0:
		// Servers that enforce a format by grammar could never call a tool.
	case assumed&noSchema == 0:
		params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{
				Name: "reply", Strict: openai.Bool(true), Schema: request.Schema,
			},
		}
	case assumed&noFormat == 0:
		params.ResponseFormat.OfJSONObject = &shared.ResponseFormatJSONObjectParam{}
	}
	return params
}

func (m Message) param() openai.ChatCompletionMessageParamUnion {
	switch m.Role {
	case System:
		return openai.SystemMessage(m.Content)
	case User:
		return openai.UserMessage(m.Content)
	case ToolReply:
		return openai.ToolMessage(m.Content, m.CallID)
	}
	var said openai.ChatCompletionAssistantMessageParam
	if m.Content != "" {
		said.Content.OfString = openai.String(m.Content)
	}
	for _, call := range m.ToolCalls {
		said.ToolCalls = append(said.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{
					Name: call.Name, Arguments: call.Arguments,
				},
			},
		})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &said}
}

func (t Tool) param() openai.ChatCompletionToolUnionParam {
	return openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
		Name:        t.Name,
		Description: openai.String(t.Description),
		Parameters: shared.FunctionParameters{
			"type":                 "object",
			"properties":           map[string]map[string]string{t.Parameter: {"type": "string"}},
			"required":             []string{t.Parameter},
			"additionalProperties": false,
		},
	})
}

func (c *Client) read(request Request, body gjson.Result) (Reply, error) {
	message := body.Get("choices.0.message")
	if !message.IsObject() {
		return Reply{}, c.fail(Garbled, "")
	}
	reply := Reply{
		Model:        c.Name,
		Content:      content(message),
		CutOff:       body.Get("choices.0.finish_reason").Str == "length",
		InputTokens:  int(body.Get("usage.prompt_tokens").Int()),
		OutputTokens: int(body.Get("usage.completion_tokens").Int()),
	}
	for i, call := range message.Get("tool_calls").Array() {
		reply.ToolCalls = append(reply.ToolCalls, ToolCall{
			ID:        cmp.Or(call.Get("id").String(), fmt.Sprintf("call_%d_%d", len(request.Messages), i)),
			Name:      call.Get("function.name").String(),
			Arguments: call.Get("function.arguments").String(),
		})
	}
	if truncated(reply.InputTokens, request.Tokens()) {
		reply.Window = reply.InputTokens
	}
	if reply.InputTokens <= 0 {
		reply.InputTokens = request.Tokens()
	}
	if reply.OutputTokens <= 0 {
		reply.OutputTokens = Tokens(message.Raw)
	}
	reply.Dollars = c.Price.Of(reply.InputTokens, reply.OutputTokens)
	return reply, nil
}

// content finds the answer in a message: it may come in parts, after the
// model's thoughts, or in a field meant for those thoughts.
func content(message gjson.Result) string {
	text := message.Get("content").Str
	for _, part := range message.Get(`content.#(type=="text")#.text`).Array() {
		text += part.Str
	}
	if strings.TrimSpace(text) == "" {
		text = cmp.Or(message.Get("reasoning_content").Str, message.Get("reasoning").Str)
	}
	text = strings.TrimSpace(text)
	if gjson.Valid(text) {
		return text // a tag inside the answer is only text
	}
	// Some chat templates put the opening tag in the prompt.
	if _, answer, closed := strings.Cut(text, "</think>"); closed {
		return strings.TrimSpace(answer)
	}
	answer, _, _ := strings.Cut(text, "<think>")
	return answer
}

// truncated recognises a server that cut the prompt to its context and said
// nothing, as Ollama does. A low count alone is no proof, since prompt caches
// also lower it; one that fills a usual context size exactly is.
func truncated(reported, estimated int) bool {
	const slack = 16
	for window := 1024; window < estimated*4/5; window *= 2 {
		if reported >= window-slack && reported <= window+slack {
			return true
		}
	}
	return false
}
