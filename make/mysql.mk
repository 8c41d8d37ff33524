.PHONY: test-mysql-statements

# DATASETS and SLUICE_CLIENTS name the folders that hold the statements.
test-mysql-statements: servers ## Run Chinook's gold queries and real clients' statements through the MySQL guard
	SLUICE_DATASETS="$(abspath $(DATASETS))" go test -tags datasets -run 'GoldQueries|ClientStatements' ./guard/mysql

.PHONY: test-demo

test-demo: servers ## Run both demos, and all that they suggest, with the real command-line clients
	go test -tags demo ./internal/demo
