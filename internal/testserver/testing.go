package testserver

import (
	"testing"
	"time"

	"github.com/sluice/sluice/policy/schema"
)

// OverEngines runs a test for each engine, in parallel with one another.
func OverEngines(t *testing.T, test func(t *testing.T, engine schema.Engine)) {
	for _, engine := range Engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

// Pick returns the value that is meant for the engine.
func Pick[T any](engine schema.Engine, postgres, mysql T) T {
	if engine == schema.Postgres {
		return postgres
	}
	return mysql
}

// Eventually waits until a condition holds, and ends the test if it does not within the limit.
func Eventually(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
