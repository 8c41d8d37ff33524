// Package catalog reads a database's schema and judges its login.
package catalog

import (
	"context"

	"github.com/sluice/sluice/policy/schema"
)

// Reader reads one database through a few read-only connections of its own. It
// runs fixed SQL only, and is safe for concurrent use.
type Reader struct{}

// Open does not connect yet.
func Open(url string) (*Reader, error) { panic("contract only") }

// Load reads the catalog.
func (r *Reader) Load(ctx context.Context) (*schema.Catalog, error) { panic("contract only") }

// Stamp is cheap, and changes whenever Load would give other relations, columns,
// indexes, views or routines, or a table of a clearly different size.
func (r *Reader) Stamp(ctx context.Context) (string, error) { panic("contract only") }

// Unchanged reports whether these relations are still as Load found them. Its
// cost does not grow with the size of the schema.
func (r *Reader) Unchanged(ctx context.Context, tables []*schema.Table) (bool, error) {
	panic("contract only")
}

// TooStrong says which grant makes a login unfit, and gives SQL for a right one.
type TooStrong struct{ Grant, Fix string }

func (e *TooStrong) Error() string { panic("contract only") }

// CheckLogin returns a *TooStrong for an unfit login. Where only being a
// physical standby excuses the login, it reports standbyOnly.
func (r *Reader) CheckLogin(ctx context.Context) (standbyOnly bool, err error) {
	panic("contract only")
}

// Lag is how far a replica is behind, in seconds; zero on a primary.
func (r *Reader) Lag(ctx context.Context) (float64, error) { panic("contract only") }

// Close closes the connections.
func (r *Reader) Close() error { panic("contract only") }
