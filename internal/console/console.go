// Package console serves the browser's console: static files that call the HTTP API.
package console

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
)

//go:embed static
var files embed.FS

// contentPolicy allows the console's own files and no inline code. Trusted Types
// make the browser refuse any string as markup, so data cannot become HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Demo is what the console offers in the demo. Anyone may read it, so it holds no password.
type Demo struct {
	Users []Choice `json:"users"`
	// Statements show the policy and the gates at work.
	Statements []Choice `json:"statements"`
}

// Choice is a user's name or a statement, and what it shows.
type Choice struct {
	Text  string `json:"text"`
	Shows string `json:"shows"`
}

// Handler serves the console at /. Demo may be nil.
func Handler(demo *Demo) http.Handler {
	static, _ := fs.Sub(files, "static") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(static))
	mux.HandleFunc("GET /demo.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(demo) // the client has gone
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}
