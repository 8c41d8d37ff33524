package main

import (
	"context"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

var modes = []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"}

func values(rows pgx.Rows, err error) [][]any {
	return must(pgx.CollectRows(must(rows, err), pgx.CollectableRow.Values))
}

func readPgx(url string) {
	ctx := context.Background()
	for _, mode := range modes {
		pool := must(pgxpool.New(ctx, url+"?default_query_exec_mode="+mode))
		check(pool.Ping(ctx))
		const samples = "SELECT id, mood, token, bytes, seen, took, span FROM samples ORDER BY id"
		show("samples", values(pool.Query(ctx, samples))...)
		show("products", values(pool.Query(ctx, "SELECT name, tags FROM products WHERE id = ANY($1)", []int32{3}))...)
		batch := &pgx.Batch{}
		for key := range 8 {
			batch.Queue("SELECT * FROM customers WHERE id = $1", key).Query(func(rows pgx.Rows) error {
				show("batch", values(rows, nil)...)
				return nil
			})
		}
		batch.Queue("SELECT 1 / $1::int", 0)
		show("error", pool.SendBatch(ctx, batch).Close())
		check(pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadWrite},
			func(tx pgx.Tx) error {
				return pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error {
					show("nested", values(nested.Query(ctx, "SELECT * FROM events ORDER BY id LIMIT $1", 2))...)
					return nil
				})
			}))
		pool.Close()
	}
	conn := must(pgx.Connect(ctx, url))
	for _, loaded := range must(conn.LoadTypes(ctx, []string{"mood", "_mood", "size", "percent"})) {
		show("type", loaded.Name)
	}
	show("copied", must(conn.PgConn().CopyTo(ctx, os.Stdout, "COPY products TO STDOUT")))
	check(conn.DeallocateAll(ctx))
	check(conn.Close(ctx))
}

func askPgx(url string) {
	ctx := context.Background()
	conn := must(pgx.Connect(ctx, url))
	answer(must(pgx.CollectRows(must(conn.Query(ctx, "/* nl: "+plainQuestion+" */")), pgx.RowTo[int])))
	bound := must(conn.Query(ctx, "SELECT * FROM nl($1)", pgx.QueryExecModeExec, awkwardQuestion))
	answer(must(pgx.CollectRows(bound, pgx.RowTo[int])))
}
