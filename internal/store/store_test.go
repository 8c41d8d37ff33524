package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

func onBoth(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "odd ?#% name", "store.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, testserver.Shared(t, schema.Postgres).NewDatabase(t).AdminURL) })
}

func open(t *testing.T, location string) *Store {
	t.Helper()
	s, err := Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(err error) { must(0, err) }

func TestInstancesShareBudgetsAndLeases(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		var calls, leases atomic.Int64
		var group sync.WaitGroup
		for i := range 6 {
			group.Go(func() {
				s, err := Open(t.Context(), location) // all at once, on no schema
				if err != nil {
					t.Error(err)
					return
				}
				defer s.Close()
				if must(s.TakeCall(t.Context(), "ana", 2)) {
					calls.Add(1)
				}
				if must(s.Lease(t.Context(), "question", fmt.Sprint(i), time.Minute)) {
					leases.Add(1)
				}
				must(s.AddSpend(t.Context(), "ana", 0.25))
				ok(s.Count(t.Context(), "cached", 2))
			})
		}
		group.Wait()
		s := open(t, location)
		spend, counts := must(s.AddSpend(t.Context(), "ana", 0)), must(s.Counts(t.Context()))
		if calls.Load() != 2 || leases.Load() != 1 || spend != 1.5 || counts["cached"] != 12 {
			t.Errorf("%d calls, %d leases, $%v, %v", calls.Load(), leases.Load(), spend, counts)
		}
		if !must(s.TakeCall(t.Context(), "bob", 2)) {
			t.Error("one user's calls counted against another")
		}
	})
}

func TestLeaseEnds(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		must(s.Lease(ctx, "q", "dead", -time.Second))
		for _, step := range []string{"taken over", "renewed"} {
			if !must(s.Lease(ctx, "q", "a", time.Minute)) {
				t.Errorf("an expired lease was not %s", step)
			}
		}
		if ok(s.Release(ctx, "q", "dead")); must(s.Lease(ctx, "q", "b", time.Minute)) {
			t.Error("a former holder released the lease")
		}
		if ok(s.Release(ctx, "q", "a")); !must(s.Lease(ctx, "q", "b", time.Minute)) {
			t.Error("a released lease is still held")
		}
	})
}

func TestTranslationsAndVectors(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		ok(s.PutTranslation(ctx, "aa", "shop", "old"))
		ok(s.PutTranslation(ctx, "aa", "shop", "new"))
		ok(s.PutTranslation(ctx, "ab", "crm", "other"))
		if got := must(s.Translation(ctx, "aa")); got != "new" {
			t.Errorf("got %q", got)
		}
		before := must(s.Generation(ctx))
		if must(s.Evict(ctx, "%", "")) != 0 || must(s.Evict(ctx, "a", "shop")) != 1 || must(s.Generation(ctx)) == before {
			t.Error("eviction took the wrong entries, or kept the generation")
		}
		if got := must(s.Translations(ctx, "", "")); !slices.Equal(got, []string{"other"}) {
			t.Errorf("left %q", got)
		}
		ok(s.PutVectors(ctx, []string{"v"}, [][]float32{{1.5, -2}}))
		if got := must(s.Vectors(ctx, []string{"none", "v"})); got[0] != nil || !slices.Equal(got[1], []float32{1.5, -2}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestJournalFiltersAndRetention(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		for i := range 6 {
			n := fmt.Sprint(i)
			ok(s.Append(ctx, Traces, Record{"id" + n, []string{"ana", "bob"}[i%2], "shop", "s" + n, i < 2, n}))
		}
		expect := func(f Filter, want string) {
			t.Helper()
			if got := strings.Join(must(s.Read(ctx, Traces, f)), ""); got != want {
				t.Errorf("%+v gave %s, want %s", f, got, want)
			}
		}
		expect(Filter{User: "bob", Limit: 2}, "53")
		expect(Filter{Flagged: true}, "10")
		expect(Filter{Subject: "s2"}, "2")
		expect(Filter{Prefix: "id4"}, "4")
		expect(Filter{Database: "crm"}, "")
		ok(s.Prune(ctx, Retention{Traces: 3, TraceAge: time.Hour}))
		expect(Filter{}, "543")
		ok(s.Prune(ctx, Retention{Traces: 3}))
		expect(Filter{}, "")
	})
}

func TestAnotherVersionIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		must(open(t, location).db.Exec(`UPDATE sluice_store SET version = 99`))
		if _, err := Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), "version 99") {
			t.Errorf("got %v", err)
		}
	})
}

func TestDefaultFilesArePrivate(t *testing.T) {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	ok(open(t, "").Count(t.Context(), "cached", 1))
	paths := append(must(filepath.Glob(filepath.Join(state, "sluice", "*"))), filepath.Join(state, "sluice"))
	if len(paths) != 4 {
		t.Fatalf("want the folder, the file and its two journals, got %q", paths)
	}
	for _, path := range paths {
		if mode := must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, location := range []string{
		"postgres://u:hunter2@" + testserver.FreeAddr(t) + "/db", "postgres://u:hunter2@:bad port/db", "mysql://u:hunter2@/db",
	} {
		if _, err := Open(t.Context(), location); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
