package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"
)

const (
	maxBody   = 32 << 20
	maxDetail = 240
)

// Client calls one endpoint. It is safe for concurrent use.
type Client struct {
	Endpoint

	http       *http.Client
	chat       openai.ChatCompletionService
	embeddings openai.EmbeddingService
	learned    atomic.Uint32 // quirks
	failedAt   atomic.Int64  // Unix nanoseconds
}

// New does not connect yet. It reads nothing from the environment but proxy
// settings, so one provider's key never goes to another.
func New(endpoint Endpoint) *Client {
	endpoint.APIKey = strings.TrimSpace(endpoint.APIKey)
	c := &Client{Endpoint: endpoint}
	c.http = &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     time.Minute,
		},
		// Prompts go only where the configuration says.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	options := []option.RequestOption{option.WithBaseURL(endpoint.URL() + "/"), option.WithHTTPClient(c.http)}
	if endpoint.APIKey != "" {
		options = append(options, option.WithAPIKey(endpoint.APIKey))
	}
	c.chat = openai.NewChatCompletionService(options...)
	c.embeddings = openai.NewEmbeddingService(options...)
	return c
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// post makes one request through send, with the library's retries, and returns
// the reply's JSON. Compatible servers stray from the library's reply types, in
// errors most of all, so the body is read here.
func (c *Client) post(ctx context.Context, send func(...option.RequestOption) error) (gjson.Result, error) {
	var (
		status     int
		retryAfter string
		body       []byte
	)
	capture := func(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		status = 0
		response, err := next(request)
		if err != nil {
			return nil, err
		}
		body, err = io.ReadAll(io.LimitReader(response.Body, maxBody))
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
		status, retryAfter = response.StatusCode, response.Header.Get("Retry-After")
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, nil
	}
	options := []option.RequestOption{option.WithMiddleware(capture), option.WithResponseBodyInto(new([]byte))}
	if deadline, ok := ctx.Deadline(); ok {
		// A Retry-After that leaves no time for the answer fails at once.
		options = append(options, option.WithMaxRetryDelay(max(time.Until(deadline)/2, time.Millisecond)))
	}
	err := send(options...)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return gjson.Result{}, c.fail(TimedOut, "")
	case err != nil && ctx.Err() != nil:
		return gjson.Result{}, ctx.Err()
	case status == 0:
		return gjson.Result{}, c.fail(Unreachable, rootCause(err))
	case status >= http.StatusMultipleChoices:
		return gjson.Result{}, c.httpError(status, retryAfter, body)
	case !gjson.ValidBytes(body):
		return gjson.Result{}, c.fail(Garbled, "")
	}
	reply := gjson.ParseBytes(body)
	if reply.Get("error").Type != gjson.Null {
		// Gateways send a provider's failure with status 200.
		return gjson.Result{}, c.httpError(cmp.Or(int(reply.Get("error.code").Int()), http.StatusBadGateway), "", body)
	}
	return reply, nil
}

func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprint(err)
}

var tooLong = regexp.MustCompile(
	`(?i)context.(length|size|window)|prompt is too long|too many (input )?tokens|maximum model length`)

func (c *Client) httpError(status int, retryAfter string, body []byte) *Error {
	detail := fmt.Sprintf("HTTP %d", status)
	explained := detail
	for _, path := range []string{"error.metadata.raw", "error.message", "error", "message", "detail"} {
		if text := gjson.GetBytes(body, path); text.Type == gjson.String {
			explained += ": " + text.Str
			break
		}
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// Providers quote part of a wrong key.
		return c.fail(BadKey, detail)
	case status == http.StatusTooManyRequests && retryAfter != "":
		return c.fail(RateLimited, detail+", Retry-After "+retryAfter)
	case status == http.StatusTooManyRequests || status == http.StatusPaymentRequired:
		return c.fail(RateLimited, explained)
	case status == http.StatusRequestEntityTooLarge || tooLong.Match(body):
		return c.fail(TooLong, detail)
	case status == http.StatusBadRequest || status == http.StatusUnprocessableEntity:
		return c.fail(Rejected, explained)
	case status < http.StatusInternalServerError:
		return c.fail(NotFound, explained)
	}
	return c.fail(ServerFault, explained)
}

func (c *Client) fail(fault Fault, detail string) *Error {
	if c.APIKey != "" {
		detail = strings.ReplaceAll(detail, c.APIKey, "[key]")
	}
	detail = strings.Join(strings.Fields(strings.ReplaceAll(detail, "\x00", "")), " ")
	if len(detail) > maxDetail {
		detail = detail[:maxDetail] + "…"
	}
	return &Error{Fault: fault, Detail: strings.ToValidUTF8(detail, ""), Model: c.Name, Host: c.Host()}
}

// bound applies the endpoint's own timeout.
func (c *Client) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, c.Timeout)
}

// Embed returns one vector for each text.
func (c *Client) Embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	ctx, cancel := c.bound(ctx)
	defer cancel()
	var used Reply
	ctx, end := c.observe(ctx, operationEmbed)
	defer func() { end(used, err) }()

	params := openai.EmbeddingNewParams{
		Model:          c.Name,
		Input:          openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: texts},
		EncodingFormat: openai.EmbeddingNewParamsEncodingFormatFloat,
	}
	body, err := c.post(ctx, func(options ...option.RequestOption) error {
		_, err := c.embeddings.New(ctx, params, options...)
		return err
	})
	if err != nil {
		return nil, err
	}
	used.InputTokens = int(max(body.Get("usage.prompt_tokens").Int(), 0))
	used.Dollars = c.Price.Of(used.InputTokens, 0)
	vectors = make([][]float32, len(texts))
	for position, item := range body.Get("data").Array() {
		if index := item.Get("index"); index.Exists() {
			position = int(index.Int())
		}
		if position < 0 || position >= len(texts) {
			return nil, c.fail(Garbled, "")
		}
		for _, number := range item.Get("embedding").Array() {
			vectors[position] = append(vectors[position], float32(number.Num))
		}
	}
	for _, vector := range vectors {
		if len(vector) < 2 || len(vector) != len(vectors[0]) {
			return nil, c.fail(Garbled, "")
		}
	}
	return vectors, nil
}
