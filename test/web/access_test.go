package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

func (s *site) me(headers ...string) response {
	s.t.Helper()
	return s.raw("GET", "/v1/me", "", headers...)
}

func TestLogins(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.Postgres, options{})
	s.me("Authorization", "bearer ana-token").is(200).has("user", `"ana"`)
	spec := s.raw("GET", "/v1/openapi.json", "").is(200)
	s.raw("POST", "/mcp", "{}").is(401)
	for path, operations := range spec.get("paths").Map() {
		for method := range operations.Map() {
			r := s.raw(strings.ToUpper(method), path, "")
			if r.is(401); !strings.HasPrefix(r.header.Get("WWW-Authenticate"), "Basic") {
				t.Errorf("%s has no challenge", path)
			}
		}
	}
	wrong := s.me("Authorization", basic("ana", "nope")).is(401).has("error.sqlstate", `"28P01"`)
	if unknown := s.me("Authorization", basic("eve", "nope")); unknown.text != strings.ReplaceAll(wrong.text, "ana", "eve") {
		t.Errorf("an unknown user gets %s, a wrong password %s", unknown.text, wrong.text)
	}
	for _, login := range []string{"Bearer", "Bearer ana", basic("ana", ""), basic("", ""), basic("ana", "ana-token"), "Basic !"} {
		s.me("Authorization", login).is(401)
	}
	s.me("X-User", "olivia").is(401)
	s.me("X-User", "olivia", "X-Forwarded-For", "127.0.0.2", "Authorization", ana).is(200).has("user", `"ana"`)

	block := testserver.Command(t, "block", "user", "olivia", "--config", s.ConfigFile)
	block.Env = s.Cmd.Env
	if output, err := block.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	s.call(olivia, "GET /v1/traffic", "", nil).is(403).says("blocked")
}

func TestWrongTokensAreSlowed(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.Postgres, options{})
	s.me("Authorization", olivia).is(200)
	for range 7 {
		s.me("Authorization", "Bearer wrong").is(401)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var tries sync.WaitGroup
	var refused atomic.Bool
	for range 60 {
		tries.Go(func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/v1/me", nil)
			request.Header.Set("Authorization", "Bearer wrong")
			if r, err := s.client.Do(request); err == nil && r.Body.Close() == nil && r.StatusCode == http.StatusTooManyRequests {
				refused.Store(true)
				cancel()
			}
		})
	}
	if tries.Wait(); !refused.Load() {
		t.Error("no attempt was turned away")
	}
	s.me("Authorization", olivia).is(200)
}

func TestSignOnOverTLS(t *testing.T) {
	t.Parallel()
	certificate := testserver.NewCertificate(t)
	s := newSite(t, schema.Postgres, options{
		signOnPeers: "127.0.0.1", more: fmt.Sprintf("tls: {cert: %q, key: %q}", certificate.CertFile, certificate.KeyFile),
	})
	s.me("Authorization", ana).is(400)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate.CertPEM)
	s.url, s.client.Transport = "https://"+s.HTTP, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	s.me("X-User", "ben").is(200).has("user", `"ben"`)
	s.me("X-User", "eve").is(401)
	s.me("X-User", "ben", "X-User", "olivia").is(401)
	s.me("X-User", "").is(401)
	s.me("Authorization", ana).is(200).has("user", `"ana"`)
}

