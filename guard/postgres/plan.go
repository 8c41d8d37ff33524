package postgres

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// A plan prints counts of hidden rows, and the policy's own expressions with the
// hash mask's key. So only what is known to be shape is kept.

// planNode is the shape of one node of a JSON plan.
type planNode struct {
	NodeType           string     `json:"Node Type"`
	Strategy           string     `json:"Strategy,omitempty"`
	ParentRelationship string     `json:"Parent Relationship,omitempty"`
	SubplanName        string     `json:"Subplan Name,omitempty"`
	JoinType           string     `json:"Join Type,omitempty"`
	ScanDirection      string     `json:"Scan Direction,omitempty"`
	IndexName          string     `json:"Index Name,omitempty"`
	RelationName       string     `json:"Relation Name,omitempty"`
	FunctionName       string     `json:"Function Name,omitempty"`
	CTEName            string     `json:"CTE Name,omitempty"`
	Schema             string     `json:"Schema,omitempty"`
	Alias              string     `json:"Alias,omitempty"`
	Plans              []planNode `json:"Plans,omitempty"`
}

const (
	shapeKeys = `Node Type|Strategy|Parent Relationship|Subplan Name|Join Type|Scan Direction|Index Name|` +
		`Relation Name|Function Name|CTE Name|Schema|Alias`
	// planName admits no apostrophe, so a literal with a line break in it cannot pass as a name.
	planName = `(?:[^\s"'().]+|"[^"'\n]*")`
	nodeKind = `(?:Parallel |Async |Partial |Finalize )*(?:` +
		`(?:Seq|Sample|Index|Index Only|Bitmap Index|Bitmap Heap|Tid|Tid Range|Subquery|Function|Table Function|` +
		`Values|CTE|Named Tuplestore|WorkTable|Foreign|Custom) Scan(?: Backward)?|` +
		`(?:Nested Loop|Hash|Merge)(?:(?: Left| Right| Full)?(?: Semi| Anti)? Join)?|` +
		`(?:Hash)?SetOp(?: Intersect| Except)?(?: All)?|(?:Group|Hash|Mixed)?Aggregate|(?:Incremental )?Sort|` +
		`Gather(?: Merge)?|(?:Merge )?Append|Recursive Union|BitmapAnd|BitmapOr|Result|ProjectSet|Materialize|` +
		`Memoize|Group|WindowAgg|Unique|Limit)`
)

var (
	textShape = regexp.MustCompile(`^((?: *->  )?` + nodeKind + `(?: \(\w+\))?(?: using ` + planName + `)?` +
		`(?: on ` + planName + `(?:\.` + planName + `)?(?: ` + planName + `)?)?|` +
		` +(?:(?:Init|Sub)Plan \d+|CTE ` + planName + `))(?:$|  ?\((?:cost=|actual |never executed|returns ))`)
	yamlShape = regexp.MustCompile(`^ *(?:- )?(?:(?:` + shapeKeys + `): "[^\n]*"|Plans?: *)$`)
	xmlShape  = regexp.MustCompile(`^ *(?:</?(?:explain[^<>]*|Query|Plans?)>|` +
		`<(?:` + strings.ReplaceAll(shapeKeys, " ", "-") + `)>[^<>]*</[\w-]+>)$`)
)

// RedactPlan keeps the nodes of a plan, with their tables and indexes, in any of EXPLAIN's formats.
func (Dialect) RedactPlan(_ string, value []byte) (redacted []byte, keep bool) {
	// Only the text format comes a line at a time.
	switch whole := bytes.IndexByte(value, '\n') >= 0; {
	case whole && value[0] == '[':
		return redactJSON(value)
	case whole && value[0] == '<':
		return keepLines(value, xmlShape), true
	case whole:
		return keepLines(value, yamlShape), true
	}
	if match := textShape.FindSubmatch(value); match != nil {
		return match[1], true
	}
	return nil, false
}

func redactJSON(value []byte) ([]byte, bool) {
	var plans []struct{ Plan planNode }
	if json.Unmarshal(value, &plans) != nil {
		return nil, false
	}
	redacted, err := json.MarshalIndent(plans, "", "  ")
	return redacted, err == nil
}

func keepLines(value []byte, shape *regexp.Regexp) []byte {
	var kept [][]byte
	for line := range bytes.SplitSeq(value, []byte("\n")) {
		if shape.Match(line) {
			kept = append(kept, line)
		}
	}
	return bytes.Join(kept, []byte("\n"))
}
