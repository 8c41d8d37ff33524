package proxy

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/policy"
)

// pick returns the usable server with the least load, or nil.
func (s *source) pick(servers []*server) *server {
	var best *server
	start := 0
	if len(servers) > 1 {
		start = int(s.turn.Add(1) % uint32(len(servers)))
	}
	for i := range servers {
		server := servers[(start+i)%len(servers)]
		if server.usable() && (best == nil || server.load.Load() < best.load.Load()) {
			best = server
		}
	}
	return best
}

// serving returns a server to use, after a fresh check if none is known to be up.
func (s *source) serving(ctx context.Context, servers []*server) (*server, error) {
	if server := s.pick(servers); server != nil && s.snapshot.Load() != nil {
		return server, nil
	}
	err := s.refresh(ctx, false)
	if server := s.pick(servers); server != nil && err == nil {
		return server, nil
	}
	return nil, s.unavailable(ctx, cmp.Or(err, servers[0].problem()))
}

// acquire leases a private connection, from another server if one cannot be reached.
func (s *source) acquire(ctx context.Context, servers []*server, c claim) (*lease, *server, error) {
	c.patience = cmp.Or(s.config.QueueTime, defaultQueueTime)
	for tries := len(servers); ; tries-- {
		server, err := s.serving(ctx, servers)
		if err != nil {
			return nil, nil, err
		}
		server.load.Add(1)
		l, err := server.private.acquire(ctx, c)
		if err == nil {
			return l, server, nil
		}
		server.load.Add(-1)
		if policy.CauseOf(err) != 0 || ctx.Err() != nil {
			return nil, nil, cmp.Or(context.Cause(ctx), err)
		}
		s.log.Error("cannot connect", "database", s.name, "server", server.address, "error", err)
		if tries == 1 {
			return nil, nil, s.unavailable(ctx, err)
		}
		server.fail(err)
	}
}

// unavailable words an upstream failure for a client, which may not learn addresses or grants.
func (s *source) unavailable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, wrong := errors.AsType[misfit](err); wrong || catalog.Unfit(err) {
		return policy.Refuse(policy.Unavailable, "upstream.unfit",
			"database %q is not served until its login or rules are mended; sluice's log says how", s.name)
	}
	return policy.Refuse(policy.Unavailable, "upstream.down",
		"database %q cannot be reached; try again shortly, or see sluice's log for the cause", s.name)
}
