package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/internal/catalog"
)

const (
	// loginCheckAge is how long a login's grants are trusted not to have grown.
	loginCheckAge = 30 * time.Second
	// silenceTime is how long a server may leave a check unanswered while another can serve.
	silenceTime = 2 * time.Second
	// unknownLag, in seconds, stands for any longer one.
	unknownLag = 1e9
)

var (
	errUnchecked = errors.New("the server has not been checked yet")
	errSilent    = errors.New("the server does not answer")
	errBehind    = errors.New("the replica is further behind than max_lag")
)

type health struct {
	// err is why the server must not be used.
	err         error
	standbyOnly bool
	checked     time.Time
	// current is the latest moment whose changes the server is known to have.
	current time.Time
	primary bool
}

// problem says why the server must not be used.
func (s *server) problem() error {
	if h := s.health.Load(); h != nil {
		return h.err
	}
	return errUnchecked
}

func (s *server) usable() bool { return s.problem() == nil }

// lastHealth returns a copy.
func (s *server) lastHealth() health { return *cmp.Or(s.health.Load(), &health{}) }

// fail takes the server out of use until it passes a check.
func (s *server) fail(err error) {
	h := s.lastHealth()
	h.err = err
	s.health.Store(&h)
}

// check judges the login again if it is due, and, where maxLag is above zero, how
// far the server is behind. Unless it is zero, stopped is when the primary went down.
func (s *server) check(maxLag time.Duration, stopped time.Time) {
	ctx, cancel := context.WithTimeout(s.life, dialTime)
	defer cancel()
	h := s.lastHealth()
	if errors.Is(h.err, errBehind) {
		h.err = nil
	}
	if h.err != nil || time.Since(h.checked) > loginCheckAge {
		var standbyOnly bool
		if standbyOnly, h.err = s.reader.CheckLogin(ctx); h.err == nil {
			h.standbyOnly, h.checked = standbyOnly, time.Now()
		}
	}
	if h.err == nil && maxLag > 0 {
		var lag catalog.Lag
		if lag, h.err = s.reader.Lag(ctx); h.err == nil {
			h.judge(lag, maxLag, stopped)
		}
	}
	s.health.Store(&h)
}

// judge trusts an earlier check where that says more. A replica dates itself by
// its last transaction, which after a quiet hour is an hour old.
func (h *health) judge(lag catalog.Lag, maxLag time.Duration, stopped time.Time) {
	now := time.Now()
	h.primary = !lag.Replica
	reported := now.Add(-time.Duration(min(lag.Seconds, unknownLag) * float64(time.Second)))
	if reported.After(h.current) {
		h.current = reported
	}
	if lag.CutOff && !stopped.IsZero() {
		now = stopped
	}
	if now.Sub(h.current) > maxLag {
		h.err = errBehind
	}
}

// stoppedAt returns the time of the newest known data, if the primary is among
// servers and is down. Its replicas fall no further behind meanwhile.
func stoppedAt(servers []*server) (newest time.Time) {
	down := false
	for _, server := range servers {
		h := server.lastHealth()
		if h.primary && h.err == nil {
			return time.Time{}
		}
		if down = down || h.primary; h.current.After(newest) {
			newest = h.current
		}
	}
	if !down {
		return time.Time{}
	}
	return newest
}

// checkServers checks them all, and returns the first that the catalog may be read from.
func (s *source) checkServers(ctx context.Context) (*server, error) {
	all, stopped := s.allServers(), stoppedAt(s.servers)
	s.checkRound(ctx, all, stopped)
	if since := stoppedAt(s.servers); stopped.IsZero() && !since.IsZero() {
		s.checkRound(ctx, all, since)
	}
	errs := make([]error, len(all))
	for i, server := range all {
		if err := server.problem(); err != nil {
			errs[i] = fmt.Errorf("%s: %w", server.address, err)
		}
		if len(all) > 1 && ctx.Err() == nil {
			s.tell(server, errs[i])
		}
	}
	first := slices.Index(errs[:len(s.servers)], nil)
	if first < 0 || s.snapshot.Load() == nil && slices.ContainsFunc(errs, catalog.Unfit) {
		return nil, errors.Join(errs...)
	}
	return s.servers[first], nil
}

// checkRound lets no server that hangs hold up the others: while one can serve,
// it waits only briefly, and not at all for those already known to be down.
func (s *source) checkRound(ctx context.Context, all []*server, stopped time.Time) {
	var maxLag time.Duration
	if len(s.servers) > 1 {
		maxLag = cmp.Or(s.config.MaxLag, defaultMaxLag)
	}
	checks := map[*server]<-chan singleflight.Result{}
	var hopeful []*server
	for _, server := range all {
		if err := server.problem(); err == nil || errors.Is(err, errUnchecked) || errors.Is(err, errBehind) {
			hopeful = append(hopeful, server)
		}
		checks[server] = server.checking.DoChan("", func() (any, error) {
			server.check(maxLag, stopped)
			return nil, nil
		})
	}
	await := func(ctx context.Context, servers []*server) {
		for _, server := range servers {
			if checks[server] == nil {
				continue
			}
			select {
			case <-checks[server]:
			case <-ctx.Done():
				if len(checks[server]) == 0 {
					continue
				}
			}
			delete(checks, server)
		}
	}
	brief, cancel := context.WithTimeout(ctx, silenceTime)
	defer cancel()
	await(brief, hopeful)
	answered := func(server *server) bool { return checks[server] == nil && server.usable() }
	served := slices.ContainsFunc(s.servers, answered)
	for _, servers := range s.logins {
		served = served && slices.ContainsFunc(servers, answered)
	}
	if !served {
		await(ctx, all)
		return
	}
	for _, server := range hopeful {
		if checks[server] != nil && ctx.Err() == nil {
			server.fail(errSilent)
		}
	}
}

// tell logs a server's going out of use, and its return. The caller holds refreshing.
func (s *source) tell(server *server, problem error) {
	if problem != nil && !s.unused[server] {
		s.log.Warn("server is not used", "database", s.name, "error", problem)
	} else if problem == nil && s.unused[server] {
		s.log.Info("server is used again", "database", s.name, "server", server.address)
	}
	s.unused[server] = problem != nil
}
