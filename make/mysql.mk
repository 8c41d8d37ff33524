.PHONY: test-mysql-statements fuzz-mysql

# Chinook's gold queries and recorded client statements, through the MySQL guard.
# SLUICE_DATASETS and SLUICE_CLIENTS name the folders that hold them.
test-mysql-statements:
	go test -tags datasets -run 'GoldQueries|ClientStatements' ./guard/mysql

fuzz-mysql:
	go test -run '^$$' -fuzz FuzzLex -fuzztime 20s ./guard/mysql
	go test -run '^$$' -fuzz FuzzCheck -fuzztime 20s ./guard/mysql
