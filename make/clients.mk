CLIENTS := $(CACHE)/clients
# CLIENT chooses tests by a regular expression over their names, such as Clients/postgres/Django.
CLIENT ?= .

jar_postgresql := org.postgresql:postgresql:42.7.15
jar_mysql := com.mysql:mysql-connector-j:26.10.0
jar_mariadb := org.mariadb.jdbc:mariadb-java-client:4.0.0
# Metabase ships the 2.7 series.
jar_mariadb-2 := org.mariadb.jdbc:mariadb-java-client:2.7.15

.PHONY: test-clients client-programs

# SLUICE_CLIENTS names a folder of recorded statements to replay as well.
test-clients: servers race-binary client-programs ## Run real clients directly and through sluice, and compare
	SLUICE_CLIENT_PROGRAMS="$(CLIENTS)" SLUICE_POSTGRES_CLIENT_BIN="$(VERSIONS)/pg18/bin" \
		SLUICE_MYSQL_CLIENT_BIN="$(VERSIONS)/mysql9/bin" \
		$(GO_TEST) -timeout 1h -tags clients -run '$(CLIENT)' $(if $(SLUICE_CLIENTS),,-skip Recorded) ./test/clients

client-programs: $(addprefix $(CLIENTS)/,python/done superset/done node/done java/done) \
		$(patsubst %,$(CLIENTS)/java/%.jar,postgresql mysql mariadb mariadb-2)
	$(MAKE) --no-print-directory --silent "$(VERSIONS)/pg18/bin" "$(VERSIONS)/mysql9/bin"
	go build -C test/clients/golang -o "$(CLIENTS)/golang"

$(CLIENTS)/python/done: test/clients/python/requirements.txt
	python3 -m venv "$(@D)"
	"$(@D)/bin/pip" install --quiet --requirement $<
	touch "$@"

# Superset needs an older SQLAlchemy, and so an environment of its own.
$(CLIENTS)/superset/done: export SUPERSET_HOME = $(CLIENTS)/superset/home
$(CLIENTS)/superset/done: export SUPERSET_CONFIG_PATH = $(CURDIR)/test/clients/python/superset_config.py
$(CLIENTS)/superset/done: export PYTHONDONTWRITEBYTECODE = 1
$(CLIENTS)/superset/done: test/clients/python/superset.txt
	python3 -m venv "$(@D)"
	"$(@D)/bin/pip" install --quiet --requirement $<
	rm -rf "$(@D)/home"
	"$(@D)/bin/superset" db upgrade
	"$(@D)/bin/superset" fab create-admin --username admin --password admin \
		--firstname Test --lastname Admin --email admin@example.invalid
	"$(@D)/bin/superset" init
	touch "$@"

# Only migrations use Prisma's schema engine; naming a stand-in keeps it from being downloaded.
$(CLIENTS)/node/done: $(wildcard test/clients/node/*)
	mkdir -p "$(@D)"
	cp $^ "$(@D)"
	cd "$(@D)" && npm install --ignore-scripts --no-audit --no-fund
	cd "$(@D)" && for provider in postgresql mysql; do \
		sed "s/PROVIDER/$$provider/" schema.prisma >$$provider.prisma && \
		CHECKPOINT_DISABLE=1 PRISMA_SCHEMA_ENGINE_BINARY=/usr/bin/false \
			npx prisma generate --no-hints --schema $$provider.prisma || exit; \
	done
	touch "$@"

$(CLIENTS)/java/done: $(wildcard test/clients/java/*.java)
	javac -Xlint -d "$(@D)/classes" $^
	touch "$@"

$(CLIENTS)/java/%.jar: make/clients.mk
	mvn --quiet --batch-mode dependency:copy -Dartifact=$(jar_$*) -DoutputDirectory="$(@D)/$*" -Dmdep.stripVersion
	mv "$(@D)/$*"/*.jar "$@"
	touch "$@"
