package mysql

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// planColumns are the columns of a tabular plan that hold neither values nor counts.
var planColumns = wordsOf("id select_type table type possible_keys key key_len ref")

// planKeys are the members of a JSON plan that hold neither values nor counts.
var planKeys = wordsOf(`
	select_id table_name alias schema_name access_type index_access_type join_type join_algorithm possible_keys
	key index_name key_length key_columns used_key_parts using_index covering using_filesort using_temporary_table
	dependent cacheable recursive subquery_location json_schema_version`)

// planNote matches the notes in Extra that say how a table is read. The others
// say what the optimizer found in it.
var planNote = regexp.MustCompile(`^(Using (where|index( condition| for group-by)?|temporary|filesort|` +
	`join buffer \([\w ,]+\))|Distinct|Not exists|Backward index scan|Recursive|No tables used)$`)

// planStep matches the start of a line of a tree plan, up to where values begin.
var planStep = regexp.MustCompile(`^(` +
	`(Table scan|(Single-row )?([Cc]overing )?[Ii]ndex (range |skip )?(scan|lookup)|Full-text index search)` +
	` on [\w<>$]+( using [\w<>$]+)?|` +
	`Nested loop( (inner|left) join| semijoin| antijoin)?|(Inner|Left) hash join|Hash (semi|anti)join|` +
	`Filter|Sort|Limit|Group|Aggregate|Window|Materialize|Stream results|Append|Remove duplicates|` +
	`(Union( all)?|Intersect|Except) materialize|Temporary table|Select #\d+)`)

// RedactPlan keeps what is known to be the plan's shape and drops the rest: all
// three formats print values that the optimizer read, besides counts of rows.
func (Dialect) RedactPlan(column string, value []byte) (redacted []byte, keep bool) {
	switch column = strings.ToLower(column); {
	case value == nil || planColumns[column]:
		return value, true
	case column == "extra":
		return redactNotes(value), true
	case column != "explain" && column != "analyze":
		return nil, true
	case bytes.HasPrefix(value, []byte("{")):
		return redactJSON(value), true
	default:
		return redactTree(value), true
	}
}

func redactNotes(value []byte) []byte {
	var notes [][]byte
	for note := range bytes.SplitSeq(value, []byte("; ")) {
		if planNote.Match(note) {
			notes = append(notes, note)
		}
	}
	return bytes.Join(notes, []byte("; "))
}

func redactTree(value []byte) []byte {
	var tree []byte
	for line := range bytes.Lines(value) {
		if step := bytes.TrimLeft(line, " "); bytes.HasPrefix(step, []byte("-> ")) {
			indent := line[:len(line)-len(step)]
			tree = append(tree, indent...)
			tree = append(tree, "-> "+stepName(string(step[3:]))+"\n"...)
		}
	}
	return tree
}

func stepName(step string) string {
	if name := planStep.FindString(step); name != "" {
		return name
	}
	return "Step"
}

func redactJSON(value []byte) []byte {
	var plan map[string]any
	// MariaDB does not always escape the values that it prints.
	if json.Unmarshal(value, &plan) != nil {
		return []byte("{}")
	}
	prune(plan)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if encoder.Encode(plan) != nil {
		return []byte("{}")
	}
	return bytes.TrimSpace(out.Bytes())
}

// prune reduces a part of a JSON plan to its shape, and reports whether it has one.
func prune(part any) bool {
	switch part := part.(type) {
	case map[string]any:
		for key, member := range part {
			if step, ok := member.(string); ok && key == "operation" {
				part[key] = stepName(step)
			} else if !planKeys[key] && !prune(member) {
				delete(part, key)
			}
		}
		return len(part) > 0
	case []any:
		shaped := false
		for i, member := range part {
			if prune(member) {
				shaped = true
			} else {
				part[i] = struct{}{}
			}
		}
		return shaped
	}
	return false
}
