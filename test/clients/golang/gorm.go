package main

import (
	"fmt"
	"slices"
	"strings"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/plugin/dbresolver"
)

type Customer struct {
	ID             int
	Email, Country string
	Orders         []Order
}

type Order struct {
	ID, CustomerID int
	Total          float64
	Customer       Customer
}

func dialect(url string) gorm.Dialector {
	if strings.HasPrefix(url, "postgres:") {
		return postgres.Open(url)
	}
	return mysql.Open(dsn(url, ""))
}

func openGORM(url string) *gorm.DB {
	return must(gorm.Open(dialect(url), &gorm.Config{Logger: logger.Discard}))
}

func readGORM(url string) {
	db := openGORM(url)
	migrator := db.Migrator()
	for _, table := range slices.Sorted(slices.Values(must(migrator.GetTables()))) {
		for _, column := range must(migrator.ColumnTypes(table)) {
			key, _ := column.PrimaryKey()
			show(table, fmt.Sprint(column.Name(), " ", column.DatabaseTypeName(), " ", key))
		}
		var indexes []string
		for _, index := range must(migrator.GetIndexes(table)) {
			indexes = append(indexes, index.Name())
		}
		show(table, slices.Sorted(slices.Values(indexes))...)
	}
	show("has", migrator.HasTable(&Order{}), migrator.HasColumn(&Order{}, "total"))
	var customers []Customer
	byID := func(db *gorm.DB) *gorm.DB { return db.Order("id") }
	check(db.Preload("Orders", byID).Scopes(byID).Limit(2).Find(&customers).Error)
	show("preloaded", customers...)
	var orders []Order
	check(db.Session(&gorm.Session{PrepareStmt: true}).Transaction(func(tx *gorm.DB) error {
		return tx.Transaction(func(nested *gorm.DB) error {
			return nested.Joins("Customer").Where("total > ?", 450).FindInBatches(&orders, 4, func(*gorm.DB, int) error {
				show("batch", orders)
				return nil
			}).Error
		})
	}))
}

func askGORM(url string) {
	var ids []int
	check(openGORM(url).Raw("/* nl: " + plainQuestion + " */").Scan(&ids).Error)
	answer(ids)
}

func routeGORM(url, adminURL string) {
	db := openGORM(adminURL)
	check(db.Use(dbresolver.Register(dbresolver.Config{Replicas: []gorm.Dialector{dialect(url)}})))
	var customer Customer
	check(db.First(&customer, 1).Error)
	check(db.Model(&customer).Update("country", "NZ").Error)
	check(db.First(&customer, 1).Error)
	fmt.Println(customer.Country, customer.Email)
}
