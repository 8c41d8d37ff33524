package policy

import (
	"cmp"
	"time"
)

// WithDefaults fills each zero limit with its default.
func (l Limits) WithDefaults() Limits {
	l.Rows = cmp.Or(l.Rows, 10_000)
	l.Bytes = cmp.Or(l.Bytes, 256<<20)
	l.Time = cmp.Or(l.Time, 20*time.Second)
	l.ScanRows = cmp.Or(l.ScanRows, 5_000_000)
	l.OnLimit = cmp.Or(l.OnLimit, "error")
	l.OnCost = cmp.Or(l.OnCost, "error")
	l.Connections = cmp.Or(l.Connections, 1000)
	l.IdleTransaction = cmp.Or(l.IdleTransaction, time.Minute)
	l.ModelCalls = cmp.Or(l.ModelCalls, 120)
	return l
}

// ForCatalogs returns the limits of a statement that reads only system
// catalogs. They are generous, so that a BI tool's schema sync is never cut.
func (l Limits) ForCatalogs() Limits {
	l.Rows = max(l.Rows, 2_000_000)
	l.Bytes = max(l.Bytes, 1<<30)
	l.ScanRows = max(l.ScanRows, 1_000_000_000)
	l.Cost = 0
	l.OnLimit = "error"
	return l
}
