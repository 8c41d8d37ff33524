SEED ?= 2
QUERIES ?= 10000

.PHONY: long

long: servers build ## Compare QUERIES generated and sqlsmith queries with a copy of the visible data; SEED picks them
	@make/install.sh sqlsmith=sqlsmith
	SLUICE_BIN="$(CURDIR)/bin/sluice" go test -tags long -count=1 -timeout 0 -run TestLong ./test -v \
		-seed $(SEED) -queries $(QUERIES)
