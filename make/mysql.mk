.PHONY: test-mysql-statements

# SLUICE_DATASETS and SLUICE_CLIENTS name the folders that hold the statements.
test-mysql-statements: servers ## Run Chinook's gold queries and real clients' statements through the MySQL guard
	go test -tags datasets -run 'GoldQueries|ClientStatements' ./guard/mysql
