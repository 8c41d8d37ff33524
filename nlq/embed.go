package nlq

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/nlq/retrieve"
)

const (
	// embedWait is how long embeddings may hold a question up. Words alone serve meanwhile.
	embedWait = 3 * time.Second
	// embedBatchTime bounds one call for a batch of tables.
	embedBatchTime = 2 * time.Minute
	embedRetry     = time.Minute
)

// embedding is an index that gains its vectors in the background.
type embedding struct {
	started time.Time
	done    chan struct{}
	index   *retrieve.Index
	err     error
}

func (e *embedding) failed() bool {
	select {
	case <-e.done:
		return e.err != nil
	default:
		return false
	}
}

// embedded returns the index with vectors, or the one given if they are not ready.
func (j *job) embedded(ctx context.Context, words *retrieve.Index) *retrieve.Index {
	t, g := j.t, j.g
	g.mu.Lock()
	e := g.meaning
	if e == nil || (e.failed() && time.Since(e.started) > embedRetry) {
		e = &embedding{started: time.Now(), done: make(chan struct{})}
		g.meaning = e
		source := &embedder{t: t, stores: !j.q.evaluated()}
		build := func() {
			defer close(e.done)
			e.index, e.err = words.Embedded(t.life, source)
			source.indexed.Store(true)
			if e.err != nil && t.life.Err() == nil {
				slog.Warn("embeddings failed, so retrieval uses words alone", "error", e.err)
			}
		}
		if !t.spawn(build) {
			build()
		}
	}
	g.mu.Unlock()
	var patience <-chan time.Time
	if !j.q.evaluated() {
		patience = time.After(max(time.Until(e.started.Add(embedWait)), time.Millisecond))
	}
	select {
	case <-e.done:
		if j.embeddingFailure = e.err; e.err == nil {
			return e.index
		}
	case <-patience:
	case <-ctx.Done():
	}
	return words
}

// embedder serves one index. It keeps the tables' vectors, so that a restart or
// a schema change embeds only what is new, and not those of questions.
type embedder struct {
	t       *Translator
	stores  bool
	indexed atomic.Bool
}

func (e *embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	client := e.t.clients[stepEmbeddings]
	limit := embedBatchTime
	if e.indexed.Load() && e.stores {
		limit = embedWait
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if e.indexed.Load() {
		return client.Embed(ctx, texts)
	}
	ids := make([]string, len(texts))
	for i, text := range texts {
		ids[i] = digest(client.URL(), client.Name, text)
	}
	vectors := e.known(ctx, ids)
	return vectors, e.complete(ctx, client, ids, texts, vectors)
}

// known returns the vectors that memory or the store has, and nil for the others.
func (e *embedder) known(ctx context.Context, ids []string) [][]float32 {
	vectors := make([][]float32, len(ids))
	all := true
	for i, id := range ids {
		vectors[i], _ = e.t.vectors.Get(id)
		all = all && vectors[i] != nil
	}
	if !all && e.stores {
		e.t.storage.do(ctx, func(ctx context.Context, s *store.Store) error {
			stored, err := s.Vectors(ctx, ids)
			copy(vectors, stored)
			return err
		})
	}
	return vectors
}

// complete fills the gaps in vectors from the endpoint.
func (e *embedder) complete(ctx context.Context, client *model.Client, ids, texts []string, vectors [][]float32) error {
	var newIDs, newTexts []string
	for i, vector := range vectors {
		if vector == nil {
			newIDs, newTexts = append(newIDs, ids[i]), append(newTexts, texts[i])
		}
	}
	var fresh [][]float32
	if newTexts != nil {
		var err error
		if fresh, err = client.Embed(ctx, newTexts); err != nil {
			return err
		}
		if e.stores {
			e.t.storage.do(ctx, func(ctx context.Context, s *store.Store) error { return s.PutVectors(ctx, newIDs, fresh) })
		}
	}
	for i := range vectors {
		if vectors[i] == nil {
			vectors[i], fresh = fresh[0], fresh[1:]
		}
		e.t.vectors.Add(ids[i], vectors[i])
	}
	return nil
}
