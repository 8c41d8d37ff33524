# Under root the servers run as nobody, who cannot enter root's home.
VERSIONS ?= $(if $(filter 0,$(shell id -u)),/var/cache/sluice-dev,$(CACHE))/servers

conda_pg18 := postgresql=18
conda_mysql84 := mysql-server=8.4 mysql-client=8.4
conda_mysql9 := mysql-server=9 mysql-client=9

.PHONY: test-versions

test-versions: servers race-binary $(foreach v,pg18 mysql84 mysql9,$(VERSIONS)/$(v)/bin) ## Test on PostgreSQL 18 and MySQL 8.4 and 9
	SLUICE_POSTGRES_BIN="$(VERSIONS)/pg18/bin" SLUICE_MYSQL_BIN="$(VERSIONS)/mysql84/bin" $(GO_TEST) $(PACKAGES)
	SLUICE_POSTGRES_BIN="$(VERSIONS)/pg18/bin" SLUICE_MYSQL_BIN="$(VERSIONS)/mysql9/bin" $(GO_TEST) $(PACKAGES)

$(VERSIONS)/%/bin:
	@command -v micromamba >/dev/null || { echo "Install micromamba: it fetches these servers from conda-forge." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(VERSIONS)/$*" --override-channels --channel conda-forge $(conda_$*)
