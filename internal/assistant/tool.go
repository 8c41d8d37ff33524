package assistant

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/caller"
)

// textBudget is the bytes of a result, unless a query asks for more: about 10,000 tokens.
const textBudget = 32_000

// tool is one tool whose arguments are In. Its result is text, once, since a
// structured copy would double what the model must read.
type tool[In any] struct {
	name, title, description string
	// stores marks a tool that changes sluice's own store.
	stores bool
	run    func(ctx context.Context, c caller.Caller, in In) (string, error)
}

// told is the error of a tool whose text already says what went wrong.
type told struct{ text string }

func (t told) Error() string { return t.text }

var schemaOptions = &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[caller.Param](): {AnyOf: []*jsonschema.Schema{
		{Type: "string"}, {Type: "number"}, {Type: "boolean"}, {Type: "null"},
	}},
}}

func (t tool[In]) addTo(server *mcp.Server) {
	input, err := jsonschema.For[In](schemaOptions)
	if err != nil {
		panic(err) // In is fixed
	}
	mcp.AddTool(server, &mcp.Tool{
		Name: t.name, Title: t.title, Description: t.description, InputSchema: input,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !t.stores, DestructiveHint: new(false), OpenWorldHint: new(false)},
	}, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		from := ctx.Value(originKey{}).(origin)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(from.ctx, cancel)()
		text, err := t.call(ctx, from.Caller, in)
		if said, ok := errors.AsType[told](err); ok {
			text = said.text
		} else if err != nil {
			text = encode(map[string]*caller.Failure{"error": caller.FailureOf(err)})
		}
		content := &mcp.TextContent{Text: from.out.standIn(text)}
		return &mcp.CallToolResult{IsError: err != nil, Content: []mcp.Content{content}}, nil, nil
	})
}

// call confines a panic to one call, as net/http does for the API. The SDK would let it end the process.
func (t tool[In]) call(ctx context.Context, c caller.Caller, in In) (text string, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%s: panic: %v\n%s", t.name, fault, debug.Stack())
		}
	}()
	return t.run(ctx, c, in)
}

// encode writes compact JSON, in which SQL keeps its < and >.
func encode[T any](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // these documents hold nothing that JSON lacks
	return strings.TrimSuffix(text.String(), "\n")
}

// clip returns at most so many bytes of text, and whole characters.
func clip(text string, most int) string { return strings.ToValidUTF8(text[:min(len(text), most)], "") }

// fit joins as many items as the budget holds, and says how many it left out.
func fit(items []string, advice string) string {
	var text strings.Builder
	for i, item := range items {
		if text.Len()+len(item) > textBudget {
			if i == 0 {
				return clip(item, textBudget) + "\n[Cut here to fit. " + advice + "]"
			}
			fmt.Fprintf(&text, "[Cut: %d more are left out. %s]", len(items)-i, advice)
			break
		}
		text.WriteString(item + "\n")
	}
	return strings.TrimSpace(text.String())
}
