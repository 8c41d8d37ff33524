# A place to try sluice: both engines with the sample shop, Jaeger and Metabase.
# The passwords are public, so every port is on loopback. See docs/deployment.md.
name: sluice

x-password: &password
  SHOP_PASSWORD: shop-sample

x-sample: &sample
  build: .
  user: root # a new volume belongs to root
  network_mode: none
  environment: *password
  healthcheck: {disable: true}

x-patience: &patience
  interval: 5s
  timeout: 10s
  retries: 5
  start_period: 3m

services:
  sluice:
    build: .
    environment:
      <<: *password
      USER_PASSWORD: sluice
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      SLUICE_MODEL:
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
    volumes:
      - ./deploy/compose.sluice.yaml:/etc/sluice/sluice.yaml:ro
      - ./internal/demo/shop.md:/etc/sluice/shop.md:ro
      - sluice:/var/lib/sluice
    ports: ["127.0.0.1:6432:6432", "127.0.0.1:6306:6306", "127.0.0.1:8432:8432"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 45s
    healthcheck:
      <<: *patience
      test: [CMD, sluice, status, --ready]
    depends_on:
      postgres: {condition: service_healthy}
      mysql: {condition: service_healthy}
      jaeger: {condition: service_started}

  postgres-sample:
    <<: *sample
    command: [demo, sql, postgres, shop, /sample/shop.sql]
    volumes: ["postgres-sample:/sample"]

  postgres:
    image: postgres:17.6
    environment: {POSTGRES_DB: shop, POSTGRES_PASSWORD: admin-sample}
    volumes: ["postgres-sample:/docker-entrypoint-initdb.d:ro", "postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *patience
      # Each server listens on TCP only once its data is loaded.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
    depends_on:
      postgres-sample: {condition: service_completed_successfully}

  mysql-sample:
    <<: *sample
    command: [demo, sql, mysql, shop_mysql, /sample/shop.sql]
    volumes: ["mysql-sample:/sample"]

  mysql:
    image: mysql:8.4.6
    environment: {MYSQL_DATABASE: shop_mysql, MYSQL_ROOT_PASSWORD: admin-sample}
    volumes: ["mysql-sample:/docker-entrypoint-initdb.d:ro", "mysql:/var/lib/mysql"]
    healthcheck:
      <<: *patience
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
    depends_on:
      mysql-sample: {condition: service_completed_successfully}

  jaeger:
    image: jaegertracing/all-in-one:1.76.0
    environment: {COLLECTOR_OTLP_HTTP_HOST_PORT: "0.0.0.0:4318", MEMORY_MAX_TRACES: "50000"}
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:14269/"]

  metabase:
    image: metabase/metabase:v0.59.4
    environment: {MB_DB_FILE: /metabase-data/metabase.db, MB_ANON_TRACKING_ENABLED: "false"}
    volumes: ["metabase:/metabase-data"]
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:3000/api/health"]
    depends_on:
      sluice: {condition: service_healthy}

volumes:
  sluice:
  postgres:
  postgres-sample:
  mysql:
  mysql-sample:
  metabase:
