package store

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Any login may listen and notify, so a notification holds only the id of a
// row, which takes the store's grants to read or write. Times are the server's.
const (
	broadcastSQL = `
		WITH expired AS (DELETE FROM sluice_messages WHERE created < extract(epoch FROM now()) - 5),
		added AS (INSERT INTO sluice_messages VALUES ($1, extract(epoch FROM now()), $2) RETURNING id)
		SELECT pg_notify('sluice', id) FROM added`
	messageSQL = `SELECT body FROM sluice_messages WHERE id = $1 AND created >= extract(epoch FROM now()) - 5`
)

// Broadcast sends a message to every process that listens. The store must be on PostgreSQL.
func (s *Store) Broadcast(ctx context.Context, body []byte) error {
	_, err := s.db.ExecContext(ctx, broadcastSQL, rand.Text(), string(body))
	return err
}

// Listen calls ready, and then receive for each Broadcast, until ctx ends or the connection breaks.
func (s *Store) Listen(ctx context.Context, ready func(), receive func(body []byte)) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// ErrBadConn keeps a connection that listens out of the pool.
	_ = conn.Raw(func(raw any) error {
		err = listen(ctx, raw.(*stdlib.Conn).Conn(), ready, receive)
		return driver.ErrBadConn
	})
	return err
}

func listen(ctx context.Context, conn *pgx.Conn, ready func(), receive func([]byte)) error {
	if _, err := conn.Exec(ctx, "LISTEN sluice"); err != nil {
		return err
	}
	ready()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		var body []byte
		if err := conn.QueryRow(ctx, messageSQL, notification.Payload).Scan(&body); err == nil {
			receive(body)
		} else if !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
	}
}
