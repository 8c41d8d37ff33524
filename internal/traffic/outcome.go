package traffic

import (
	"errors"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// The verdicts, as metrics, spans and the audit log name them.
const (
	Allowed = "allowed"
	// Warned ran although it was over a budget that only warns.
	Warned = "warned"
	// Refused was refused or stopped by sluice.
	Refused = "refused"
	// Failed was admitted, and the database returned an error.
	Failed = "failed"
)

// Outcome is what came of an event. It holds nothing of the statement, and its
// fields have few values, so it may label metrics.
type Outcome struct {
	Verdict, Rule, SQLState string
	// Number is MySQL's error number.
	Number uint16
}

// Unknown is a failure with each engine's code for an unknown error.
var Unknown = Outcome{Verdict: Failed, SQLState: "XX000", Number: 1105}

// OutcomeOf classifies an event.
func OutcomeOf(e *proxy.Event) Outcome {
	if e.Err == nil && e.OverBudget {
		return Outcome{Verdict: Warned, Rule: "limits.on_cost"}
	}
	if e.Err == nil {
		return Outcome{Verdict: Allowed}
	}
	if r, ok := errors.AsType[*policy.Refusal](e.Err); ok {
		return Outcome{Refused, r.Rule, r.Cause.SQLState(), r.Cause.MySQLNumber()}
	}
	if server, ok := errors.AsType[*policy.ServerError](e.Err); ok {
		return Outcome{Verdict: Failed, SQLState: server.SQLState, Number: server.Number}
	}
	return Unknown
}

// Reason is the message of a refusal, which may quote the statement. For a
// server's error it is empty, because that may quote rows.
func Reason(e *proxy.Event) string {
	if r, ok := errors.AsType[*policy.Refusal](e.Err); ok {
		return r.Message
	}
	return ""
}