func TestOtherSitesAreTurnedAway(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.Postgres, options{})
	for _, path := range []string{"/v1/query", "/v1/feedback", "/mcp"} {
		for _, header := range [][]string{
			{"Origin", "https://other.example.test"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"},
			{"Host", "other.example.test"}, {"Host", "localhost.example.test:8432"},
		} {
			s.raw("POST", path, `{"sql": "SELECT 1"}`, header[0], header[1], "Authorization", ana).is(403)
		}
	}
	s.raw("GET", "/", "", "Host", "other.example.test").is(403).says("listen.hosts")
	for _, host := range []string{"localhost:8432", "[::1]:8432", "sluice", "Sluice.example.test:80"} {
		s.query(ana, object{"sql": "SELECT 1"}, "Host", host, "Origin", "http://"+host).is(200)
	}
	page := s.raw("GET", "/", "")
	page.is(200).says("app.js")
	document{t, page.header.Get("Content-Security-Policy")}.says("default-src 'none'", "frame-ancestors 'none'").omits("unsafe")
	s.raw("GET", "/demo.json", "").is(200).has("@this", "null")
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.Postgres, options{})
	post := func(body string, headers ...string) response {
		return s.raw("POST", "/v1/query", body, append(headers, "Authorization", ana)...)
	}
	for body, word := range map[string]string{
		``: "cannot read", `{`: "cannot read", `[]`: "object", `null`: "either", `{}`: "either", `{"question": " "}`: "either",
		`{"sql": "SELECT 1"} {}`:                       "nothing after",
		`{"sql": 1}`:                                   "sql",
		`{"sql": "SELECT 1", "question": "one"}`:       "either",
		`{"sql": "SELECT 1", "role": "owner"}`:         "role",
		`{"sql": "SELECT 1", "execute": "no"}`:         "execute",
		`{"sql": "SELECT 1", "max_rows": -1}`:          "max_rows",
		`{"sql": "SELECT 1", "format": "xml"}`:         "format",
		`{"sql": "SELECT $1", "params": [[1]]}`:        "params",
		`{"sql": "SELECT 1", "params": [1]}`:           "placeholders",
		`{"question": "one", "params": [1]}`:           "params",
		`{"question": "one", "history": [{"sql":""}]}`: "history",
		"{\"sql\": \"SELECT '\xff'\"}":                 "UTF-8",
		strings.Repeat("[", 100_000):                   "cannot read",
	} {
		post(body).is(400).says(word)
	}
	post("\ufeff{\"sql\": \"SELECT 1\"}\r\n").is(200)
	post(`{"sql": "SELECT 1"}`, "Content-Type", "text/plain").is(415)
	huge := strings.Repeat(" ", 4<<20+1)
	s.client.Transport = &http.Transport{ExpectContinueTimeout: 1 << 40}
	post(huge, "Expect", "100-continue").is(413)
	s.raw("POST", "/mcp", huge, "Authorization", ana, "Expect", "100-continue").is(413)
	s.query(ana, object{"question": strings.Repeat("why ", 3000)}).is(422).has("error.sqlstate", `"54000"`)
	s.raw("GET", "/v1/query", "").is(405).says("POST")
	s.raw("GET", "/v1/nothing", "").is(404).says("openapi.json")
}

// With one connection allowed, the next request shows when the first has ended.
func TestACallerWhoLeavesStopsTheWork(t *testing.T) {
	t.Parallel()
	s := serve(t, schema.Postgres, fmt.Sprintf(`
databases: {shop: {url: %q}}
users: {ana: {password: ana, role: reader}}
roles: {reader: {limits: {connections: 1}, databases: {shop: {allow: ["*"]}}}}
model: {budget: {time: 1h}}`, testserver.Shared(t, schema.Postgres).ShopURL()))
	asked := make(chan struct{}, 2)
	s.model.Respond(func(testmodel.Request) testmodel.Reply {
		asked <- struct{}{}
		return testmodel.Reply{Hang: true}
	})
	for path, body := range map[string]string{
		"/v1/query": `{"question": "one"}`,
		"/mcp":      `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ask", "arguments": {"question": "two"}}}`,
	} {
		ctx, leave := context.WithCancel(t.Context())
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, strings.NewReader(body))
		request.Header = http.Header{
			"Authorization": {ana}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		}
		go s.client.Do(request)
		<-asked
		s.sql(ana, "SELECT 1").is(429).has("error.rule", `"limits.connections"`)
		leave()
		for tries := 0; s.sql(ana, "SELECT 1").status != 200; tries++ {
			if tries == 1000 {
				t.Fatalf("the request to %s goes on", path)
			}
		}
	}
}
