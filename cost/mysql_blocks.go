package cost

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// blockReader reads MariaDB's plans and MySQL's format 1. They list each
// SELECT's tables in join order, and say nothing of LIMIT or of aggregates.
type blockReader struct {
	*myReader
	// blocks holds the outline of every query_block.
	blocks map[*value]*outline
	// texts finds the statement's SELECTs by the names of their sources.
	texts map[string][]*schema.Block
	// claims counts the inner blocks of the plan that each SELECT might be.
	claims map[*schema.Block]int
}

// outline is one query_block without its wrappers.
type outline struct {
	tables     []joinedTable
	sets       []*value
	subqueries []*value
	// sorts is set where rows pass through a sort or a temporary table.
	sorts bool
	// texts are the SELECTs that it might be.
	texts []*schema.Block
}

// joinedTable is a table with the object around it, which on MariaDB holds a
// join buffer's members.
type joinedTable struct{ table, around *value }

func (t joinedTable) get(key string) *value { return cmp.Or(t.table.get(key), t.around.get(key)) }

func (t joinedTable) condition() string {
	var parts []string
	for _, v := range []*value{t.table, t.around} {
		if text := v.text("attached_condition"); text != "" {
			parts = append(parts, "("+text+")")
		}
	}
	if text := t.table.text("index_condition"); text != "" {
		parts = append(parts, "("+text+")")
	}
	return strings.Join(parts, " and ")
}

func (r *myReader) readBlocks(top *value) *step {
	b := blockReader{r, map[*value]*outline{}, map[string][]*schema.Block{}, map[*schema.Block]int{}}
	for i := range r.usage.Blocks {
		text := &r.usage.Blocks[i]
		for _, source := range text.Sources {
			// The table's own name shows where the guard's wrapper was merged.
			for _, name := range []string{source.Alias, source.Table.Name} {
				b.texts[strings.ToLower(name)] = append(b.texts[strings.ToLower(name)], text)
			}
		}
	}
	b.survey(top, true)
	top.walk(func(v *value) {
		if v.key == "query_block" && b.blocks[v] == nil {
			b.survey(v, false)
		}
	})
	return b.block(top)
}

// survey outlines a block, and finds the SELECTs that it might be. The plan's
// select_id is no help: views, CTEs and the guard's edits shift it.
func (b blockReader) survey(block *value, outermost bool) {
	o := &outline{}
	b.blocks[block] = o
	o.add(block)
	found := map[*schema.Block]bool{}
	for _, t := range o.tables {
		for _, text := range b.texts[strings.ToLower(t.table.text("table_name"))] {
			if text.Outermost == outermost && !found[text] {
				found[text] = true
				o.texts = append(o.texts, text)
				b.claims[text]++
			}
		}
	}
	if !outermost {
		return
	}
	for i := range b.usage.Blocks {
		// The tables may all be behind views or derived tables.
		if text := &b.usage.Blocks[i]; len(found) == 0 && text.Outermost {
			o.texts = append(o.texts, text)
		}
	}
	for _, set := range o.sets {
		for _, member := range set.get("query_specifications").list() {
			b.survey(cmp.Or(member.get("query_block"), member), true)
		}
	}
}

func (o *outline) add(v *value) {
	for _, item := range v.items {
		switch key := item.key; {
		case key == "table" && item.get("table_name") != nil:
			o.tables = append(o.tables, joinedTable{item, v})
			o.sorts = o.sorts || item.flag("using_filesort")
		case key == "materialized" && v.get("table") != nil: // read with its table
		case item.get("query_specifications") != nil:
			o.sets = append(o.sets, item)
		case strings.HasSuffix(key, "subqueries"):
			o.subqueries = append(o.subqueries, item.items...)
		case key == "query_block":
			o.subqueries = append(o.subqueries, &value{items: []*value{item}})
		case key == "using_filesort", key == "using_temporary_table":
			o.sorts = o.sorts || item.scalar == "true"
		default:
			o.sorts = o.sorts || slices.Contains(sortingWrappers, key)
			o.add(item)
		}
	}
}

var sortingWrappers = []string{"filesort", "temporary_table", "window_functions_computation", "windowing"}

