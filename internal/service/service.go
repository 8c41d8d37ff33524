// Package service runs a gate as a process: its listeners and observers, its
// reloads, and its orderly end.
//
// Run is "sluice serve". Open gives a command a gate of its own, which shares
// the audit log with any that is running.
package service

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/audit"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/console"
	"github.com/sluice/sluice/internal/operate"
	"github.com/sluice/sluice/internal/telemetry"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/proxy"
)

// drainTime is how long work in progress may take to finish after SIGTERM.
const drainTime = 30 * time.Second

// Protocol is an engine and the server of its wire protocol.
type Protocol struct {
	Engine proxy.Engine
	// Serve returns once the listener is closed.
	Serve func(*proxy.Gate, net.Listener, proxy.Front)
}

// Options are the parts that a program brings.
type Options struct {
	Protocols []Protocol
	Version   string
	// Ready, where set, is called once the listeners are bound.
	Ready func()
	// Demo is what the console offers in the demo; nil otherwise.
	Demo *console.Demo
}

type service struct {
	Options
	// file is the configuration in force. Stale is set while the one on disk was refused.
	file  atomic.Pointer[config.File]
	stale atomic.Bool

	gate      *proxy.Gate
	telemetry *telemetry.Telemetry
	monitor   traffic.Monitor
	recorder  audit.Recorder
	peers     peers
	desk      *operate.Desk
	http      *http.Server
	jsonLog   bool

	// changing guards ports, and orders the start, reloads and the end.
	changing sync.Mutex
	ports    []*port
}

// Open returns a gate with no listeners, and the function that closes it.
func Open(ctx context.Context, file *config.File, options Options) (*proxy.Gate, func(), error) {
	s := &service{Options: options}
	if err := s.openGate(ctx, file); err != nil {
		return nil, nil, err
	}
	return s.gate, s.close, nil
}

func (s *service) openGate(ctx context.Context, file *config.File) (err error) {
	if s.telemetry, err = telemetry.Start(ctx, s.Version); err != nil {
		return err
	}
	options := proxy.Options{Observers: []proxy.Observer{s.telemetry, &s.monitor, &s.recorder}, Forward: s.peers.forward}
	for _, p := range s.Protocols {
		options.Engines = append(options.Engines, p.Engine)
	}
	s.file.Store(file)
	err = s.recorder.Configure(file.Audit, func() (err error) {
		s.gate, err = proxy.New(ctx, file.Config, options)
		return err
	})
	if err != nil {
		s.close()
	}
	return err
}

func (s *service) close() {
	s.peers.leave()
	s.recorder.Close()
	s.telemetry.Close()
	if s.gate != nil {
		s.gate.Close()
	}
}

func (s *service) protocol(name string) Protocol {
	return s.Protocols[slices.IndexFunc(s.Protocols, func(p Protocol) bool { return string(p.Engine.Name()) == name })]
}

// Run serves until ctx ends, and then drains. SIGHUP reloads the configuration.
func Run(ctx context.Context, file *config.File, options Options) (err error) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP) // for good: one that comes during the drain must not end it
	s := &service{Options: options}
	if s.jsonLog, err = telemetry.SetUpLog(); err != nil {
		return err
	}
	if err := s.openGate(ctx, file); err != nil {
		return err
	}
	defer s.close()
	s.desk = &operate.Desk{
		Gate: s.gate, Traffic: &s.monitor, Version: s.Version, Started: time.Now(), Record: s.recorder.Operation,
		Reload: func(user string) error { return s.reload(ctx, user) },
	}
	if err := s.start(file); err != nil {
		return err
	}
	if stop, err := s.desk.Listen(file.Path); err != nil {
		slog.Warn(`"sluice status" and the incident commands cannot reach this process`, "error", err)
	} else {
		defer stop()
	}
	s.say("%s", file.Model.WithEnvironment().Disclosure())
	s.say("ready")
	if s.Ready != nil {
		s.Ready()
	}
	for look := time.After(secretsTime); ; {
		select {
		case <-look:
			look = time.After(s.followSecrets(ctx))
		case <-hangups:
			_ = s.reload(ctx, "") // it has said why
		case <-ctx.Done():
			s.drain()
			return nil
		}
	}
}

func (s *service) start(file *config.File) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.telemetry.Log()
	auditWritable := func() bool { return s.recorder.Ready() == nil }
	if err := s.telemetry.Watch(s.gate, auditWritable, func() bool { return !s.stale.Load() }); err != nil {
		return err
	}
	ports, err := s.bind(file, nil)
	if err != nil {
		return err
	}
	s.http = s.newHTTP()
	s.peers.join(file.Store, s.gate)
	s.open(file, ports)
	return nil
}

func (s *service) drain() {
	s.changing.Lock()
	closePorts(s.ports, nil)
	s.changing.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	var draining sync.WaitGroup
	draining.Go(func() { s.gate.Drain(ctx) })
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // time is up
	}
	draining.Wait()
}

// say is for the few lines that a person waits for.
func (s *service) say(format string, args ...any) {
	if s.jsonLog {
		slog.Info("sluice: " + fmt.Sprintf(format, args...))
		return
	}
	fmt.Fprintf(os.Stderr, "sluice: "+format+"\n", args...)
}
