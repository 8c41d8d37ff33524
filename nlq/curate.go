package nlq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq/knowledge"
)

// Translations returns the cached answers, newest first, for an operator. An
// empty database means all.
func (t *Translator) Translations(ctx context.Context, database string) ([]Translation, error) {
	return t.translations(ctx, "", database)
}

func (t *Translator) translations(ctx context.Context, id, database string) ([]Translation, error) {
	s, err := t.storage.open(ctx)
	if err != nil {
		return nil, err
	}
	return decode[Translation](s.Translations(ctx, id, database))
}

// Translation returns the one cached answer whose id starts so.
func (t *Translator) Translation(ctx context.Context, id string) (Translation, error) {
	found, err := t.translations(ctx, id, "")
	return theOne(found, err, "cache entry", id)
}

// Evict deletes the cached answers of a database whose ids start so; empty
// means all. Other processes follow at their next poll; see AwaitPoll.
func (t *Translator) Evict(ctx context.Context, id, database string) (int64, error) {
	s, err := t.storage.open(ctx)
	if err != nil {
		return 0, err
	}
	defer t.storage.epoch.Add(1)
	return s.Evict(ctx, id, database)
}

// AwaitPoll returns when running processes have had time to see an eviction, a
// wrong rating or an edited knowledge file.
func AwaitPoll(ctx context.Context) {
	select {
	case <-time.After(2 * pollInterval):
	case <-ctx.Done():
	}
}

// KnowledgePath returns the path of a database's knowledge file.
func (t *Translator) KnowledgePath(database string) (string, error) {
	if f := t.files[database]; f != nil {
		return f.path, nil
	}
	return "", fmt.Errorf("the database %s has no knowledge file; create one, which may be empty, "+
		"and name it in databases.%[1]s.knowledge", database)
}

// Apply adds sections to a database's knowledge file.
func (t *Translator) Apply(database string, drafts []knowledge.Draft) error {
	path, err := t.KnowledgePath(database)
	if err != nil {
		return err
	}
	if err := knowledge.Append(path, drafts); err != nil {
		return err
	}
	return t.files[database].refresh()
}

// Pin makes a cached answer a verified pair.
func (t *Translator) Pin(tr Translation) error {
	if pair, ok := t.file(tr.Database).Verified(tr.Question); ok {
		return fmt.Errorf("that question is verified already, at line %d of the knowledge file", pair.Line)
	}
	switch {
	case tr.FollowUp:
		return errors.New("that is a follow-up, which means nothing alone; ask the question in full and pin that")
	case !tr.Expires.IsZero():
		return errors.New("that SQL has fixed dates for a relative period and would go stale; " +
			"write the pair into the knowledge file with CURRENT_DATE")
	}
	return t.Apply(tr.Database, []knowledge.Draft{{
		Title: title(tr.Question), Notes: tr.Assumptions, Question: tr.Question, SQL: tr.SQL,
	}})
}

func title(question string) string { return render.Clip(question, 80) }
