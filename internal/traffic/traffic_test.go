package traffic

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

func TestAFloodPushesOutNeitherTheSlowestNorTheRefusals(t *testing.T) {
	var m Monitor
	observe := func(shape string, took time.Duration, err error) {
		m.Observe(&proxy.Event{Shape: shape, Err: err, Total: proxy.Phase{Start: time.Now(), Duration: took}})
	}
	m.Recent(0)
	observe("slow"+strings.Repeat(", ?", 1<<20), time.Hour, nil)
	observe("refused", 1, policy.Refuse(policy.Write, "guard.write", "no"))
	for i := range 5 * maxShapes {
		observe(fmt.Sprint("SELECT c", i), time.Millisecond, nil)
	}
	slowest, refused := m.Slowest(5*maxShapes), m.MostRefused(10)
	if len(slowest) > maxShapes || slowest[0].Longest != time.Hour || len(slowest[0].Text) > 2*longestText {
		t.Errorf("%d shapes are kept, the slowest at %s", len(slowest), slowest[0].Longest)
	}
	if len(refused) != 1 || refused[0].Rule != "guard.write" || len(m.Refusals(0)) != 1 {
		t.Errorf("the refusals are %+v", refused)
	}
	recent := m.Recent(0)
	if len(recent) != keptEntries || len(m.Recent(recent[keptEntries-2].Seq)) != 1 {
		t.Errorf("%d entries are kept", len(recent))
	}
}
