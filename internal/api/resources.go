package api

import (
	"net/http"
	"strconv"

	"github.com/sluice/sluice/internal/caller"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

const defaultTraces, maxTraces = 50, 500

type limits struct {
	Rows     int64   `json:"rows"`
	ScanRows int64   `json:"scan_rows"`
	Seconds  float64 `json:"seconds"`
}

func (s *Server) me(w http.ResponseWriter, _ *http.Request, c caller.Caller) error {
	account := c.Account()
	l := c.Gate.Config().Roles[account.Role].Limits.WithDefaults()
	return sendJSON(w, struct {
		User     string `json:"user"`
		Role     string `json:"role"`
		Operator bool   `json:"operator"`
		Limits   limits `json:"limits"`
		HasModel bool   `json:"has_model"`
		Version  string `json:"version"`
	}{
		c.User, account.Role, account.Operator, limits{l.Rows, l.ScanRows, l.Time.Seconds()},
		c.Gate.Translator().Config().Name != "", s.Version,
	})
}

func databases(w http.ResponseWriter, _ *http.Request, c caller.Caller) error {
	return sendJSON(w, map[string][]string{"databases": append([]string{}, c.Gate.Databases(c.User, "")...)})
}

func describe(w http.ResponseWriter, r *http.Request, c caller.Caller) error {
	return c.With(r.Context(), r.PathValue("database"), func(s *proxy.Session) error { return sendJSON(w, c.Schema(s)) })
}

func feedback(w http.ResponseWriter, r *http.Request, c caller.Caller) error {
	var body caller.Feedback
	if err := decode(w, r, &body); err != nil {
		return err
	}
	if err := c.Rate(r.Context(), body); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// number reads a query parameter, which is fallback unless given.
func number(r *http.Request, name string, fallback uint64) (uint64, error) {
	if !r.URL.Query().Has(name) {
		return fallback, nil
	}
	n, err := strconv.ParseUint(r.URL.Query().Get(name), 10, 64)
	if err != nil {
		return 0, caller.Invalid("%q must be a whole number", name)
	}
	return n, nil
}

func ownTraces(r *http.Request, c caller.Caller, filter nlq.Filter) ([]nlq.Trace, error) {
	found, err := c.Gate.Translator().OwnTraces(r.Context(), c.User, c.Account().Role, filter)
	return append([]nlq.Trace{}, found...), err
}

func traces(w http.ResponseWriter, r *http.Request, c caller.Caller) error {
	limit, err := number(r, "limit", defaultTraces)
	if err != nil || limit < 1 || limit > maxTraces {
		return caller.Invalid(`"limit" must be from 1 to %d`, maxTraces)
	}
	found, err := ownTraces(r, c, nlq.Filter{Database: r.URL.Query().Get("database"), Limit: int(limit)})
	if err != nil {
		return err
	}
	return sendJSON(w, map[string][]nlq.Trace{"traces": found})
}

func trace(w http.ResponseWriter, r *http.Request, c caller.Caller) error {
	found, err := ownTraces(r, c, nlq.Filter{ID: r.PathValue("id"), Limit: 1})
	if err != nil {
		return err
	}
	if len(found) == 0 || found[0].ID != r.PathValue("id") {
		return policy.Refuse(policy.NoAnswer, ruleMissing,
			"you have no trace with that id; only questions that went to a model have one")
	}
	return sendJSON(w, found[0])
}

func (s *Server) traffic(w http.ResponseWriter, r *http.Request, c caller.Caller) error {
	if err := c.MustOperate(); err != nil {
		return err
	}
	after, err := number(r, "after", 0)
	if err != nil {
		return err
	}
	return sendJSON(w, map[string][]traffic.Entry{
		"recent":   append([]traffic.Entry{}, s.Traffic.Recent(after)...),
		"refusals": append([]traffic.Entry{}, s.Traffic.Refusals(after)...),
	})
}
