// Package audit keeps a hash-chained log of every login, statement and refusal.
//
// A Recorder observes a gate. Its Log appends to the file, which any number of
// processes may share, and its Webhook tells people of the events that need
// them. Verify, Tail and Summarise read the file.
package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/proxy"
)

// Version is that of a line's format.
const Version = 1

// The kinds of event.
const (
	Login     = "login"
	Statement = "statement"
	// Probe is a statement that sluice ran as the user, to answer their question.
	Probe = "probe"
	// Translation is a question whose SQL was written but not yet run, as when it is prepared.
	Translation = "translation"
	// Operation is an operator's act: a reload, or an incident command.
	Operation = "operation"
	// Gap says that something is missing from the log, and what.
	Gap = "gap"
)

// Record is one event.
type Record struct {
	Time      time.Time `json:"time"`
	Event     string    `json:"event"`
	User      string    `json:"user,omitempty"`
	Role      string    `json:"role,omitempty"`
	Database  string    `json:"database,omitempty"`
	Interface string    `json:"interface,omitempty"`
	Client    string    `json:"client,omitempty"`
	// ClaimedUser is whom a comment in the statement says it is for. Nothing proves it.
	ClaimedUser string `json:"claimed_user,omitempty"`
	Session     uint32 `json:"session,omitempty"`
	Question    string `json:"question,omitempty"`
	SQL         string `json:"sql,omitempty"`
	Verdict     string `json:"verdict,omitempty"`
	Rule        string `json:"rule,omitempty"`
	SQLState    string `json:"sqlstate,omitempty"`
	Message     string `json:"message,omitempty"`
	Estimate    int64  `json:"estimate,omitempty"`
	Rows        int64  `json:"rows"`
	// Duration is in microseconds.
	Duration     int64   `json:"duration_us"`
	ModelCalls   int     `json:"model_calls,omitempty"`
	InputTokens  int     `json:"input_tokens,omitempty"`
	OutputTokens int     `json:"output_tokens,omitempty"`
	Dollars      float64 `json:"dollars,omitempty"`
	TraceID      string  `json:"trace_id,omitempty"`
}

// Line is a record with its place in the chain.
type Line struct {
	Version int    `json:"v"`
	Seq     uint64 `json:"seq"`
	// Prev is the hash of the line before. Only a file's first line has it.
	Prev string `json:"prev,omitempty"`
	Record
	Hash string `json:"hash"`
}

func (r *Record) fill(e *proxy.Event) {
	outcome := traffic.OutcomeOf(e)
	*r = Record{
		Time: e.Total.Start.UTC(), Event: Statement, User: e.User, Role: e.Role, Database: e.Database,
		Interface: e.Interface, Client: e.Address, ClaimedUser: claimedUser(e.Comments), Session: e.SessionID,
		Question: e.Question, SQL: cmp.Or(e.SQL, e.Text),
		Verdict: outcome.Verdict, Rule: outcome.Rule, SQLState: outcome.SQLState, Message: traffic.Reason(e),
		Estimate: int64(min(e.Estimate, traffic.MaxEstimate)), Rows: e.Rows, Duration: e.Total.Duration.Microseconds(),
		ModelCalls: e.Spent.Calls, InputTokens: e.Spent.InputTokens, OutputTokens: e.Spent.OutputTokens,
		Dollars: e.Spent.Dollars, TraceID: e.TraceID,
	}
	if e.Probe {
		r.Event = Probe
	} else if e.Question != "" && e.Err == nil && e.Run.Start.IsZero() {
		r.Event = Translation
	}
	if e.LoginOnly {
		// Anyone can send these, so they must not be able to fill the disk with them.
		r.Event, r.User, r.Database, r.Message = Login, clip(r.User), clip(r.Database), clip(r.Message)
	}
	for _, answer := range e.Answers {
		r.SQL = cmp.Or(answer.Refused, r.SQL)
	}
}

func clip(text string) string { return text[:min(len(text), 256)] }

// claim finds a user in a comment such as Metabase's "userID: 7", Redash's
// "Username: ana", Looker's `"user_id":7` or sqlcommenter's "user='ana'".
var claim = regexp.MustCompile(`(?i)\buser(?:_?(?:id|name|email))?["']?\s*[:=]\s*["']?([^\s,"'}]+)`)

func claimedUser(comments []string) string {
	for _, comment := range comments {
		comment = comment[:min(len(comment), 2048)]
		// The test before the expression keeps other comments cheap.
		if !strings.Contains(comment, "ser") && !strings.Contains(comment, "SER") {
			continue
		}
		if match := claim.FindStringSubmatch(comment); match != nil {
			return clip(match[1])
		}
	}
	return ""
}

// link is a line's number and hash. The zero link comes before the first line.
type link struct {
	seq  uint64
	hash [sha256.Size]byte
}

const (
	linePrefix = `{"v":`
	hashKey    = `,"hash":"`
	// sealSize is that of a line's end, from hashKey to the closing brace.
	sealSize = len(hashKey) + 2*sha256.Size + len(`"}`)
)

// chainer works out hashes.
type chainer struct{ hash.Hash }

func newChainer() chainer { return chainer{sha256.New()} }

// advance moves l to the next line, given that line up to its hashKey.
func (c chainer) advance(l *link, unsealed []byte) {
	c.Reset()
	c.Write(l.hash[:])
	c.Write(unsealed)
	c.Sum(l.hash[:0])
	l.seq++
}

// appendLine appends the line that follows l, for a Record's JSON, and moves l to it.
func (c chainer) appendLine(out []byte, l *link, record []byte, startsFile bool) []byte {
	start := len(out)
	out = strconv.AppendInt(append(out, linePrefix...), Version, 10)
	out = strconv.AppendUint(append(out, `,"seq":`...), l.seq+1, 10)
	if startsFile {
		out = append(hex.AppendEncode(append(out, `,"prev":"`...), l.hash[:]), '"')
	}
	out = append(append(out, ','), record[1:len(record)-1]...)
	c.advance(l, out[start:])
	return append(hex.AppendEncode(append(out, hashKey...), l.hash[:]), "\"}\n"...)
}

var errNotRecord = errors.New("it is not an audit record")

// parseLine reads a line that has no line break.
func parseLine(text []byte) (line Line, at link, err error) {
	if err := json.Unmarshal(text, &line); err != nil || line.Version == 0 {
		return line, at, errNotRecord
	}
	if line.Version != Version {
		return line, at, fmt.Errorf("it has version %d and this sluice reads version %d; upgrade sluice",
			line.Version, Version)
	}
	at, err = newLink(line.Seq, line.Hash)
	if err != nil || !bytes.HasSuffix(text, []byte(hashKey+line.Hash+`"}`)) {
		return line, at, errors.New("it does not end with its hash")
	}
	return line, at, nil
}

func newLink(seq uint64, hash string) (link, error) {
	sum, err := hex.DecodeString(hash)
	if err != nil || len(sum) != sha256.Size || hex.EncodeToString(sum) != hash {
		return link{}, errors.New("not a hash")
	}
	return link{seq, [sha256.Size]byte(sum)}, nil
}
