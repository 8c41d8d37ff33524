package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets 32 MiB of garbage gather between collections, or a third
// of what is in use if that is more. Go's default of as much again collects too
// often under a small heap, and doubles what idle clients cost. GOGC overrides it.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	used := max(4<<20, samples[0].Value.Uint64()+samples[1].Value.Uint64())
	debug.SetGCPercent(int(max(33, 100*(32<<20)/used)))
	// The next collection frees this object, and so calls again.
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollector() }, struct{}{})
}
