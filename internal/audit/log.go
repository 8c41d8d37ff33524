package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

const (
	defaultMaxSize = 100 << 20
	// Up to directWrites records a second, each is written before its client gets
	// a reply. At a higher rate they are written together, groupTime after the first.
	directWrites = 200
	groupTime    = 10 * time.Millisecond
	syncTime     = time.Second
	retryTime    = 200 * time.Millisecond
	// stallTime is how long a write may hang before statements are refused.
	stallTime = 5 * time.Second
	// maxPending bounds the records that wait in memory.
	maxPending = 64 << 20
)

// Settings say where a log is, and when it rotates. Zero means 100 MiB, and that every file is kept.
type Settings struct {
	Path    string
	MaxSize int64
	Keep    int
}

// Log appends events to a file. It is safe for concurrent use.
type Log struct {
	// failing is set from a failed or hanging write until one succeeds.
	failing atomic.Bool
	closed  atomic.Bool
	wake    chan struct{}
	stop    context.CancelFunc
	working sync.WaitGroup

	mu sync.Mutex
	// pending holds a Record's JSON on each line.
	pending []byte
	dropped int
	// added counts this second's records, and busy is set if the last had too many.
	added int
	busy  bool

	// writing guards the rest.
	writing sync.Mutex
	file    file
	spare   []byte
	stall   *time.Timer
	// unsynced is the file that was written since the last sync, if any was.
	unsynced atomic.Pointer[os.File]
}

// Open opens or creates a log, and mends the line that a crash cut short.
func Open(settings Settings) (*Log, error) {
	l := &Log{wake: make(chan struct{}, 1), file: file{
		path: settings.Path, maxSize: cmp.Or(settings.MaxSize, defaultMaxSize), keep: settings.Keep, chainer: newChainer(),
	}}
	err := os.MkdirAll(filepath.Dir(settings.Path), 0o700)
	if info, statErr := os.Stat(settings.Path); statErr == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", settings.Path)
	}
	if err == nil {
		_, err = l.file.append(nil)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the audit log (audit.path): %w", err), l.file.close())
	}
	l.stall = time.AfterFunc(stallTime, func() { l.fail(errors.New("a write hangs")) })
	l.stall.Stop()
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.working.Go(func() { l.writeGroups(ctx) })
	l.working.Go(func() { l.syncOften(ctx) })
	return l, nil
}

var errUnwritable = policy.Refuse(policy.Unavailable, "audit.unwritable",
	"the audit log cannot be written, so nothing may run; an operator can find the cause in sluice's log")

// Ready returns a refusal while the log cannot be written.
func (l *Log) Ready() error {
	if l.failing.Load() {
		return errUnwritable
	}
	return nil
}

// draft is a record and its JSON, off the lock and off the garbage collector.
type draft struct {
	Record
	text []byte
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

// Observe records an event.
func (l *Log) Observe(e *proxy.Event) {
	d := drafts.Get().(*draft)
	d.fill(e)
	d.text = appendRecord(d.text, &d.Record)
	l.add(d.text, !e.Run.Start.IsZero() || e.Spent.Calls > 0)
	*d = draft{text: reusable(d.text)}
	drafts.Put(d)
}

// Operation records an operator's act. User is empty for one at the machine.
func (l *Log) Operation(user, what string) {
	l.add(appendRecord(nil, &Record{Time: time.Now().UTC(), Event: Operation, User: user, Message: what}), true)
}

func appendRecord(out []byte, r *Record) []byte {
	text, err := fastjson.Append(out, r, 0)
	if err != nil {
		return appendRecord(out, new(gap("an event could not be encoded: %v", err)))
	}
	return append(text, '\n')
}

// reusable empties a buffer, and lets go of one that a large statement grew.
func reusable(buffer []byte) []byte {
	if cap(buffer) > 1<<20 {
		return nil
	}
	return buffer[:0]
}

// add queues a record. One of something that ran is never dropped: nothing new
// runs while the log fails, so those are bounded.
func (l *Log) add(record []byte, ran bool) {
	failing := l.failing.Load()
	l.mu.Lock()
	first, full := len(l.pending) == 0, len(l.pending) > maxPending
	l.added++
	direct := !l.busy && l.added <= directWrites
	if full && failing && !ran {
		l.dropped++
	} else {
		l.pending = append(l.pending, record...)
	}
	l.mu.Unlock()
	switch {
	case l.closed.Load():
		if err := l.finish(); err != nil {
			slog.Error("the audit log cannot be written", "error", err)
		}
	case failing:
	case full || direct:
		if l.writeNow() {
			return
		}
	case !first:
		return
	}
	l.wakeWriter()
}

// writeNow waits its turn, unless the writer that it waits for hangs.
func (l *Log) writeNow() bool {
	for !l.writing.TryLock() {
		if l.failing.Load() {
			return false
		}
		time.Sleep(50 * time.Microsecond)
	}
	defer l.writing.Unlock()
	return l.write() == nil
}

// write writes all that is pending. The caller holds writing.
func (l *Log) write() error {
	l.mu.Lock()
	records, dropped := l.pending, l.dropped
	l.pending, l.dropped, l.spare = l.spare, 0, nil
	l.mu.Unlock()
	if dropped > 0 {
		records = appendRecord(records, new(gap("%d refusals were dropped while the log could not be written", dropped)))
	}
	if len(records) == 0 && !l.failing.Load() {
		l.spare = records
		return nil
	}
	l.stall.Reset(stallTime)
	unwritten, err := l.file.append(records)
	l.stall.Stop()
	l.unsynced.Store(l.file.log)
	if err != nil {
		l.mu.Lock()
		l.pending = append(unwritten, l.pending...)
		l.mu.Unlock()
		l.fail(err)
		return err
	}
	l.spare = reusable(records)
	if l.failing.Swap(false) {
		slog.Info("the audit log is written again")
	}
	return nil
}

func (l *Log) fail(err error) {
	if !l.failing.Swap(true) {
		slog.Error("the audit log cannot be written; statements are refused until it can", "error", err)
	}
	l.wakeWriter()
}

func (l *Log) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Log) writeGroups(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		}
		time.Sleep(groupTime)
		l.writing.Lock()
		err := l.write()
		l.writing.Unlock()
		if err != nil {
			time.Sleep(retryTime)
		}
	}
}

// syncOften takes the log to the disk, beside the writers, who do not wait for it.
func (l *Log) syncOften(ctx context.Context) {
	for tick := time.Tick(syncTime); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		l.mu.Lock()
		l.busy, l.added = l.added > directWrites, 0
		l.mu.Unlock()
		if log := l.unsynced.Swap(nil); log != nil {
			if err := log.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
				// What the disk failed to take is unknown. Saying so also tests it again.
				l.fail(err)
				l.add(appendRecord(nil, new(gap("the disk may have lost earlier lines: %v", err))), true)
			}
		}
	}
}

// Close writes what is pending. An event that a reload left on its way here is
// still written, by itself.
func (l *Log) Close() error {
	l.closed.Store(true)
	l.stop()
	l.working.Wait()
	return l.finish()
}

func (l *Log) finish() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.write(); err != nil {
		lost := bytes.Count(l.pending, []byte{'\n'})
		return errors.Join(fmt.Errorf("%d audit records are lost: %w", lost, err), l.file.close())
	}
	return l.file.close()
}
