package proxy

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/policy"
)

const (
	dialTime = 10 * time.Second
	// loginCheckAge is how long a login's grants are trusted not to have grown.
	loginCheckAge = 30 * time.Second
	maxLanes      = 1024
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
	health atomic.Pointer[health]
	// load counts the leases and lookups that use the server or wait for it.
	load atomic.Int64
}

type health struct {
	// err is why the server must not be used.
	err         error
	standbyOnly bool
	checked     time.Time
}

func newServer(url string, parsed *dburl.URL, engine Engine) (*server, error) {
	reader, err := catalog.Open(url)
	if err != nil {
		return nil, err
	}
	s := &server{url: url, address: parsed.Address, login: parsed.User, password: parsed.Password, engine: engine, reader: reader}
	s.private, s.shared = newPool(defaultPool, s.dial), newPool(sharedConns, s.dial)
	s.lanes, err = lru.New[string, *lane](maxLanes)
	return s, err
}

func (s *server) dial(ctx context.Context) (Conn, error) {
	h := s.health.Load()
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	return s.engine.Dial(ctx, s.url, h.standbyOnly)
}

func (s *server) usable() bool {
	h := s.health.Load()
	return h != nil && h.err == nil
}

// check judges the login again if it is due, and, where maxLag is above zero,
// how far the server is behind.
func (s *server) check(ctx context.Context, maxLag time.Duration) error {
	var h health
	if old := s.health.Load(); old != nil {
		h = *old
	}
	if h.err != nil || time.Since(h.checked) > loginCheckAge {
		var standbyOnly bool
		if standbyOnly, h.err = s.reader.CheckLogin(ctx); h.err == nil {
			h.standbyOnly, h.checked = standbyOnly, time.Now()
		}
	}
	if h.err == nil && maxLag > 0 {
		var seconds float64
		if seconds, h.err = s.reader.Lag(ctx); h.err == nil && seconds > maxLag.Seconds() {
			h.err = errBehind
		}
	}
	s.health.Store(&h)
	return h.err
}

var errBehind = errors.New("the replica is further behind than max_lag")

// fail takes the server out of use until its next check.
func (s *server) fail(err error) {
	h := *s.health.Load()
	h.err = err
	s.health.Store(&h)
}

func (s *server) close() {
	s.private.close()
	s.shared.close()
	_ = s.reader.Close() // nothing is left to do with it
}

// Lost is the error for an upstream connection that broke.
func Lost() *policy.Refusal {
	return policy.Refuse(policy.Unavailable, "upstream.lost",
		"the connection to the database was lost, so the statement did not finish; try it again")
}
