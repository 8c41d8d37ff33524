package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/caller"
	"github.com/sluice/sluice/policy"
)

const (
	maxBody = 4 << 20
	// bodyTime is for sending a request's body, and replyTime for reading a response.
	bodyTime  = 30 * time.Second
	replyTime = 2 * time.Minute

	jsonType = "application/json"
)

// The rules of refusals that have a status of their own.
const (
	ruleMissing = "request.missing"
	ruleMethod  = "request.method"
	ruleType    = "request.type"
	ruleSize    = "request.size"
	ruleSlow    = "request.time"
)

var statusByRule = map[string]int{
	ruleMissing:          http.StatusNotFound,
	ruleMethod:           http.StatusMethodNotAllowed,
	ruleType:             http.StatusUnsupportedMediaType,
	ruleSize:             http.StatusRequestEntityTooLarge,
	ruleSlow:             http.StatusRequestTimeout,
	"login.rate":         http.StatusTooManyRequests,
	"limits.connections": http.StatusTooManyRequests,
	"nlq.rate":           http.StatusTooManyRequests,
	"nlq.spend":          http.StatusTooManyRequests,
}

var statusByCause = map[string]int{
	policy.BadLogin.String():    http.StatusUnauthorized,
	policy.Write.String():       http.StatusForbidden,
	policy.Denied.String():      http.StatusForbidden,
	policy.NoDatabase.String():  http.StatusNotFound,
	policy.Cancelled.String():   http.StatusConflict,
	policy.OverBudget.String():  http.StatusUnprocessableEntity,
	policy.OverLimit.String():   http.StatusUnprocessableEntity,
	policy.Clarify.String():     http.StatusUnprocessableEntity,
	policy.NoAnswer.String():    http.StatusUnprocessableEntity,
	caller.Internal:             http.StatusInternalServerError,
	policy.ModelFailed.String(): http.StatusBadGateway,
	policy.Busy.String():        http.StatusServiceUnavailable,
	policy.Unavailable.String(): http.StatusServiceUnavailable,
	policy.Shutdown.String():    http.StatusServiceUnavailable,
	policy.OverTime.String():    http.StatusGatewayTimeout,
}

func statusOf(f *caller.Failure) int {
	switch {
	case statusByRule[f.Rule] != 0:
		return statusByRule[f.Rule]
	case statusByCause[f.Cause] != 0:
		return statusByCause[f.Cause]
	// The rest are the database's own errors, and mistakes in the request.
	case f.SQLState == policy.Write.SQLState() || f.SQLState == policy.Denied.SQLState():
		return http.StatusForbidden
	case len(f.SQLState) == 5 && strings.Contains("08 40 53 55 57 58 XX", f.SQLState[:2]):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// refuse sends a document that holds a failure.
func refuse[T any](w http.ResponseWriter, r *http.Request, f *caller.Failure, document T) {
	status := statusOf(f)
	switch status {
	case http.StatusUnauthorized:
		// The console has a form of its own, which a browser's Basic prompt would cover.
		if r.Header.Get("X-Requested-With") == "" {
			w.Header().Add("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
		}
		w.Header().Add("WWW-Authenticate", `Bearer realm="sluice"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "10")
	}
	body, _ := json.Marshal(document) // these documents hold nothing that JSON lacks
	send(w, status, jsonType, body, newline)
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	f := caller.FailureOf(err)
	refuse(w, r, f, map[string]*caller.Failure{"error": f})
}

var newline = []byte("\n")

func sendJSON[T any](w http.ResponseWriter, document T) error {
	body, err := json.Marshal(document)
	if err == nil {
		send(w, http.StatusOK, jsonType, body, newline)
	}
	return err
}

func send(w http.ResponseWriter, status int, contentType string, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(length))
	w.WriteHeader(status)
	for _, part := range parts {
		if _, err := (patient{w}).Write(part); err != nil {
			return // the client has gone
		}
	}
}

// patient gives a client replyTime to take each write.
type patient struct{ http.ResponseWriter }

func (p patient) Write(data []byte) (int, error) {
	_ = http.NewResponseController(p.ResponseWriter).SetWriteDeadline(time.Now().Add(replyTime)) // Write reports it
	return p.ResponseWriter.Write(data)
}

func (p patient) Unwrap() http.ResponseWriter { return p.ResponseWriter }

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	var body []byte
	var err error
	if r.ContentLength <= maxBody {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge || r.ContentLength > maxBody:
		return nil, policy.Refuse(policy.OverLimit, ruleSize,
			"the request is larger than %s; send less, or use a SQL client", humanize.IBytes(maxBody))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, policy.Refuse(policy.OverTime, ruleSlow, "the request took over %s to arrive; send it again", bodyTime)
	case err != nil:
		return nil, caller.Invalid("the request's body is not whole: %v", err)
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // a closed connection has none
	return body, nil
}

// bufferBody reads the body under the API's limits, for another handler.
func bufferBody(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r)
	if err == nil { // net/http must still see a body that was left unread, or it waits for the rest
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return err
}

// decode reads one JSON object. An unknown field is an error, so that a
// misspelt "execute" runs nothing and a "role" is never thought to count.
func decode[T any](w http.ResponseWriter, r *http.Request, into *T) error {
	if given := r.Header.Get("Content-Type"); given != "" {
		if mediaType, _, _ := mime.ParseMediaType(given); mediaType != jsonType {
			return policy.Refuse(policy.Unsupported, ruleType, "send JSON, with the header Content-Type: %s", jsonType)
		}
	}
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	if !utf8.Valid(body) {
		return caller.Invalid("the body is not UTF-8; encode it so")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		if field == "" {
			return caller.Invalid("the body must be one JSON object")
		}
		return caller.Invalid("%q cannot be that JSON %s; /v1/openapi.json has its type", field, wrong.Value)
	}
	switch {
	case policy.CauseOf(err) != 0:
		return err
	case err != nil:
		return caller.Invalid("cannot read the body (%v); /v1/openapi.json describes it", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return caller.Invalid("the body must be one JSON object, with nothing after it")
	}
	return nil
}
