package proxy

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/cost"
)

// scanProofAge is how long the proof of a small scan lasts. It rests on the
// tables' sizes alone, so only a statement that comes often goes without a plan.
const scanProofAge = 250 * time.Millisecond

// proof is a cost verdict that holds for every statement of one shape: a key
// lookup, or a scan of tables that fit the budget whole.
type proof struct {
	// id is unique in the process; it names a lookup upstream.
	id uint64
	// estimate is that of the statement whose plan was read.
	estimate cost.Estimate
	// expires is zero for a lookup.
	expires time.Time
	// bulky is set once a reply was too large for a shared connection.
	bulky atomic.Bool
}

type proofKey struct {
	verdict uint64
	scan    bool
	// types are a lookup's parameters'.
	types string
}

var proofIDs atomic.Uint64

// lookupKey returns the key of a key lookup's proof. It fails where a
// parameter's type could keep the server from using the key, and where the
// budget is so tight that only a fresh plan can be trusted with it.
func (s *Session) lookupKey(checked *Checked, params []Param) (proofKey, bool) {
	if checked.Lookup == nil || len(params) != len(checked.Lookup.Compared) ||
		s.limits.ScanRows < max(cost.KeyedRows, checked.Lookup.Rows) || s.limits.Cost != 0 {
		return proofKey{}, false
	}
	var scratch [64]byte
	types := scratch[:0]
	for i, p := range params {
		if column := checked.Lookup.Compared[i]; column == nil || !s.source.engine.Fits(p.Type, column) {
			return proofKey{}, false
		}
		types = binary.AppendUvarint(types, uint64(p.Type))
	}
	return proofKey{verdict: checked.ID, types: string(types)}, true
}

// scanKey returns the key of a small scan's proof. It fails off the wire, where
// the caller is shown the statement's own estimate.
func (s *Session) scanKey(checked *Checked) (proofKey, bool) {
	small := checked.Scans != nil && cost.Ceiling(checked.Scans) <= float64(s.limits.ScanRows)
	return proofKey{verdict: checked.ID, scan: true}, small && s.limits.Cost == 0 && s.client != nil
}

// proven returns the proof that spares a statement its EXPLAIN, or nil.
func (s *Session) proven(a *Admitted) *proof {
	if key, ok := s.lookupKey(a.Checked, a.params); ok {
		if p, ok := s.snapshot.proofs.Get(key); ok {
			return p
		}
	}
	if key, ok := s.scanKey(a.Checked); ok {
		if p, ok := s.snapshot.proofs.Get(key); ok && time.Now().Before(p.expires) {
			return p
		}
	}
	return nil
}

// prove keeps what a statement's plan shows of all others of its shape.
func (s *Session) prove(a *Admitted) {
	if key, ok := s.lookupKey(a.Checked, a.params); ok && a.plan.Keyed() {
		s.snapshot.proofs.Add(key, &proof{id: proofIDs.Add(1), estimate: a.plan.Estimate(0)})
	} else if key, ok := s.scanKey(a.Checked); ok {
		if estimate := a.plan.Estimate(0); estimate.Rows <= cost.Ceiling(a.Scans) {
			s.snapshot.proofs.Add(key, &proof{estimate: estimate, expires: time.Now().Add(scanProofAge)})
		}
	}
}
