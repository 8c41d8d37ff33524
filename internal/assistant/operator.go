package assistant

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/caller"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/proxy"
)

const (
	summarisedFailures = 50
	// drafts bounds the model calls of one propose_knowledge, for each kind of draft.
	drafts = 5
)

type proposeInput struct {
	inDatabase
	UseModel bool `json:"use_model,omitempty" jsonschema:"also have sluice's model draft sections, which costs calls"`
}

func addOperatorTools(server *mcp.Server) {
	tool[struct{}]{
		name: "summarize_traces", title: "Summarize traces", run: summarizeTraces,
		description: "Count all users' questions by how they ended, and list the latest that failed.",
	}.addTo(server)
	tool[proposeInput]{
		name: "propose_knowledge", title: "Propose knowledge", run: proposeKnowledge,
		description: "Propose knowledge sections from feedback, repairs and failures. It changes nothing: " +
			"a person applies them with sluice learn --apply.",
	}.addTo(server)
}

func summarizeTraces(ctx context.Context, c caller.Caller, _ struct{}) (string, error) {
	if err := c.MustOperate(); err != nil {
		return "", err
	}
	stats, err := c.Gate.Translator().Stats(ctx)
	if err != nil {
		return "", err
	}
	failed, err := c.Gate.Translator().Traces(ctx, nlq.Filter{Bad: true, Limit: summarisedFailures})
	lines := []string{encode(stats), fmt.Sprintf("The latest %d questions that got no answer:", len(failed))}
	for _, t := range failed {
		lines = append(lines, encode(map[string]string{
			"trace_id": t.ID, "time": t.Time.UTC().Format(time.RFC3339), "user": t.User, "database": t.Database,
			"question": clip(t.Answer.Question, 500), "outcome": t.Outcome, "error": clip(t.Error, 500),
		}))
	}
	return fit(lines, "sluice trace list shows them."), err
}

func proposeKnowledge(ctx context.Context, c caller.Caller, in proposeInput) (text string, err error) {
	if err := c.MustOperate(); err != nil {
		return "", err
	}
	var options nlq.LearnOptions
	if in.UseModel {
		options.Failures, options.Descriptions = drafts, drafts
	}
	err = c.With(ctx, in.Database, func(s *proxy.Session) error {
		lessons, err := c.Gate.Translator().Learn(ctx, s.Database(), s.Asker(), options)
		lines := []string{fmt.Sprintf("Proposals: %d. Model calls: %d.", len(lessons.Proposals), lessons.Spent.Calls)}
		for _, p := range lessons.Proposals {
			lines = append(lines, encode(p))
		}
		text = fit(lines, "sluice learn shows them all.")
		return err
	})
	return text, err
}
