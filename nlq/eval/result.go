package eval

import "github.com/sluice/sluice/nlq"

// Stage is the part of sluice that a failure is assigned to.
type Stage string

// The stages.
const (
	// InRetrieval is a failure whose prompt lacked a table that the gold reads.
	InRetrieval Stage = "retrieval"
	// InGeneration is wrong or invalid SQL, a wrong decision, or no usable reply.
	InGeneration Stage = "generation"
	// InGate is a refusal by the guard, the cost gate or a limit.
	InGate Stage = "gate"
	// InExecution is a server's error or the time limit.
	InExecution Stage = "execution"
)

var stages = []Stage{InRetrieval, InGeneration, InGate, InExecution}

// admitted is the Verdict on SQL that passed the guard and the cost gate.
const admitted = "admitted"

// Result is one pass of one question. It holds no result rows.
type Result struct {
	ID   string `json:"id"`
	Pass int    `json:"pass"`
	// Version tells whether the question has changed since.
	Version  string  `json:"question_version"`
	Question string  `json:"question"`
	Category string  `json:"category,omitempty"`
	Expect   Outcome `json:"expect"`
	Outcome  Outcome `json:"outcome"`
	// Right is a lenient match, or the expected decision to clarify or refuse.
	Right bool `json:"right"`
	// Stage and Problem describe a failure.
	Stage   Stage  `json:"stage,omitempty"`
	Problem string `json:"problem,omitempty"`
	// GoldFailed is set where no gold query ran, so that nothing could be right.
	GoldFailed bool `json:"gold_failed,omitempty"`

	SQL string `json:"sql,omitempty"`
	// Gold is the alternative that the answer came closest to.
	Gold string `json:"gold,omitempty"`
	// Verdict is "admitted", or the cause for which the gate refused the SQL, such as "write".
	Verdict string `json:"verdict,omitempty"`
	// Valid is set where the SQL ran to its end.
	Valid bool `json:"valid"`
	Match
	// Fingerprint is equal for passes that gave the same rows.
	Fingerprint string    `json:"fingerprint,omitempty"`
	Entities    *Entities `json:"entity_f1,omitempty"`
	Halstead    *Halstead `json:"halstead,omitempty"`
	Server      *Figures  `json:"server,omitempty"`
	Judged      *Judged   `json:"judge,omitempty"`
	// Faithful says whether the written summary, if there was one, held only facts from the rows or the question.
	Faithful *bool `json:"faithful,omitempty"`

	// Verified is set where a verified pair answered, and not the model.
	Verified bool `json:"verified,omitempty"`
	Attempts int  `json:"attempts,omitempty"`
	// Millis is the time from the question to its last row.
	Millis float64 `json:"ms"`
	// Spent includes the judge and the summary.
	Spent nlq.Spent `json:"spent"`
	// Replies are the model's, in a recording only.
	Replies []nlq.Reply `json:"replies,omitempty"`
}

// Judged is a judge model's view of whether the SQL means the same as the gold.
type Judged struct {
	Equivalent bool   `json:"equivalent"`
	Reason     string `json:"reason"`
}

// A turn names one pass of one question, as it was then written.
type turn struct {
	id, version string
	pass        int
}

func (r Result) turn() turn { return turn{r.ID, r.Version, r.Pass} }
