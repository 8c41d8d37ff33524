SOAK_TIME ?= 10m

.PHONY: soak

# Memory is measured, so the binary is built without the race detector.
soak: servers build ## Hold 10,000 clients, relay 2 GB, and run a mixed load for SOAK_TIME
	SLUICE_BIN="$(CURDIR)/bin/sluice" go test -tags soak -count=1 -timeout 0 -run TestSoak ./test -v -soak $(SOAK_TIME)
