package proxy

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// Controls are an operator's measures in an incident. They outlast a reload.
type Controls struct {
	BlockedUsers []string `json:"blocked_users"`
	// BlockedShapes holds values of ShapeID.
	BlockedShapes   []string `json:"blocked_shapes"`
	QuestionsPaused bool     `json:"questions_paused"`
}

// ShapeID is a short name for a guard.Verdict.Shape, the same on every instance.
func ShapeID(shape string) string {
	if shape == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(shape))
	return hex.EncodeToString(sum[:6])
}

// Controls returns the measures in force. Its slices must not be changed.
func (g *Gate) Controls() Controls { return *g.controls.Load() }

// SetControls puts measures in force. It ends the sessions of blocked users, and
// stops the running statements of blocked shapes.
func (g *Gate) SetControls(controls Controls) {
	g.controls.Store(&controls)
	for _, s := range g.openSessions() {
		if err := controls.admitUser(s.login.User); err != nil {
			s.End(err)
		}
		s.mu.Lock()
		if err := controls.admitShape(s.call.shape); err != nil {
			s.call.stop(err, 0)
		}
		s.mu.Unlock()
	}
}

func (c *Controls) admitUser(user string) error {
	if slices.Contains(c.BlockedUsers, user) {
		return policy.Refuse(policy.Denied, "operator.user", "an operator has blocked user %q; ask them to lift it", user)
	}
	return nil
}

func (c *Controls) admitShape(shape string) error {
	if len(c.BlockedShapes) > 0 && slices.Contains(c.BlockedShapes, ShapeID(shape)) {
		return policy.Refuse(policy.Denied, "operator.shape",
			"an operator has blocked statements of this shape; ask them to lift it")
	}
	return nil
}

func (c *Controls) admit(user string, verdict *guard.Verdict) error {
	if err := c.admitShape(verdict.Shape); err != nil {
		return err
	}
	return c.admitUser(user)
}

func (c *Controls) admitQuestion(user string) error {
	if c.QuestionsPaused {
		return policy.Refuse(policy.ModelFailed, "operator.questions",
			"an operator has paused questions; plain SQL still works")
	}
	return c.admitUser(user)
}

// Signal asks to cancel a session's statement, or to end the session. It needs
// the session's Secret, or to come from the session's own User or an Operator.
type Signal struct {
	ID        uint32
	Terminate bool
	Secret    []byte
	User      string
	Operator  bool
}

func errCancelled() error {
	return policy.Refuse(policy.Cancelled, "session.cancel", "canceling statement due to user request")
}

// Signal delivers a signal here, or else forwards it to other instances. It
// reports whether any had the session.
func (g *Gate) Signal(signal Signal) bool {
	return g.Deliver(signal) || g.forward != nil && g.forward(signal)
}

// Deliver acts on a signal if it is for one of this gate's sessions, and may be.
func (g *Gate) Deliver(signal Signal) bool {
	g.mu.Lock()
	s := g.sessions[signal.ID]
	g.mu.Unlock()
	if s == nil || !signal.Operator && signal.User != s.login.User && !s.provedBy(signal.Secret) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if signal.Terminate {
		s.end(policy.Refuse(policy.Shutdown, "session.terminate", "the connection was ended on request; connect again"))
	} else if !s.call.tidying {
		s.call.stop(errCancelled(), 0)
	}
	return true
}

// provedBy accepts the whole secret, or the four bytes that older clients hold.
func (s *Session) provedBy(secret []byte) bool {
	return subtle.ConstantTimeCompare(secret, s.secret[:]) == 1 || subtle.ConstantTimeCompare(secret, s.secret[:4]) == 1
}

// Signal sends a statement's signal as this session's user.
func (s *Session) Signal(id int64, terminate bool) bool {
	return id == int64(uint32(id)) && s.gate.Signal(Signal{ID: uint32(id), Terminate: terminate, User: s.login.User})
}

// SessionStatus describes an open session.
type SessionStatus struct {
	Login
	ID     uint32
	Opened time.Time
	// Since is when the running statement began; zero for an idle session.
	Since time.Time
	// Shape is the running statement's, once it has reached a connection.
	Shape string
	// Holding is set while the session has an upstream connection.
	Holding bool
}

// Sessions lists the open sessions.
func (g *Gate) Sessions() []SessionStatus {
	var list []SessionStatus
	for _, s := range g.openSessions() {
		s.mu.Lock()
		status := SessionStatus{Login: s.login, ID: s.ID(), Opened: s.opened, Holding: s.lease != nil}
		if s.call.open {
			status.Since, status.Shape = s.call.event.Total.Start, s.call.shape
		}
		s.mu.Unlock()
		list = append(list, status)
	}
	return list
}

// PoolStatus describes the connections to one server under one login.
type PoolStatus struct {
	Database string `json:"database"`
	Address  string `json:"address"`
	Login    string `json:"login"`
	Healthy  bool   `json:"healthy"`
	// Problem says why a server is not used.
	Problem string `json:"problem,omitempty"`
	Used    int    `json:"used"`
	Idle    int    `json:"idle"`
	Waiting int    `json:"waiting"`
	Max     int    `json:"max"`
	// Shared counts the further connections that run batches of key lookups.
	Shared int `json:"shared"`
}

// Pools lists the upstream pools.
func (g *Gate) Pools() []PoolStatus {
	var list []PoolStatus
	for _, src := range g.world.Load().sources {
		for _, server := range src.allServers() {
			status := PoolStatus{Database: src.name, Address: server.address, Login: server.login, Healthy: true}
			if err := cmp.Or(server.problem(), src.lookErr()); err != nil {
				status.Healthy, status.Problem = false, err.Error()
			}
			status.Used, status.Idle, status.Waiting, status.Max = server.private.counts()
			used, idle, _, _ := server.shared.counts()
			status.Shared = used + idle
			list = append(list, status)
		}
	}
	return list
}
