// Package eval scores how well questions are answered.
//
// ReadQuestions reads a set. Evaluator.Retrieval scores the choice of tables and needs no model. Evaluator.Run
// scores answers by their rows, and gives a Report, which can be paired with an earlier one and written as a table,
// JSON or HTML. A Journal keeps each result as it comes, so that a run can be resumed or replayed.
//
// Every query, gold ones too, goes through a Session of the gate as one named user.
package eval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Session is one database as the evaluated user may read it, through the gate. It is safe for concurrent use.
type Session struct {
	nlq.Database
	Asker   nlq.Asker
	Dialect guard.Dialect
}

// Evaluator puts questions to one user's databases.
type Evaluator struct {
	// Open returns a session that looks for bare names in a schema first, unless that is empty.
	Open       func(ctx context.Context, database, schema string) (Session, error)
	Translator *nlq.Translator
	// Database, if set, overrides each question's own. Bare names in gold then mean the schema that has the name of
	// the question's database, if there is one.
	Database string
}

// A venue is where the questions of one database are put.
type venue struct {
	// Generated SQL runs in asked, under the default path, since the model is not told a question's schema.
	asked, gold Session
	// schema is the one that bare names in gold mean; empty for the default.
	schema string
	engine schema.Engine
}

// venues opens the sessions that questions need, by each question's own database.
func (e Evaluator) venues(ctx context.Context, questions []Question) (map[string]venue, error) {
	venues := map[string]venue{}
	for _, q := range questions {
		if _, ok := venues[q.Database]; ok {
			continue
		}
		database := cmp.Or(e.Database, q.Database)
		if database == "" {
			return nil, fmt.Errorf(`question %s has no "database"; add one, or pass --database`, q.ID)
		}
		session, err := e.Open(ctx, database, "")
		if policy.CauseOf(err) == policy.NoDatabase && e.Database == "" {
			return nil, fmt.Errorf("%w (question %s names it; --database overrides that)", err, q.ID)
		} else if err != nil {
			return nil, err
		}
		catalog := session.Access().Catalog
		v := venue{asked: session, gold: session, engine: catalog.Server.Engine}
		i := slices.IndexFunc(catalog.Schemas, func(name string) bool { return strings.EqualFold(name, q.Database) })
		if e.Database != "" && i >= 0 {
			v.schema = catalog.Schemas[i]
			if v.gold, err = e.Open(ctx, database, v.schema); err != nil {
				return nil, err
			}
		}
		venues[q.Database] = v
	}
	return venues, nil
}

// lex returns the tokens of a statement, and none where the lexer refuses it.
func (s Session) lex(sql string) *guard.Source {
	src, access := &guard.Source{Text: sql}, s.Access()
	grammar, err := s.Dialect.Grammar(guard.Environment{
		Catalog: access.Catalog, Access: access, Limits: s.Asker.Limits.WithDefaults(),
	})
	if err == nil {
		_, err = grammar.Lex(src)
	}
	if err != nil {
		return &guard.Source{}
	}
	return src
}
