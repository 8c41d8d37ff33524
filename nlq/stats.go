package nlq

import (
	"context"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/policy"
)

// How a question ended. Each question counts once.
const (
	countCached = iota
	countVerified
	countFirstTry
	countRepaired
	countClarified
	countRefused
	countFailed
)

// countNames are the names in the store.
var countNames = [...]string{"cached", "verified", "first_try", "repaired", "clarified", "refused", "failed"}

// count notes a question in memory. The store hears of it in the background.
func (t *Translator) count(a *Answer, err error) {
	kind := countFirstTry
	switch cause := policy.CauseOf(err); {
	case err == nil && a.Source == FromCache:
		kind = countCached
	case err == nil && a.Source == FromVerified:
		kind = countVerified
	case err == nil && a.repaired():
		kind = countRepaired
	case err == nil:
	case cause == 0 || cause == policy.Cancelled:
		return
	case cause == policy.Clarify:
		kind = countClarified
	case cause == policy.ModelFailed || cause == policy.Unavailable:
		kind = countFailed
	default:
		kind = countRefused
	}
	t.counts[kind].Add(1)
}

// repaired reports whether some SQL had to go back to the model.
func (a *Answer) repaired() bool { return a.firstMistake() != nil }

func (a *Answer) firstMistake() *Attempt {
	for i, attempt := range a.Attempts {
		if attempt.SQL != "" && attempt.Problem != "" {
			return &a.Attempts[i]
		}
	}
	return nil
}

func (t *Translator) flushCounts() {
	for kind, name := range countNames {
		if n := t.counts[kind].Swap(0); n > 0 {
			t.storage.do(t.life, func(ctx context.Context, s *store.Store) error { return s.Count(ctx, name, n) })
		}
	}
}

// Stats counts questions by how they ended, and ratings, over the store's life.
type Stats struct {
	Questions int64 `json:"questions"`
	Cached    int64 `json:"cached"`
	Verified  int64 `json:"verified"`
	FirstTry  int64 `json:"first_try"`
	Repaired  int64 `json:"repaired"`
	Clarified int64 `json:"clarified"`
	Refused   int64 `json:"refused"`
	Failed    int64 `json:"failed"`
	Right     int64 `json:"rated_right"`
	Wrong     int64 `json:"rated_wrong"`

	// The rates are shares of Questions.
	CacheHitRate float64 `json:"cache_hit_rate"`
	RepairRate   float64 `json:"repair_rate"`
	RefusalRate  float64 `json:"refusal_rate"`
}

// Share is a count's part of all questions.
func (s Stats) Share(count int64) float64 { return float64(count) / float64(max(s.Questions, 1)) }

// Stats reads the totals of every process that uses the store.
func (t *Translator) Stats(ctx context.Context) (Stats, error) {
	s, err := t.storage.open(ctx)
	if err != nil {
		return Stats{}, err
	}
	t.flushCounts()
	counts, err := s.Counts(ctx)
	stats := Stats{Right: counts[verdictRight], Wrong: counts[verdictWrong]}
	for kind, total := range [len(countNames)]*int64{
		&stats.Cached, &stats.Verified, &stats.FirstTry, &stats.Repaired, &stats.Clarified, &stats.Refused, &stats.Failed,
	} {
		*total = counts[countNames[kind]]
		stats.Questions += *total
	}
	stats.CacheHitRate = stats.Share(stats.Cached)
	stats.RepairRate = stats.Share(stats.Repaired)
	stats.RefusalRate = stats.Share(stats.Refused)
	return stats, err
}
