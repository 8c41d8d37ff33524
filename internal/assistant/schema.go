package assistant

import (
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/caller"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// searchTokens is the size of the schema that a search returns.
const searchTokens = 3000

type inDatabase struct {
	Database string `json:"database,omitempty" jsonschema:"the database; may be left out if there is only one"`
}

type searchInput struct {
	inDatabase
	Words string `json:"words,omitempty" jsonschema:"words or a question; leave out to list every table"`
}

type describeInput struct {
	inDatabase
	Table string `json:"table" jsonschema:"a table or view, with or without its schema"`
}

type knowledgeInput struct {
	inDatabase
	Words string `json:"words" jsonschema:"terms, or a question"`
}

func addSchemaTools(server *mcp.Server) {
	tool[struct{}]{
		name: "list_databases", title: "List databases", run: listDatabases,
		description: "List the databases that you may read, each with its SQL dialect, and your limits.",
	}.addTo(server)
	tool[searchInput]{
		name: "search_schema", title: "Search the schema", run: searchSchema,
		description: "Find the tables and columns that bear on some words, the best first, or list all tables.",
	}.addTo(server)
	tool[describeInput]{
		name: "describe_table", title: "Describe a table", run: describeTable,
		description: "Show a table's columns, types, keys and comments.",
	}.addTo(server)
	tool[knowledgeInput]{
		name: "look_up_knowledge", title: "Look up knowledge", run: lookUpKnowledge,
		description: "Find the business's own definitions, such as of revenue, and verified example queries.",
	}.addTo(server)
}

func listDatabases(_ context.Context, c caller.Caller, _ struct{}) (string, error) {
	l := c.Gate.Config().Roles[c.Account().Role].Limits.WithDefaults()
	lines := []string{fmt.Sprintf("A query may return %d rows, read about %d and take %s.", l.Rows, l.ScanRows, l.Time)}
	for _, engine := range []schema.Engine{schema.Postgres, schema.MySQL} {
		for _, name := range c.Gate.Databases(c.User, engine) {
			lines = append(lines, fmt.Sprintf("%s (%s)", name, engine))
		}
	}
	return fit(lines, "A question to ask needs no database."), nil
}

func searchSchema(ctx context.Context, c caller.Caller, in searchInput) (text string, err error) {
	err = c.With(ctx, in.Database, func(s *proxy.Session) error {
		all := c.Schema(s).Tables
		var lines []string
		if strings.TrimSpace(in.Words) == "" {
			for _, t := range all {
				lines = append(lines, fmt.Sprintf("%s.%s (about %.0f rows)", t.Schema, t.Name, t.Rows))
			}
		} else {
			words := clip(in.Words, nlq.MaxQuestion)
			for _, t := range c.Gate.Translator().Search(ctx, s.Database(), s.Asker(), words, searchTokens) {
				lines = append(lines, fmt.Sprintf("%s: %s", t.Name, strings.Join(t.Columns, ", ")))
			}
		}
		text = fmt.Sprintf("%d of %d tables in %s (%s). describe_table shows all of a table's columns.\n%s",
			len(lines), len(all), s.Login().Database, s.Server().Engine, fit(lines, "Search with words."))
		return nil
	})
	return text, err
}

func describeTable(ctx context.Context, c caller.Caller, in describeInput) (text string, err error) {
	err = c.With(ctx, in.Database, func(s *proxy.Session) error {
		found, ok := c.Gate.Translator().Describe(s.Database(), s.Asker(), in.Table)
		if !ok {
			return policy.Refuse(policy.NoTable, "request.table",
				"you can see no table called %q; search_schema finds tables", clip(in.Table, 200))
		}
		text = fit(strings.Split(found, "\n"), "search_schema finds columns by their words.")
		return nil
	})
	return text, err
}

func lookUpKnowledge(ctx context.Context, c caller.Caller, in knowledgeInput) (text string, err error) {
	err = c.With(ctx, in.Database, func(s *proxy.Session) error {
		var sections []string
		for _, section := range c.Gate.Translator().Knowledge(s.Database(), s.Asker(), clip(in.Words, nlq.MaxQuestion)) {
			sections = append(sections, section.String())
		}
		if text = fit(sections, "Use fewer words."); text == "" {
			text = "No knowledge has those words."
		}
		return nil
	})
	return text, err
}
