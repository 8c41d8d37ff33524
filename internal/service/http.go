package service

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/proxy"
)

func (s *service) newHTTP() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.readyz)
	mux.Handle("GET /metrics", s.telemetry.Handler())
	mux.Handle("/", api.New(api.Options{
		Gate: s.gate, Traffic: s.desk.Traffic, Version: s.Version, Demo: s.Demo,
		Listen: func() config.Listen { return s.file.Load().Listen },
	}))
	return &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
}

func (s *service) readyz(w http.ResponseWriter, r *http.Request) {
	if err := s.desk.Ready(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

func (s *service) serveHTTP(listener net.Listener, front proxy.Front) {
	if front.Certificate != nil {
		listener = tls.NewListener(listener, front.TLS())
	}
	_ = s.http.Serve(listener) // it returns when the listener closes
}
