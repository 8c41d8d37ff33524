package proxy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/password"
	"github.com/sluice/sluice/nlq"
)

// verdictBytes bounds each engine's cache of guard verdicts.
const verdictBytes = 64 << 20

// world is one configuration, ready to serve. A reload replaces it whole.
type world struct {
	config     Config
	translator *nlq.Translator
	// secrets has an entry for each user who can log in with a password.
	secrets map[string]*password.Secret
	// bearers leads from the digest of a token to its user.
	bearers map[[sha256.Size]byte]string
	// routes leads from a role and a database to the source that serves them.
	routes  map[route]*source
	sources []*source
	servers map[string]*server

	stopPolling context.CancelFunc
	polling     sync.WaitGroup
}

type route struct{ role, database string }

// build makes a world, taking over the servers of old that config still names.
func (g *Gate) build(ctx context.Context, config Config, old *world) (*world, error) {
	if config.Locate == nil {
		config.Locate = func(path ...string) string { return strings.Join(path, ".") }
	}
	w := &world{config: config, routes: map[route]*source{}, servers: map[string]*server{}}
	err := w.addSecrets(old)
	if err == nil {
		err = w.addSources(g, old)
	}
	if err == nil {
		err = w.load(ctx, old == nil)
	}
	if err == nil {
		w.translator, err = nlq.New(config.questionOptions())
	}
	if err != nil {
		w.closeServers(old)
		return nil, err
	}
	polling, stop := context.WithCancel(context.WithoutCancel(ctx))
	w.stopPolling = stop
	for _, s := range w.sources {
		for _, server := range s.allServers() {
			server.private.resize(cmp.Or(s.config.Pool, defaultPool))
		}
		w.polling.Go(func() { s.poll(polling) })
	}
	return w, nil
}

func (c Config) questionOptions() nlq.Options {
	options := nlq.Options{Model: c.Model.WithEnvironment(), Store: c.Store}
	options.Knowledge, options.Upstreams = map[string]string{}, map[string]string{}
	for name, database := range c.Databases {
		options.Upstreams[name] = database.URL
		if database.Knowledge != "" {
			options.Knowledge[name] = database.Knowledge
		}
	}
	return options
}

func (w *world) addSecrets(old *world) error {
	w.secrets, w.bearers = map[string]*password.Secret{}, map[[sha256.Size]byte]string{}
	for name, user := range w.config.Users {
		if user.Token != "" {
			w.bearers[sha256.Sum256([]byte(user.Token))] = name
		}
		if user.Password == "" && !w.config.Trusting {
			continue
		}
		if old != nil && old.secrets[name] != nil && old.config.Users[name].Password == user.Password {
			w.secrets[name] = old.secrets[name]
			continue
		}
		secret, err := password.New(name, user.Password)
		if err != nil {
			return fmt.Errorf("%s: %w", w.config.Locate("users", name, "password"), err)
		}
		w.secrets[name] = secret
	}
	return nil
}

// addSources makes a source for each database.
func (w *world) addSources(g *Gate, old *world) error {
	for _, name := range slices.Sorted(maps.Keys(w.config.Databases)) {
		s, err := w.addSource(g, old, name)
		if err != nil {
			return fmt.Errorf("%s: %w", w.config.Locate("databases", name, "url"), err)
		}
		w.sources = append(w.sources, s)
	}
	return nil
}

func (w *world) addSource(g *Gate, old *world, name string) (*source, error) {
	database := w.config.Databases[name]
	s := newSource(name, database, w.config.Locate, g.log)
	var err error
	if s.servers, err = w.addServers(g, old, s, ""); err != nil {
		return nil, err
	}
	for role := range w.config.Roles {
		rules, ok := w.config.Roles[role].Databases[name]
		if !ok {
			continue
		}
		if s.logins[role], err = w.addServers(g, old, s, rules.URL); err != nil {
			return nil, err
		}
		s.rules[role], w.routes[route{role, name}] = rules, s
	}
	if old != nil {
		if i := slices.IndexFunc(old.sources, func(o *source) bool { return o.name == name }); i >= 0 {
			s.inherited = old.sources[i].snapshot.Load()
		}
	}
	return s, nil
}

// addServers returns a source's servers under the login of roleURL, or under
// the database's own if that is empty.
func (w *world) addServers(g *Gate, old *world, s *source, roleURL string) ([]*server, error) {
	var servers []*server
	for i, url := range append([]string{cmp.Or(roleURL, s.config.URL)}, s.config.Replicas...) {
		parsed, err := dburl.Parse(url)
		if err != nil {
			return nil, err
		}
		if i > 0 && roleURL != "" {
			url = parsed.WithLogin(servers[0].login, servers[0].password)
			if parsed, err = dburl.Parse(url); err != nil {
				return nil, err
			}
		}
		engine, ok := g.engines[parsed.Engine]
		if !ok || s.engine != nil && s.engine != engine.Engine {
			return nil, fmt.Errorf("%s is not of an engine that can serve this database", parsed)
		}
		s.engine, s.guard = engine.Engine, engine.guard
		server := w.servers[url]
		if server == nil && old != nil {
			server = old.servers[url]
		}
		if server == nil {
			if server, err = newServer(url, parsed, s.engine); err != nil {
				return nil, err
			}
		}
		w.servers[url] = server
		servers = append(servers, server)
	}
	return servers, nil
}

// load reads every catalog. A database that is down is no error: it is served
// once it is up and checked. A wrong password stops only a start, so that a
// reload can still revoke access to the other databases.
func (w *world) load(ctx context.Context, starting bool) error {
	errs := make([]error, len(w.sources))
	var loading sync.WaitGroup
	for i, s := range w.sources {
		loading.Go(func() {
			err := s.refresh(ctx, false)
			if _, wrong := errors.AsType[misfit](err); wrong {
				errs[i] = err
			} else if catalog.Unfit(err) || starting && catalog.Rejected(err) {
				errs[i] = fmt.Errorf("%s: %w", w.config.Locate("databases", s.name, "url"), err)
			} else if err != nil {
				s.log.Warn("database is down; it is served once it is up", "database", s.name, "error", err)
			}
		})
	}
	loading.Wait()
	return cmp.Or(context.Cause(ctx), errors.Join(errs...))
}

// closeServers closes those that successor does not use.
func (w *world) closeServers(successor *world) {
	for url, server := range w.servers {
		if successor == nil || successor.servers[url] != server {
			server.close()
		}
	}
}

// retire stops the world's own work. Its translator may still be in use.
func (w *world) retire(successor *world) {
	w.stopPolling()
	w.polling.Wait()
	w.closeServers(successor)
}

// guardedEngine is an engine with its verdict cache.
type guardedEngine struct {
	Engine
	guard *guard.Guard
}

// questionGrace is how long a replaced translator may finish its questions.
const questionGrace = 5 * time.Minute
