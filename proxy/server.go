package proxy

import (
	"context"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/policy"
)

const (
	dialTime = 10 * time.Second
	maxLanes = 1024
)

// server is one upstream server under one login. It outlives a reload that keeps its URL.
type server struct {
	url, address, login, password string
	engine                        Engine
	reader                        *catalog.Reader
	// private connections serve one client at a time; shared ones run batches.
	private, shared *pool
	lanes           *lru.Cache[string, *lane]

	// health is nil until the login has been checked.
	health   atomic.Pointer[health]
	checking singleflight.Group
	// life ends when the server is closed.
	life context.Context
	stop context.CancelFunc
	// load counts the leases and lookups that use the server or wait for it.
	load atomic.Int64
}

func newServer(url string, parsed *dburl.URL, engine Engine) (*server, error) {
	reader, err := catalog.Open(url)
	if err != nil {
		return nil, err
	}
	s := &server{
		url: url, address: parsed.Address, login: parsed.User, password: parsed.Password, engine: engine, reader: reader,
	}
	s.private, s.shared = newPool(defaultPool, s.dial), newPool(sharedConns, s.dial)
	s.life, s.stop = context.WithCancel(context.Background())
	s.lanes, err = lru.New[string, *lane](maxLanes)
	return s, err
}

func (s *server) dial(ctx context.Context) (Conn, error) {
	h := s.health.Load()
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	return s.engine.Dial(ctx, s.url, h.standbyOnly)
}

func (s *server) close() {
	s.stop()
	s.private.close()
	s.shared.close()
	_ = s.reader.Close() // nothing is left to do with it
}

// Lost is the error for an upstream connection that broke.
func Lost() *policy.Refusal {
	return policy.Refuse(policy.Unavailable, "upstream.lost",
		"the connection to the database was lost, so the statement did not finish; try it again")
}
