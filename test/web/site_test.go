package web

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

const siteConfig = `
listen:
  postgres: ${POSTGRES_ADDR}
  mysql: ${MYSQL_ADDR}
  http: ${HTTP_ADDR}
  hosts: [sluice.example.test]
  sign_on: {header: X-User, peers: [%[3]s]}
databases:
  shop: {url: %[1]q, knowledge: %[2]q}
users:
  ana: {password: ana, token: ana-token, role: analyst, attributes: {tenant: 1}}
  ben: {password: "bén:1", role: analyst, attributes: {tenant: 2}}
  tim: {password: tim, role: hurried}
  olivia: {password: olivia, token: olivia-token, role: owner, operator: true}
roles:
  analyst:
    limits: {rows: 1000, scan_rows: 200000}
    databases:
      shop:
        allow: ["*"]
        deny: [staff_salaries]
        tables:
          customers: {hide: [ssn], mask: {email: redact}, filter: "tenant_id = :tenant"}
  hurried:
    limits: {time: 300ms, model_calls: 1}
    databases: {shop: {allow: ["*"]}}
  owner:
    limits: {time: 5m}
    databases: {shop: {allow: ["*"]}}
%[4]s`

const siteKnowledge = "## Range\n\nThe range is every row of products.\n\n" +
	"Q: products by category\n```sql\nSELECT category, count(*) AS products FROM products GROUP BY category ORDER BY 1\n```\n\n" +
	"## Pay\n\nThe payroll is the sum of `staff_salaries.salary`.\n"

// site is a running sluice with a scripted model.
type site struct {
	*testserver.Sluice
	t      *testing.T
	engine schema.Engine
	model  *testmodel.Model
	client *http.Client
	url    string
	// spec is the OpenAPI document, and schemas those of its parts that have been used.
	spec    document
	schemas map[string]*jsonschema.Resolved
}

// options change siteConfig.
type options struct{ signOnPeers, more string }

func newSite(t *testing.T, engine schema.Engine, o options) *site {
	knowledge := filepath.Join(t.TempDir(), "shop.md")
	check(t, os.WriteFile(knowledge, []byte(siteKnowledge), 0o600))
	url := testserver.Shared(t, engine).ShopURL()
	return serve(t, engine, fmt.Sprintf(siteConfig, url, knowledge, cmp.Or(o.signOnPeers, "127.0.0.2"), o.more))
}

