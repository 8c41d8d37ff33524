# BENCH chooses work by a regular expression over test names. PGBOUNCER names another build than the one on PATH.
BENCH ?= .
ROUNDS ?= 5
SECONDS_EACH ?= 2

.PHONY: bench

bench: servers build ## Compare sluice with a direct connection, PgBouncer and HAProxy
	@make/install.sh pgbench=postgresql sysbench=sysbench
	SLUICE_BIN="$(CURDIR)/bin/sluice" go test -tags bench -count=1 -timeout 2h -run '$(BENCH)' ./test/bench -v \
		-rounds $(ROUNDS) -seconds $(SECONDS_EACH) -chart "$(CURDIR)/bin/performance.svg"
