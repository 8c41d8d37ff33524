package nlq

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/policy"
)

const (
	// pollInterval is how soon a running process sees an eviction or an edited
	// knowledge file.
	pollInterval  = 250 * time.Millisecond
	pruneInterval = time.Minute

	maxRemembered = 10_000
	maxGroundings = 32
	maxVectors    = 20_000
)

// Options is all that a Translator needs.
type Options struct {
	Model Config
	// Knowledge maps a database to the path of its knowledge file.
	Knowledge map[string]string
	// Upstreams maps a database to its URL, which keeps the translations of two
	// servers apart where their databases have one name.
	Upstreams map[string]string
	// Store is a SQLite path or a PostgreSQL URL; empty for the user's state folder.
	Store string
}

// Translator answers questions. It is safe for concurrent use.
type Translator struct {
	config    Config
	upstreams map[string]string
	files     map[string]*watchedFile
	clients   map[string]*model.Client // by step
	storage   *storage
	// now is the clock of prompts and of cached SQL.
	now func() time.Time

	remembered *lru.Cache[memoryKey, *remembered]
	groundings *lru.Cache[groundingKey, *grounding]
	vectors    *lru.Cache[string, []float32]
	counts     [len(countNames)]atomic.Int64
	// windows maps a database to the schema tokens that were found to fit the model.
	windows sync.Map

	mu      sync.Mutex
	flights map[string]*flight

	// life ends at Close, which waits for background.
	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	tending    sync.Once
	closing    sync.Once
}

// New reads the knowledge files. It opens the store on first use, so that plain
// SQL never depends on it. To reload, call New before closing the old Translator.
func New(options Options) (*Translator, error) {
	if err := options.Model.Validate(); err != nil {
		return nil, err
	}
	if err := store.Validate(options.Store); err != nil {
		return nil, err
	}
	t := &Translator{
		config:    options.Model.withDefaults(),
		upstreams: map[string]string{},
		files:     map[string]*watchedFile{},
		clients:   map[string]*model.Client{},
		flights:   map[string]*flight{},
		now:       time.Now,
	}
	for database, path := range options.Knowledge {
		if path == "" {
			continue
		}
		t.files[database] = &watchedFile{path: path}
		if err := t.files[database].refresh(); err != nil {
			return nil, err
		}
	}
	for database, url := range options.Upstreams {
		t.upstreams[database] = withoutSecrets(url)
	}
	for step, endpoint := range t.config.endpoints() {
		t.clients[step] = model.New(endpoint)
	}
	// These fail only for a size that is not positive.
	t.remembered, _ = lru.New[memoryKey, *remembered](maxRemembered)
	t.groundings, _ = lru.New[groundingKey, *grounding](maxGroundings)
	t.vectors, _ = lru.New[string, []float32](maxVectors)
	t.storage = acquireStorage(options.Store)
	t.life, t.stop = context.WithCancel(context.Background())
	return t, nil
}

// Config returns the settings in force, with their defaults.
func (t *Translator) Config() Config { return t.config }

// Translate returns SQL for a question. The Answer is never nil: with an error,
// which is a *policy.Refusal or the context's, it holds what was spent and what
// a follow-up needs. A cached answer costs no I/O.
func (t *Translator) Translate(ctx context.Context, db Database, q Question) (*Answer, error) {
	q.Text = strings.TrimSpace(q.Text)
	answer := &Answer{Question: q.Text, Source: FromModel, History: q.Previous.conversation()}
	if err := checkText(q.Text); err != nil {
		return answer, err
	}
	if q.evaluated() {
		j := t.newJob(db, q, answer)
		if pair, ok := j.verified(); ok {
			return answer, j.usePair(ctx, pair)
		}
		return answer, j.generate(ctx)
	}
	key := newMemoryKey(q, answer.History)
	if r, ok := t.remembered.Get(key); ok && t.stillHolds(r, db.Access(), q.Database) {
		r.fill(answer)
		t.count(answer, nil)
		return answer, nil
	}
	t.tending.Do(func() { t.spawn(t.tend) })
	err := t.newJob(db.Current(ctx), q, answer).resolve(ctx, key)
	t.count(answer, err)
	return answer, err
}

func checkText(question string) error {
	switch {
	case question == "":
		return policy.Refuse(policy.NoAnswer, "nlq.question",
			"the question is empty; write one, as in /* nl: top 5 customers by revenue */")
	case len(question) > MaxQuestion:
		return policy.Refuse(policy.OverLimit, "nlq.question",
			"the question has %d bytes and the limit is %d; shorten it, and put lasting context in the knowledge file",
			len(question), MaxQuestion)
	case !utf8.ValidString(question) || strings.ContainsRune(question, 0):
		return policy.Refuse(policy.NoAnswer, "nlq.question",
			"the question is not valid UTF-8 text; set the client's encoding to UTF-8")
	}
	return nil
}

// spawn runs work until Close, unless that has come already.
func (t *Translator) spawn(work func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life.Err() != nil {
		return false
	}
	t.background.Go(work)
	return true
}

// tend does the I/O that cached answers leave out.
func (t *Translator) tend() {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var pruned time.Time
	for alive := true; alive; {
		select {
		case <-t.life.Done():
			alive = false
		case <-ticker.C:
			t.refreshKnowledge()
			t.storage.poll(t.life)
		}
		t.flushCounts()
		if time.Since(pruned) > pruneInterval {
			pruned = time.Now()
			t.storage.do(t.life, func(ctx context.Context, s *store.Store) error {
				return s.Prune(ctx, store.Retention{Traces: t.config.Traces.Count, TraceAge: t.config.Traces.Age})
			})
		}
	}
}

// Close waits for pending writes and closes the store.
func (t *Translator) Close() (err error) {
	t.closing.Do(func() {
		t.mu.Lock()
		t.stop()
		t.mu.Unlock()
		t.background.Wait()
		for _, client := range t.clients {
			client.Close()
		}
		err = t.storage.release()
	})
	return err
}

// watchedFile is a knowledge file as it last parsed.
type watchedFile struct {
	path   string
	parsed atomic.Pointer[knowledge.File]

	mu    sync.Mutex
	stamp string
}

// refresh reads the file if it has changed. It reports each bad version once.
func (f *watchedFile) refresh() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	stamp := "missing"
	if info, err := os.Stat(f.path); err == nil {
		stamp = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	if stamp == f.stamp {
		return nil
	}
	f.stamp = stamp
	file, err := knowledge.Load(f.path)
	if err == nil {
		f.parsed.Store(file)
	}
	return err
}

func (t *Translator) refreshKnowledge() {
	for _, f := range t.files {
		if err := f.refresh(); err != nil {
			slog.Warn("the knowledge file's last good version stays in force", "error", err)
		}
	}
}

var noKnowledge = &knowledge.File{}

func (t *Translator) file(database string) *knowledge.File {
	if f := t.files[database]; f != nil {
		return f.parsed.Load()
	}
	return noKnowledge
}

// chain returns the models of a step, or the refusal for having none.
func (t *Translator) chain(step string) (model.Chain, error) {
	chain := model.Chain{First: t.clients[step], Fallback: t.clients[stepFallback]}
	if chain.First == nil {
		chain.First = t.clients[stepGenerate]
	}
	if chain.First == nil {
		return chain, policy.Refuse(policy.ModelFailed, "nlq.no_model",
			"no model is configured, so only plain SQL and verified questions work; set %s", howToSetModel)
	}
	return chain, nil
}
