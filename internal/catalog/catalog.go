// Package catalog reads a database's schema and judges its login.
//
// A gate calls CheckLogin, then Stamp and Load, and loads again whenever Stamp
// changes. The SQL for each engine is in the .sql files beside this one.
package catalog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/policy/schema"
)

// The longest that one call waits, also for a server that has stopped answering.
const (
	loadTimeout  = 2 * time.Minute
	probeTimeout = 10 * time.Second
)

// engine is what differs between the servers.
type engine interface {
	// setUp are the statements that make a new connection read-only and bounded.
	setUp() []string
	// sessionQuery gives the server's own id for the connection.
	sessionQuery() string
	load(ctx context.Context, db *sql.DB) (*schema.Catalog, error)
	// hint is very cheap. With certain, the same hint means the same digest.
	hint(ctx context.Context, db *sql.DB) (hint string, certain bool, err error)
	digest(ctx context.Context, db *sql.DB) (string, error)
	// sizes estimates the rows of one of several equal shares of the tables.
	sizes(ctx context.Context, db querier, share, shares int) (map[schema.Name]float64, error)
	unchanged(ctx context.Context, db *sql.DB, tables []*schema.Table) (bool, error)
	checkLogin(ctx context.Context, db *sql.DB) (standbyOnly bool, err error)
	lag(ctx context.Context, db *sql.DB) (Lag, error)
}

// Reader reads one database through a few read-only connections of its own. It
// runs fixed SQL only, and is safe for concurrent use.
type Reader struct {
	url       *dburl.URL
	engine    engine
	connector driver.Connector
	db        *sql.DB
	// direct is set once the server has shown that it is no transaction pooler.
	direct atomic.Bool
	watch  watch
}

// Open does not connect yet.
func Open(url string) (*Reader, error) {
	u, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	r := &Reader{url: u, engine: postgres{u}}
	if u.Engine == schema.MySQL {
		r.engine = mysql{u}
	}
	if r.connector, err = u.Connector(); err != nil {
		return nil, err
	}
	r.db = sql.OpenDB(setUpConnector{r.connector, r.engine.setUp()})
	r.db.SetMaxOpenConns(3)
	r.db.SetMaxIdleConns(3)
	// Some grants and defaults reach only new connections.
	r.db.SetConnMaxLifetime(5 * time.Minute)
	return r, nil
}

type setUpConnector struct {
	driver.Connector
	statements []string
}

func (c setUpConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	execer, ok := conn.(driver.ExecerContext)
	if !ok {
		return nil, errors.Join(errors.New("the driver cannot run statements"), conn.Close())
	}
	for _, statement := range c.statements {
		if _, err := execer.ExecContext(ctx, statement, nil); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

// call runs one operation under a deadline. No setting is sent before the
// server is known to be no pooler, which would pass it on to other programs.
func call[T any](ctx context.Context, r *Reader, limit time.Duration, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if !r.direct.Load() {
		if err := r.refusePooler(ctx); err != nil {
			var none T
			return none, err
		}
		r.direct.Store(true)
	}
	result, err := do(ctx)
	if err != nil {
		r.direct.Store(false) // Another kind of server may be there when it answers again.
	}
	return result, err
}

// Load reads the catalog.
func (r *Reader) Load(ctx context.Context) (*schema.Catalog, error) {
	return call(ctx, r, loadTimeout, func(ctx context.Context) (*schema.Catalog, error) {
		catalog, err := r.engine.load(ctx, r.db)
		if err != nil {
			return nil, fmt.Errorf("reading the catalog of %s: %w", r.url, err)
		}
		r.watch.loaded(catalog)
		return catalog, nil
	})
}

// Unchanged reports whether these relations are still as Load found them. Its
// cost does not grow with the size of the schema.
func (r *Reader) Unchanged(ctx context.Context, tables []*schema.Table) (bool, error) {
	var own []*schema.Table
	for _, t := range tables {
		if !t.System {
			own = append(own, t)
		}
	}
	if len(own) == 0 {
		return true, nil
	}
	return call(ctx, r, probeTimeout, func(ctx context.Context) (bool, error) {
		return r.engine.unchanged(ctx, r.db, own)
	})
}

// Lag is a server's place in replication.
type Lag struct {
	// Seconds is how far it is behind; zero on a primary, and infinite where it cannot tell.
	Seconds float64
	// Replica is set where it follows another server, and CutOff while it gets nothing from that.
	Replica, CutOff bool
}

// Lag asks the server how far it is behind.
func (r *Reader) Lag(ctx context.Context) (Lag, error) {
	return call(ctx, r, probeTimeout, func(ctx context.Context) (Lag, error) { return r.engine.lag(ctx, r.db) })
}

// Close closes the connections.
func (r *Reader) Close() error { return r.db.Close() }