func serve(t *testing.T, engine schema.Engine, config string) *site {
	s := &site{t: t, engine: engine, model: testmodel.Start(t), client: &http.Client{Transport: &http.Transport{}}}
	s.Sluice = testserver.Serve(t, config, s.model.Env()...)
	s.url = "http://" + s.HTTP
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

func overEngines(t *testing.T, test func(t *testing.T, s *site)) {
	t.Parallel()
	testserver.OverEngines(t, func(t *testing.T, engine schema.Engine) { test(t, newSite(t, engine, options{})) })
}

func (s *site) pick(postgres, mysql string) string {
	return testserver.Pick(s.engine, postgres, mysql)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// object is a JSON body.
type object = map[string]any

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// The Authorization headers of the users.
var ana, ben, tim, olivia = basic("ana", "ana"), basic("ben", "bén:1"), basic("tim", "tim"), "Bearer olivia-token"

// document is JSON that a test looks into.
type document struct {
	t    *testing.T
	text string
}

func (d document) get(path string) gjson.Result { return gjson.Get(d.text, path) }

// has takes pairs of a path and the JSON that must be there.
func (d document) has(pairs ...string) document {
	d.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := d.get(pairs[i]).Raw; got != pairs[i+1] {
			d.t.Errorf("%s is %s, want %s, in %.1500s", pairs[i], got, pairs[i+1], d.text)
		}
	}
	return d
}

func (d document) says(words ...string) document { d.t.Helper(); return d.mentions(true, words) }

func (d document) omits(words ...string) document { d.t.Helper(); return d.mentions(false, words) }

func (d document) mentions(want bool, words []string) document {
	d.t.Helper()
	for _, word := range words {
		if strings.Contains(d.text, word) != want {
			d.t.Errorf("%q should be there: %t, in %.1500s", word, want, d.text)
		}
	}
	return d
}

func (d document) history() json.RawMessage { return json.RawMessage(d.get("history").Raw) }

type response struct {
	document
	status int
	header http.Header
}

func (r response) is(status int) document {
	r.t.Helper()
	if r.status != status {
		r.t.Errorf("the status is %d, want %d: %.1500s", r.status, status, r.text)
	}
	return r.document
}

// raw sends a request as it is. Headers come as pairs.
func (s *site) raw(method, path, body string, headers ...string) response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	check(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	got, err := s.client.Do(request)
	check(s.t, err)
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	check(s.t, err)
	return response{document{s.t, string(text)}, got.StatusCode, got.Header}
}

// call uses an operation of the served OpenAPI document, and holds both sides to
// it. Its path's {parameter}, if any, is argument.
func (s *site) call(login, operation, argument string, body object, headers ...string) response {
	s.t.Helper()
	if s.schemas == nil {
		s.spec, s.schemas = s.raw("GET", "/v1/openapi.json", "").is(200), map[string]*jsonschema.Resolved{}
	}
	method, path, _ := strings.Cut(operation, " ")
	described := s.spec.get("paths." + gjson.Escape(path) + "." + strings.ToLower(method))
	if !described.Exists() {
		s.t.Fatalf("the document lacks %s", operation)
	}
	var sent []byte
	if body != nil {
		sent, _ = json.Marshal(body)
		s.conforms(described.Get(`requestBody.content.application/json.schema`), sent)
	}
	if open := strings.Index(path, "{"); open >= 0 {
		path, argument = path[:open]+argument+path[strings.Index(path, "}")+1:], ""
	}
	r := s.raw(method, path+argument, string(sent), append(headers, "Authorization", login, "Content-Type", "application/json")...)
	expected := described.Get("responses." + strconv.Itoa(r.status))
	if r.status >= 400 {
		if expected = described.Get("responses.default"); expected.Get("$ref").Exists() {
			expected = s.spec.get("components.responses.Refused")
		}
	}
	mediaType, _, _ := strings.Cut(r.header.Get("Content-Type"), ";")
	content := expected.Get("content." + mediaType + ".schema")
	if !expected.Exists() || r.text != "" && !content.Exists() {
		s.t.Fatalf("%s has no response %d of type %s", operation, r.status, mediaType)
	}
	if mediaType == "application/json" {
		s.conforms(content, []byte(r.text))
	}
	return r
}

func (s *site) conforms(part gjson.Result, value []byte) {
	s.t.Helper()
	if s.schemas[part.Raw] == nil {
		whole := fmt.Appendf(nil, `{"allOf": [%s], "$defs": %s}`, part.Raw, s.spec.get("components.schemas").Raw)
		var rules jsonschema.Schema
		check(s.t, json.Unmarshal(bytes.ReplaceAll(whole, []byte("#/components/schemas/"), []byte("#/$defs/")), &rules))
		resolved, err := rules.Resolve(nil)
		check(s.t, err)
		s.schemas[part.Raw] = resolved
	}
	var instance any
	check(s.t, json.Unmarshal(value, &instance))
	if err := s.schemas[part.Raw].Validate(instance); err != nil {
		s.t.Errorf("%.1000s does not fit the OpenAPI document: %.1500v", value, err)
	}
}

func (s *site) query(login string, body object, headers ...string) response {
	s.t.Helper()
	return s.call(login, "POST /v1/query", "", body, headers...)
}

func (s *site) sql(login, text string) response {
	s.t.Helper()
	return s.query(login, object{"database": "shop", "sql": text})
}
