// Package api serves the HTTP API that openapi.yaml describes, and puts MCP and
// the console behind the same checks of host, origin and identity.
package api

import (
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/assistant"
	"github.com/sluice/sluice/internal/caller"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/console"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// Options are the parts of a Server.
type Options struct {
	Gate    *proxy.Gate
	Traffic *traffic.Monitor
	// Listen returns the settings in force.
	Listen  func() config.Listen
	Version string
	// Demo is nil outside the demo.
	Demo *console.Demo
}

// Server is an http.Handler.
type Server struct {
	Options
	mux     http.ServeMux
	origins http.CrossOriginProtection
}

// endpoint serves a known caller. Its error becomes the response.
type endpoint func(w http.ResponseWriter, r *http.Request, c caller.Caller) error

// New returns a Server for every path under /.
func New(options Options) *Server {
	s := &Server{Options: options}
	for pattern, serve := range map[string]endpoint{
		"POST /v1/query":                      query,
		"POST /v1/feedback":                   feedback,
		"GET /v1/me":                          s.me,
		"GET /v1/databases":                   databases,
		"GET /v1/databases/{database}/schema": describe,
		"GET /v1/traces":                      traces,
		"GET /v1/traces/{id}":                 trace,
		"GET /v1/traffic":                     s.traffic,
	} {
		method, path, _ := strings.Cut(pattern, " ")
		s.mux.Handle(pattern, s.known("http", serve))
		s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", method)
			fail(w, r, policy.Refuse(policy.Unsupported, ruleMethod, "this path takes %s", method))
		})
	}
	s.mux.HandleFunc("GET /v1/openapi.json", serveOpenAPI)
	s.mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, r, policy.Refuse(policy.Unsupported, ruleMissing, "there is no such path; /v1/openapi.json lists them"))
	})
	mcp := assistant.NewHTTP(options.Version)
	s.mux.Handle("/mcp", s.known("mcp", func(w http.ResponseWriter, r *http.Request, c caller.Caller) error {
		if err := bufferBody(w, r); err != nil {
			return err
		}
		mcp.Serve(patient{w}, r, c)
		return nil
	}))
	s.mux.Handle("/", console.Handler(options.Demo))
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.admit(w, r) {
		s.mux.ServeHTTP(w, r)
	}
}

// known serves an endpoint to callers who prove who they are.
func (s *Server) known(via string, serve endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := caller.Caller{Gate: s.Gate, Login: proxy.Login{Interface: via, Address: r.RemoteAddr}}
		var err error
		if c.User, err = s.identify(r, c.Login); err == nil {
			err = s.Gate.Admits(c.Login)
		}
		if err == nil {
			err = serve(w, r, c)
		}
		if err != nil {
			fail(w, r, err)
		}
	})
}
