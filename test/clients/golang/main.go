// Command golang drives pgx, go-sql-driver or GORM: golang LIBRARY TASK URL [ADMIN].
// It is a module of its own, so that sluice does not depend on GORM.
package main

import (
	"fmt"
	"os"
)

var plainQuestion, awkwardQuestion = os.Getenv("PLAIN_QUESTION"), os.Getenv("AWKWARD_QUESTION")

func main() {
	map[[2]string]func(url string){
		{"pgx", "read"}:   readPgx,
		{"pgx", "ask"}:    askPgx,
		{"mysql", "read"}: readMySQL,
		{"mysql", "ask"}:  askMySQL,
		{"gorm", "read"}:  readGORM,
		{"gorm", "ask"}:   askGORM,
		{"gorm", "route"}: func(url string) { routeGORM(url, os.Args[4]) },
	}[[2]string(os.Args[1:3])](os.Args[3])
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func show[T any](label string, values ...T) {
	for _, value := range values {
		fmt.Printf("%s: %v\n", label, value)
	}
}

func answer[T any](ids []T) {
	for _, id := range ids {
		fmt.Println(id)
	}
}
