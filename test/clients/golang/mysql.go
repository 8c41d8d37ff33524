package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql"
)

func dsn(address, options string) string {
	u := must(url.Parse(address))
	return fmt.Sprintf("%s@tcp(%s)%s?parseTime=true&%s", u.User, u.Host, u.Path, options)
}

// lines reads all of a result, a row a line.
func lines(rows *sql.Rows, err error) (all []string) {
	check(err)
	row := make([]any, len(must(rows.Columns())))
	for i := range row {
		row[i] = new(sql.NullString)
	}
	for rows.Next() {
		check(rows.Scan(row...))
		var fields []string
		for _, field := range row {
			fields = append(fields, field.(*sql.NullString).String)
		}
		all = append(all, strings.Join(fields, "|"))
	}
	check(rows.Err())
	return all
}

func readMySQL(address string) {
	for _, options := range []string{
		"", "interpolateParams=true&time_zone=%27%2B09%3A00%27", "compress=true&charset=utf8mb4&maxAllowedPacket=0",
		"maxAllowedPacket=4096", // long values then go in pieces
	} {
		db := must(sql.Open("mysql", dsn(address, options)))
		check(db.Ping())
		show("samples", lines(db.Query("SELECT * FROM samples WHERE id > ? ORDER BY id", 0))...)
		show("products", lines(db.Query("SELECT name FROM products WHERE updated_at < ? OR name = ? ORDER BY id",
			time.Date(2024, 1, 4, 0, 0, 0, 0, time.UTC), "Baker's tray; large"))...)
		show("long", lines(db.Query("SELECT MD5(?)", strings.Repeat("ab", 5000)))...)
		statement := must(db.Prepare("SELECT * FROM customers WHERE id = ?"))
		tx := must(db.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelSerializable}))
		for key := range 8 {
			show("customers", lines(statement.Query(key))...)
			show("in a transaction", lines(tx.Stmt(statement).Query(key))...)
		}
		check(tx.Commit())
		_, err := db.Exec("SELECT nope FROM products WHERE id = ?", 1)
		show("error", err)
		check(db.Close())
	}
}

func askMySQL(address string) {
	db := must(sql.Open("mysql", dsn(address, "")))
	answer(lines(db.Query("/* nl: " + plainQuestion + " */")))
	answer(lines(db.Query("SELECT * FROM nl(?)", awkwardQuestion)))
}
