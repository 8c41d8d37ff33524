# `make help` lists the targets. Each file in make/ adds more.

GOLANGCI_LINT_VERSION := v2.15.0
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice-dev
GOLANGCI_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

# The tags of the slow suites, from the one list in .golangci.yml.
TAGS = $(shell sed -n 's/^ *build-tags: *\[\(.*\)\]/\1/p' .golangci.yml | tr -d ' ')

PACKAGES ?= ./...
FUZZTIME ?= 20s
# The seed of the property tests; 0 picks a new one for each run.
export RAPID_SEED ?= 1
RACE_BIN := $(CURDIR)/bin/sluice-race
# Go cannot see that a result depends on the servers or on the binary, so none is cached.
GO_TEST = SLUICE_BIN="$(RACE_BIN)" go test -race -count=1 -timeout 20m

.PHONY: build test servers race-binary lint fuzz help

build: ## Build bin/sluice
	go build -o bin/sluice ./cmd/sluice

test: servers race-binary ## Run the tests against real servers, under the race detector
	$(GO_TEST) $(PACKAGES)

servers: ## Install the servers that the tests need, where they are missing
	@make/install.sh postgres=postgresql psql=postgresql-client mariadbd,mysqld=mariadb-server \
		mariadb,mysql=mariadb-client pgbouncer=pgbouncer haproxy=haproxy xz=xz-utils

race-binary:
	go build -race -o "$(RACE_BIN)" ./cmd/sluice

# -race lets both checks reuse what the tests compiled.
lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint on all code, the slow suites included
	go vet -race -tags $(TAGS) $(PACKAGES)
	GOFLAGS="$$(go env GOFLAGS) -race" "$(GOLANGCI_LINT)" run --allow-parallel-runners $(PACKAGES)

$(GOLANGCI_LINT):
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

fuzz: servers ## Run each fuzz target for FUZZTIME
	@set -e; for folder in $$(go list -f '{{.Dir}}' $(PACKAGES)); do \
		for target in $$(cat "$$folder"/*.go | sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p'); do \
			echo "$$folder $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$$folder"; \
		done; \
	done

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' $(MAKEFILE_LIST) | awk -F'|' '{printf "%-22s %s\n", $$1, $$2}'

include make/*.mk
