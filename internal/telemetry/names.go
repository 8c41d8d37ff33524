package telemetry

import (
	"cmp"
	"net"
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/policy/schema"
)

const scope = "github.com/sluice/sluice"

// The attributes. Those outside "sluice." follow the semantic conventions v1.44.0.
const (
	keyService  = attribute.Key("service.name")
	keyVersion  = attribute.Key("service.version")
	keyInstance = attribute.Key("service.instance.id")

	keySystem     = attribute.Key("db.system.name")
	keyNamespace  = attribute.Key("db.namespace")
	keySummary    = attribute.Key("db.query.summary")
	keyText       = attribute.Key("db.query.text")
	keyStatusCode = attribute.Key("db.response.status_code")
	keyReturned   = attribute.Key("db.response.returned_rows")
	keyPool       = attribute.Key("db.client.connection.pool.name")
	keyState      = attribute.Key("db.client.connection.state")
	keyError      = attribute.Key("error.type")
	keyAddress    = attribute.Key("server.address")
	keyPort       = attribute.Key("server.port")
	keyClient     = attribute.Key("client.address")

	keyUser        = attribute.Key("sluice.user")
	keyRole        = attribute.Key("sluice.role")
	keyInterface   = attribute.Key("sluice.interface")
	keySession     = attribute.Key("sluice.session")
	keyVerdict     = attribute.Key("sluice.verdict")
	keyRule        = attribute.Key("sluice.rule")
	keyEstimate    = attribute.Key("sluice.estimate")
	keyRows        = attribute.Key("sluice.rows")
	keyBatched     = attribute.Key("sluice.batched")
	keyProbe       = attribute.Key("sluice.probe")
	keyGuardHit    = attribute.Key("sluice.cache.guard.hit")
	keyCostHit     = attribute.Key("sluice.cache.cost.hit")
	keyQuestionHit = attribute.Key("sluice.cache.translation.hit")
	keyQuestion    = attribute.Key("sluice.question")
	keyCache       = attribute.Key("sluice.cache")
	keyResult      = attribute.Key("sluice.result")
)

type instrument struct{ name, unit, description string }

// The metrics. Those of the model are in nlq/model.
var (
	statements = instrument{"sluice.statements", "{statement}", "Statements, by verdict and rule."}
	logins     = instrument{"sluice.logins", "{login}", "Logins, by verdict and rule."}
	batched    = instrument{"sluice.batched", "{statement}", "Key lookups that ran on a shared connection."}
	rowsSent   = instrument{"sluice.rows", "{row}", "Rows sent to clients."}
	bytesSent  = instrument{"sluice.sent", "By", "Bytes of results sent to clients."}
	lookups    = instrument{"sluice.cache.lookups", "{lookup}", "Hits and misses of each cache."}

	statementTime = instrument{"sluice.statement.duration", "s", "A statement's whole time in the gateway."}
	queryTime     = instrument{"db.client.operation.duration", "s", "A statement's time on the database."}
	waitTime      = instrument{"db.client.connection.wait_time", "s", "The wait for an upstream connection."}

	connections = instrument{"db.client.connection.count", "{connection}", "Upstream connections, by state."}
	poolSize    = instrument{"db.client.connection.max", "{connection}", "The size of a pool."}
	waiting     = instrument{"db.client.connection.pending_requests", "{request}", "Statements queued for a connection."}
	shared      = instrument{"sluice.shared.connections", "{connection}", "Connections that run batches of key lookups."}
	serverUp    = instrument{"sluice.server.up", "{server}", "1 while a server is in use, else 0."}
	sessions    = instrument{"sluice.sessions", "{session}", "Open client sessions."}
	auditUp     = instrument{"sluice.audit.up", "{log}", "0 while the audit log cannot be written, else 1."}
	configFresh = instrument{"sluice.config.current", "{file}", "0 after a failed reload, else 1."}
)

func systemOf(server schema.Server) string {
	switch {
	case server.MariaDB:
		return "mariadb"
	case server.Engine == schema.MySQL:
		return "mysql"
	}
	return "postgresql"
}

// statusOf describes an error by the code of its engine; nothing for success.
func statusOf(system string, outcome traffic.Outcome) []attribute.KeyValue {
	code := outcome.SQLState
	if code != "" && system != "postgresql" {
		code = strconv.Itoa(int(outcome.Number))
	}
	if code == "" {
		return nil
	}
	return []attribute.KeyValue{keyStatusCode.String(code), keyError.String(code)}
}

// serverOf describes a host:port or a socket's path; nothing for an empty one.
func serverOf(address string) []attribute.KeyValue {
	if address == "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(address)
	described := []attribute.KeyValue{keyAddress.String(cmp.Or(host, address))}
	if number, err := strconv.Atoi(port); err == nil {
		described = append(described, keyPort.Int(number))
	}
	return described
}

func poolOf(database, address string) attribute.KeyValue {
	return keyPool.String(address + "/" + database)
}
