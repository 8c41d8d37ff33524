package cost

import (
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// addSubqueries has s run each subquery once, or for each of rows where it must.
func (b blockReader) addSubqueries(s *step, subqueries []*value, rows float64) {
	for _, subquery := range subqueries {
		block := firstBlock(subquery)
		if block == nil {
			continue
		}
		in := once(b.block(block))
		if b.reruns(subquery) {
			in = repeated(in.step, rows)
		}
		s.inputs = append(s.inputs, in)
	}
}

func (b blockReader) reruns(subquery *value) bool {
	switch {
	case subquery.get("cacheable") != nil:
		return subquery.flag("dependent") || !subquery.flag("cacheable")
	case subquery.get("materialization") != nil, subquery.get("table") != nil:
		return false
	case subquery.get("query_block") == nil:
		return true // MariaDB's cache of a correlated subquery's results
	}
	s, volatile := newScope(), false
	subquery.walk(func(v *value) {
		switch {
		case v.key == "table_name":
			s.defined[v.scalar] = true
		case v.key == "access_type":
			volatile = volatile || strings.HasSuffix(v.scalar, "_subquery")
		case v.key == "ref":
			for _, ref := range v.items {
				s.use(myExpression(ref.scalar))
			}
		case strings.HasSuffix(v.key, "_condition"):
			e := myExpression(v.scalar)
			s.use(e)
			volatile = volatile || e.has(func(t token) bool { return t.is("rand", "uuid", "@") })
		}
	})
	// Columns of a derived table go by its alias, which the plan does not define.
	for _, text := range b.usage.Blocks {
		for _, source := range text.Sources {
			if !text.Outermost && source.Table == (schema.Name{}) {
				s.defined[source.Alias] = true
			}
		}
	}
	return volatile || s.correlated()
}

// firstBlock finds the query_block inside a subquery's wrappers.
func firstBlock(v *value) *value {
	for _, item := range v.list() {
		if item.key == "query_block" {
			return item
		}
		if block := firstBlock(item); block != nil {
			return block
		}
	}
	return nil
}

// subqueryNumbers returns each N of subquery#N.
func subqueryNumbers(e expression) map[string]bool {
	numbers := map[string]bool{}
	e.has(func(t token) bool {
		if len(t.inner) == 3 && t.inner[0].is("subquery") {
			numbers[t.inner[2].text] = true
		}
		return false
	})
	return numbers
}
