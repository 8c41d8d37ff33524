package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"time"
)

// Vectors returns the embedding stored under each id, or nil in its place.
func (s *Store) Vectors(ctx context.Context, ids []string) ([][]float32, error) {
	vectors := make([][]float32, len(ids))
	for i, id := range ids {
		var packed []byte
		err := s.db.QueryRowContext(ctx, `SELECT vector FROM sluice_vectors WHERE id = $1`, id).Scan(&packed)
		if errors.Is(err, sql.ErrNoRows) {
			continue
		}
		if err != nil {
			return nil, err
		}
		vectors[i] = make([]float32, len(packed)/4)
		if _, err := binary.Decode(packed, binary.LittleEndian, vectors[i]); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}

// PutVectors stores one embedding under each id.
func (s *Store) PutVectors(ctx context.Context, ids []string, vectors [][]float32) error {
	return s.transaction(ctx, func(tx *sql.Tx) error {
		for i, id := range ids {
			packed, err := binary.Append(nil, binary.LittleEndian, vectors[i])
			if err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, `INSERT INTO sluice_vectors VALUES ($1, $2, $3) ON CONFLICT (id) DO NOTHING`,
				id, time.Now().UnixMicro(), packed)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
