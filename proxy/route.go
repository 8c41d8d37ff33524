package proxy

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/nlq"
)

// Route is Open for a question. Where login names no database, it takes the one
// that fits among those that the user may use. If there was a choice, fits
// names the outcome; with more than one, the error asks which is meant.
func (g *Gate) Route(ctx context.Context, login Login, question string) (chosen *Session, fits []string, err error) {
	names := []string{login.Database}
	if login.Database == "" {
		names = g.Databases(login.User, "")
	}
	if len(names) == 1 {
		login.Database = names[0]
		chosen, err = g.Open(ctx, login, nil)
		return chosen, nil, err
	}
	candidates := make([]nlq.Candidate, len(names))
	for i, name := range names {
		// A database that is down might be the one that fits, so it is not passed over.
		login.Database = name
		s, err := g.Open(ctx, login, nil)
		if err != nil {
			return nil, nil, fmt.Errorf("%w; or name the database to ask", err)
		}
		candidates[i] = nlq.Candidate{Asker: s.Asker(), Access: s.Access()}
		s.Close()
	}
	if fits, err = g.Translator().Route(candidates, question); err != nil {
		return nil, fits, err
	}
	login.Database = fits[0]
	chosen, err = g.Open(ctx, login, nil)
	return chosen, fits, err
}