func (b blockReader) block(block *value) *step {
	o := b.blocks[block]
	if o == nil { // a set operation as a member of another
		b.survey(block, false)
		o = b.blocks[block]
	}
	s := &step{rows: 1}
	pending := slices.Clone(o.subqueries)
	for i, t := range o.tables {
		s = b.join(s, t, i == 0, o)
		// MariaDB lists subqueries apart, and conditions refer to them by number.
		tested := subqueryNumbers(myExpression(t.condition()))
		examined := s.inputs[len(s.inputs)-1].runs * max(s.inputs[len(s.inputs)-1].reads, 1)
		attached := slices.Clone(t.get("attached_subqueries").list())
		pending = slices.DeleteFunc(pending, func(subquery *value) bool {
			here := tested[firstBlock(subquery).text("select_id")]
			if here {
				attached = append(attached, subquery)
			}
			return here
		})
		b.addSubqueries(s, attached, max(examined, s.reads, s.rows))
	}
	for _, set := range o.sets {
		operation := b.set(set)
		s = passing(operation, whole(s))
	}
	s = passing(s)
	b.addSubqueries(s, pending, s.rows)
	if len(o.sets) > 0 && !o.sorts {
		return s
	}
	return b.finish(s, o)
}

// certain reports whether a block can only be one of its texts. Each reference to a CTE has a block of its own.
func (b blockReader) certain(o *outline) bool {
	expected := 0
	for _, text := range o.texts {
		expected += 1 + text.Repeats
	}
	return expected > 0 && every(o.texts, func(text *schema.Block) bool { return b.claims[text] <= expected })
}

// keepsRows reports whether a table is left-joined so that no row before it is dropped.
// The plan marks such a table's condition, but MariaDB marks WHERE as it does ON.
func (b blockReader) keepsRows(o *outline, condition expression) bool {
	marked := func(part expression) bool {
		return len(part) == 2 && part[0].is("trigcond") || len(part) == 4 && part[1].is("if")
	}
	return len(condition) > 0 && every(condition.split("and"), marked) &&
		b.certain(o) && every(o.texts, func(text *schema.Block) bool { return text.KeepsFirst })
}

// finish applies what the statement's text says of a block. Where that is in
// doubt, the block reads everything.
func (b blockReader) finish(s *step, o *outline) *step {
	if !b.certain(o) {
		return blocking(s, s.rows)
	}
	oneRow := func(text *schema.Block) bool { return len(text.Aggregates) > 0 && len(text.GroupBy) == 0 }
	switch {
	case !o.sorts && every(o.texts, oneRow):
		return blocking(s, 1)
	case o.sorts || slices.ContainsFunc(o.texts, func(text *schema.Block) bool { return text.Blocking }):
		s = blocking(s, s.rows)
	}
	var offset, count float64
	for _, text := range o.texts {
		if text.Limit < 0 || text.Offset < 0 {
			if text.Offset != 0 {
				return blocking(s, s.rows)
			}
			count = all
		}
		offset, count = max(offset, float64(text.Offset)), max(count, float64(text.Limit))
	}
	return limited(s, offset, count)
}

// set reads a UNION, INTERSECT or EXCEPT.
func (b blockReader) set(set *value) *step {
	s := &step{}
	buffered := set.get("table_name") != nil || set.flag("using_temporary_table")
	for i, member := range set.get("query_specifications").list() {
		block := cmp.Or(member.get("query_block"), member)
		in := appended(b.block(block))
		if buffered {
			in = whole(in.step)
		}
		if block.flag("recursive") || set.key == "recursive_union" && i > 0 {
			in.pace, in.runs = upFront, recursions
		}
		s.rows = bounded(s.rows + in.rows)
		s.inputs = append(s.inputs, in)
	}
	for _, item := range set.items {
		if strings.HasSuffix(item.key, "subqueries") {
			b.addSubqueries(s, item.items, s.rows)
		}
	}
	return s
}

