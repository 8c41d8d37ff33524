package audit

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/proxy"
)

// Recorder is a proxy.Observer that follows the audit settings in force, and
// refuses statements while its log cannot be written. Its zero value records nothing.
type Recorder struct {
	log     atomic.Pointer[Log]
	webhook atomic.Pointer[Webhook]

	settings Settings
	url      string
	closing  sync.WaitGroup
}

// Configure opens what settings name, and puts it in force if alongside
// succeeds too. Calls must not overlap.
func (r *Recorder) Configure(settings config.Audit, alongside func() error) (err error) {
	wanted := Settings{Path: settings.Path, MaxSize: int64(settings.MaxSize), Keep: settings.Keep}
	var log *Log
	if wanted != r.settings && wanted.Path != "" {
		if log, err = Open(wanted); err != nil {
			return err
		}
	}
	if err := alongside(); err != nil {
		r.retire(log)
		return err
	}
	if wanted != r.settings {
		r.retire(r.log.Swap(log))
	}
	if settings.Webhook != r.url {
		var webhook *Webhook
		if settings.Webhook != "" {
			webhook = NewWebhook(settings.Webhook)
		}
		if old := r.webhook.Swap(webhook); old != nil {
			r.closing.Go(old.Close)
		}
	}
	r.settings, r.url = wanted, settings.Webhook
	return nil
}

// retire closes a log in the background, since its disk may hang.
func (r *Recorder) retire(log *Log) {
	if log == nil {
		return
	}
	r.closing.Go(func() {
		if err := log.Close(); err != nil {
			slog.Error("cannot close the audit log", "error", err)
		}
	})
}

// Ready implements proxy.Observer.
func (r *Recorder) Ready() error {
	if log := r.log.Load(); log != nil {
		return log.Ready()
	}
	return nil
}

// Trace implements proxy.Observer.
func (*Recorder) Trace(ctx context.Context, _ *proxy.Event) context.Context { return ctx }

// Observe implements proxy.Observer.
func (r *Recorder) Observe(e *proxy.Event) {
	if log := r.log.Load(); log != nil {
		log.Observe(e)
	}
	if webhook := r.webhook.Load(); webhook != nil && e.Err != nil {
		webhook.Observe(e)
	}
}

// Operation records an operator's act. User is empty for one at the machine.
func (r *Recorder) Operation(user, what string) {
	slog.Info(what, "operator", user)
	if log := r.log.Load(); log != nil {
		log.Operation(user, what)
	}
}

// Close writes and posts what is pending.
func (r *Recorder) Close() {
	_ = r.Configure(config.Audit{}, func() error { return nil }) // it opens nothing, so it cannot fail
	r.closing.Wait()
}
