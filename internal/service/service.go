// Package service runs a gate as a process: its listeners and observers, its
// reloads, and its orderly end.
//
// Run is "sluice serve". Open gives a command a gate of its own, which shares
// the audit log with any that is running.
package service

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/config"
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
}

type service struct {
	Options
	gate  *proxy.Gate
	ports []*port
	http  *http.Server
}

// Open returns a gate with no listeners, and the function that closes it.
func Open(ctx context.Context, file *config.File, options Options) (*proxy.Gate, func(), error) {
	s := &service{Options: options}
	if err := s.openGate(ctx, file); err != nil {
		return nil, nil, err
	}
	return s.gate, s.gate.Close, nil
}

func (s *service) openGate(ctx context.Context, file *config.File) (err error) {
	var options proxy.Options
	for _, p := range s.Protocols {
		options.Engines = append(options.Engines, p.Engine)
	}
	s.gate, err = proxy.New(ctx, file.Config, options)
	return err
}

func (s *service) protocol(name string) Protocol {
	return s.Protocols[slices.IndexFunc(s.Protocols, func(p Protocol) bool { return string(p.Engine.Name()) == name })]
}

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, file *config.File, options Options) error {
	s := &service{Options: options}
	if err := s.openGate(ctx, file); err != nil {
		return err
	}
	defer s.gate.Close()
	ports, err := s.bind(file, nil)
	if err != nil {
		return err
	}
	s.http = s.newHTTP()
	s.open(file, ports)
	s.say("%s", file.Model.WithEnvironment().Disclosure())
	s.say("ready")
	if s.Ready != nil {
		s.Ready()
	}
	<-ctx.Done()
	s.drain()
	return nil
}

func (s *service) drain() {
	closePorts(s.ports, nil)
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	var draining sync.WaitGroup
	draining.Go(func() { s.gate.Drain(ctx) })
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // time is up
	}
	draining.Wait()
}

func (s *service) say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "sluice: "+format+"\n", args...)
}
