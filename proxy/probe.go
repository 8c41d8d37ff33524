package proxy

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
)

// Asker describes the session to the translator.
func (s *Session) Asker() nlq.Asker {
	return nlq.Asker{
		User: s.login.User, Role: s.user.Role, Database: s.login.Database,
		Attributes: attributes(s.user, s.settings.Values), Limits: s.limits,
	}
}

// Database is the database as this session's user may read it, apart from any
// transaction that the session is in. It is safe for concurrent use, and stays
// valid after the session moves on or closes.
func (s *Session) Database() nlq.Database { return s.probes() }

func (s *Session) probes() probes {
	return probes{s.gate, s.world, s.login, s.password, s.Facts, s.settings, s.Access(), s.client != nil, s.lease != nil}
}

// probes runs each statement in a short session of its own.
type probes struct {
	gate     *Gate
	world    *world
	login    Login
	password string
	facts    guard.Facts
	settings *Settings
	access   *policy.Access
	// wire is set for a client whose settings the model knows nothing of.
	wire bool
	// leased is set where the asker holds a connection, as in a transaction.
	leased bool
}

func (p probes) open() (*Session, error) {
	s := &Session{gate: p.gate, login: p.login, password: p.password, Facts: p.facts, probe: true, awaited: p.leased}
	w := p.gate.world.Load()
	src, err := s.route(w)
	if err != nil {
		return nil, err
	}
	if src.snapshot.Load() == nil {
		return nil, src.unavailable(context.Background(), nil)
	}
	// A model writes UTF-8 for the default search path, and needs whole results.
	values := maps.Clone(p.settings.Values)
	maps.DeleteFunc(values, func(name, _ string) bool {
		return p.wire && (slices.Contains(clientOnly, name) || strings.HasPrefix(name, "character_set_"))
	})
	return s, s.bind(w, src, values)
}

var clientOnly = []string{"search_path", "client_encoding", "collation_connection", "sql_select_limit", "autocommit"}

func (p probes) Access() *policy.Access { return p.access }

// Current keeps the last schema if there is trouble, which the next statement will report.
func (p probes) Current(ctx context.Context) nlq.Database {
	if s, err := p.open(); err == nil && s.source.refresh(ctx, false) == nil {
		// After a reload the user may have another role than the question was asked in.
		if s, err = p.open(); err == nil && s.world == p.world {
			p.access = s.Access()
		}
	}
	return p
}

func (p probes) run(ctx context.Context, request Request, sink Sink) (*Result, error) {
	s, err := p.open()
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Query(ctx, request, sink)
}

// checkGenerated guards a model's SQL, which must be one statement. All of
// several are judged, so that a write among them is refused as one.
func (c *Call) checkGenerated(sql string) (checked *Checked, err error) {
	count := 0
	for offset := 0; count == 0 || offset < len(sql); count++ {
		var piece guard.Piece
		if piece, offset, err = c.Next(sql, offset); err != nil {
			return nil, err
		}
		if len(piece.Questions) > 0 {
			return nil, policy.Refuse(policy.Syntax, "question.nested", "generated SQL cannot ask a question itself")
		}
		if checked, err = c.Check(piece, nil); err != nil {
			return nil, err
		}
	}
	if count > 1 {
		return nil, errNoSelect()
	}
	return checked, nil
}

func plainSelect(v *guard.Verdict) bool { return v.Kind == guard.Query && !v.Whole && len(v.Sets) == 0 }

func errNoSelect() error {
	return policy.Refuse(policy.Unsupported, "question.select",
		"the SQL must be exactly one SELECT that changes no setting")
}

func (p probes) Check(ctx context.Context, sql string) (nlq.Checked, error) {
	result, err := p.run(ctx, Request{SQL: sql, NoExec: true}, nil)
	switch {
	case result == nil || result.Checked == nil:
		return nlq.Checked{}, err
	case !plainSelect(result.Checked.Verdict):
		return nlq.Checked{}, errNoSelect()
	}
	return nlq.Checked{SQL: result.Checked.text, Usage: result.Checked.statement.Usage(), ScanRows: result.ScanRows}, err
}

func (p probes) Query(ctx context.Context, sql string, maxRows int) (*nlq.Rows, error) {
	var table Table
	result, err := p.run(ctx, Request{SQL: sql, MaxRows: int64(maxRows)}, &table)
	if err != nil {
		return nil, err
	}
	rows := &nlq.Rows{Values: table.Values, Cut: result.Cut}
	for _, column := range table.Header {
		rows.Columns = append(rows.Columns, column.Name)
	}
	return rows, nil
}
