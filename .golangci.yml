version: "2"

run:
  # The tags of the slow suites, so that their code is checked too.
  build-tags: [demo, bench, clients, datasets, long, model, soak]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - lll
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errorlint:
      errorf: false # %v hides a cause on purpose
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Error texts are sentences for users (ST1005); the QF checks are matters of taste.
      checks: [all, -ST1005, -QF*]
    # Imports point one way: cmd, proxy, then nlq, cost and guard, then policy.
    depguard:
      rules:
        policy:
          files: ["${base-path}/policy/**", "!$test"]
          list-mode: lax
          allow: [github.com/sluice/sluice/policy]
          deny:
            - {pkg: github.com/sluice/sluice, desc: policy imports nothing else of sluice}
            - {pkg: database/sql, desc: policy does no I/O}
            - {pkg: net/http, desc: policy does no I/O}
            - {pkg: github.com/pganalyze, desc: policy knows no SQL grammar}
            - {pkg: github.com/pingcap, desc: policy knows no SQL grammar}
        guard:
          files: ["${base-path}/guard/**", "!$test"]
          list-mode: lax
          allow: [github.com/sluice/sluice/guard, github.com/sluice/sluice/policy]
          deny:
            - {pkg: github.com/sluice/sluice, desc: guard imports only policy}
        cost:
          files: ["${base-path}/cost/**", "!$test"]
          list-mode: lax
          allow: [github.com/sluice/sluice/policy]
          deny:
            - {pkg: github.com/sluice/sluice, desc: cost imports only policy}
        nlq:
          files: ["${base-path}/nlq/**", "!$test"]
          deny:
            - {pkg: github.com/sluice/sluice/proxy, desc: nlq reaches data through its own interface}
            - {pkg: github.com/jackc/pgx, desc: nlq reaches data through the gate}
            - {pkg: github.com/go-mysql-org, desc: nlq reaches data through the gate}
            - {pkg: github.com/go-sql-driver, desc: nlq reaches data through the gate}
        proxy:
          files: ["${base-path}/proxy/**", "!$test"]
          deny:
            - {pkg: github.com/sluice/sluice/internal/config, desc: config builds a proxy's settings}
            - {pkg: github.com/sluice/sluice/internal/demo, desc: the demo runs a proxy}
        product:
          files: ["${base-path}/{cmd,cost,guard,nlq,policy,proxy}/**", "!$test"]
          deny:
            - {pkg: github.com/sluice/sluice/internal/test, desc: only tests use test servers}
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - {path: _test\.go, linters: [bodyclose, errcheck, lll]}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