// join adds one table to the tables before it. The table is the last input.
func (b blockReader) join(before *step, t joinedTable, first bool, o *outline) *step {
	alias := t.table.text("table_name")
	condition := myExpression(t.condition())
	inner := b.access(t, before.rows)
	passed := 1.0
	if t.table.get("filtered") != nil {
		passed = min(t.table.number("filtered")/100, 1)
	}

	var s *step
	if buffer := t.table.text("using_join_buffer") + t.around.text("join_type"); isBuffered(buffer) && !first {
		equality := buffer == "BNLH" || strings.Contains(buffer, "hash") && equates(condition, alias)
		s = hashJoin(inner, before, equality)
		slices.Reverse(s.inputs)
		if !equality {
			s.rows *= passed
		}
		s.guessed = len(condition) > 0 || before.unsure()
	} else {
		f := myFilter{condition: o.withoutJoinGuards(condition), alias: alias, table: inner.table, passed: passed}
		if t.table.text("access_type") != "index" {
			f.keyColumns = t.table.texts("used_key_parts")
		}
		inner.guessed = !b.estimated(f)
		inner.rows *= passed
		in := repeated(inner, before.rows)
		if first {
			in = streamed(inner)
		}
		s = &step{rows: bounded(before.rows * inner.rows), inputs: []input{streamed(before), in}}
		s.guessed = !first && inner.guessed
		if !first && inner.unique && inner.reads <= 1 && b.keepsRows(o, condition) {
			s.rows, s.guessed = before.rows, false
		}
	}
	if t.table.get("first_match") != nil || t.table.flag("not_exists") {
		s.rows = min(s.rows, before.rows)
		s.guessed = s.guessed || t.table.flag("not_exists")
		if last := &s.inputs[1]; last.pace == perRow {
			last.take = 1
		}
	}
	return s
}

// isBuffered reports whether a join buffer of this kind has its table read once for many rows.
func isBuffered(kind string) bool {
	return strings.HasPrefix(kind, "BNL") || kind == "hash join" || kind == "Block Nested Loop"
}

// access reads one visit to a table, before any filter.
func (b blockReader) access(t joinedTable, loops float64) *step {
	kind := t.table.text("access_type")
	shown := max(t.table.number("rows"), t.table.number("rows_examined_per_scan"), 1)
	if source := cmp.Or(t.get("materialized"), t.get("materialized_from_subquery")); source != nil {
		in := once(&step{rows: shown}) // it shares another's temporary table
		if block := source.get("query_block"); block != nil {
			in = once(b.block(block))
			// MySQL calls a materialised IN dependent, though only the probe is.
			in.kept = !source.flag("lateral") && (!source.flag("dependent") || t.table.text("key") == "<auto_key>")
		}
		return derived(in, kind != "ALL" && kind != "hash_ALL", shown, loops)
	}
	if t.table.get("table_function") != nil {
		rows := min(shown, stockRows*stockDiscount*stockDiscount)
		return &step{rows: rows, reads: rows}
	}
	table := b.table(t.table.text("table_name"))
	if kind == "index" || kind == "hash_index" {
		shown = b.wholeIndex(table, shown)
	}
	parts := t.table.texts("used_key_parts")
	unique := kind == "const" || kind == "system" || kind == "eq_ref" ||
		kind == "range" && hasUniqueKey(table, func(column string) bool { return slices.Contains(parts, column) })
	s := &step{rows: shown, reads: shown, table: table, scan: true, unique: unique}
	merge := t.table.get("index_merge")
	intersects := cmp.Or(merge.get("intersect"), merge.get("sort_intersect")) != nil
	if intersects || strings.Contains(t.table.text("key"), "intersect(") {
		// The plan shows only the rows that two ranges share. This is the least that they hold.
		s.reads = max(shown, min(2*math.Sqrt(shown*sizeOf(table)), sizeOf(table)))
	}
	return s
}

// withoutJoinGuards drops the IS NOT NULL tests that the server adds for the
// columns by which later tables are looked up.
func (o *outline) withoutJoinGuards(condition expression) (rest expression) {
	for _, part := range condition.split("and") {
		guard := len(part) == 4 && part[1].is("is") && part[2].is("not") &&
			slices.ContainsFunc(o.tables, func(t joinedTable) bool {
				return slices.ContainsFunc(t.table.texts("ref"), func(ref string) bool {
					return strings.HasSuffix("."+ref, "."+part[0].qualifier+"."+part[0].text)
				})
			})
		if !guard {
			rest = append(rest, token{kind: group, inner: part}, token{kind: word, text: "and"})
		}
	}
	return rest
}

// equates reports whether a condition requires an equality between the table
// and others, on which MySQL can hash.
func equates(condition expression, alias string) bool {
	return slices.ContainsFunc(condition.split("and"), func(part expression) bool {
		// An outer join's condition is <if>(is_not_null_compl(t), condition, true).
		if len(part) == 4 && part[1].is("if") {
			return slices.ContainsFunc(part[3].inner.split(","), func(e expression) bool { return equates(e, alias) })
		}
		sides := part.split("=", "<=>")
		if len(sides) != 2 || len(part.split("or")) > 1 {
			return false
		}
		return sides[0].hasColumn() && sides[1].hasColumn() && sides[0].hasColumnOf(alias) != sides[1].hasColumnOf(alias)
	})
}
