package review

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/schema"
)

// The tests in this file look at SQL's words and constants, not its grammar.
// Each errs towards a refusal or a fresh translation.

var (
	token    = regexp.MustCompile(`'(?:[^']|'')*'|[\p{L}_][\p{L}\p{N}_]*|\d+(?:\.\d+)?`)
	yearEdge = regexp.MustCompile(`^(\d{4})-(?:01-01|12-31)$`)

	clockWords = []string{
		"current_date", "current_timestamp", "localtimestamp", "now", "curdate", "sysdate", "utc_date",
		"utc_timestamp", "statement_timestamp", "transaction_timestamp", "clock_timestamp", "unix_timestamp",
	}
	samplingWords = []string{"limit", "fetch", "tablesample", "random", "rand", "mod", "partition"}
)

func tokens(text string) []string { return token.FindAllString(strings.ToLower(text), -1) }

// Narrows reports whether a repair of SQL that was over budget asks for less:
// it brings a constant, a limit, a sample, a period or a filter that neither
// the refused SQL nor the question has, or it reads a partition of a table.
func Narrows(question, refused, repaired string, usage *schema.Usage, catalog *schema.Catalog) bool {
	had := map[string]bool{"0": true, "1": true}
	for _, t := range tokens(refused + " " + strings.ReplaceAll(question, "'", " ")) {
		had[strings.Trim(t, "'")] = true
	}
	for _, t := range tokens(repaired) {
		value := strings.Trim(t, "'")
		constant := t[0] == '\'' || (t[0] >= '0' && t[0] <= '9')
		narrowing := constant || slices.Contains(clockWords, t) || slices.Contains(samplingWords, t)
		if narrowing && !had[value] && !edgeOfYear(value, had) {
			return true
		}
	}
	for _, block := range usage.Blocks {
		for _, filter := range block.Filters {
			if !mentions(refused, filter.Column.Column) {
				return true
			}
			for _, value := range filter.Values {
				if (value == "0" || value == "1") && !mentions(refused+" "+question, value) {
					return true
				}
			}
		}
		for _, source := range block.Sources {
			if t := catalog.Table(source.Table); t != nil && t.Parents != nil && !mentions(refused, t.Name.Name) {
				return true
			}
		}
	}
	return false
}

func mentions(text, name string) bool {
	has := tokens(text)
	return !slices.ContainsFunc(tokens(name), func(t string) bool { return !slices.Contains(has, t) })
}

// edgeOfYear accepts the dates that restate a year as a range, which an index can serve.
func edgeOfYear(value string, had map[string]bool) bool {
	match := yearEdge.FindStringSubmatch(value)
	if match == nil {
		return false
	}
	year, _ := strconv.Atoi(match[1])
	return had[match[1]] || had[strconv.Itoa(year-1)]
}

var (
	relativePeriod = regexp.MustCompile(`(?i)\b(today|tonight|yesterday|tomorrow|ago|[yqmw]td|to.date|so far|` +
		`recent(ly)?|overdue|upcoming|(last|this|next|previous|past|current|coming)\s+(\w+\s+){0,2}?` +
		`((second|minute|hour|day|night|week|weekend|month|quarter|year|\w+day)s?|` +
		`january|february|march|april|may|june|july|august|september|october|november|december))\b`)
	shortPeriod = regexp.MustCompile(`(?i)\b(second|minute|hour)s?\b`)
	digits      = regexp.MustCompile(`\d+`)
	fixedDate   = regexp.MustCompile(`\d{4}-\d\d`)
)

// Expiry is when SQL that has the present baked into it stops being right, and
// zero for SQL that stays right. Given is the text whose years are not the
// model's own reading of the clock: the question and its knowledge.
func Expiry(question, given, sql string, now time.Time) time.Time {
	readsClock := slices.ContainsFunc(tokens(sql), func(t string) bool { return slices.Contains(clockWords, t) })
	stale := relativePeriod.MatchString(question) && (!readsClock || fixedDate.MatchString(sql))
	for _, number := range digits.FindAllString(sql, -1) {
		stale = stale || ownYear(number, given, now)
	}
	// "Since 2024" may end at today's date, in any language.
	today := now.Format(time.DateOnly)
	tomorrow := time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, now.Location())
	for _, date := range []string{today, tomorrow.Format(time.DateOnly)} {
		stale = stale || (strings.Contains(sql, date) && !strings.Contains(given, date))
	}
	switch {
	case !stale:
		return time.Time{}
	case shortPeriod.MatchString(question):
		return now.Add(time.Minute)
	}
	return tomorrow
}

// ownYear reports a number that is a year, a date or a Unix time near the
// present, and that the given text does not explain.
func ownYear(number, given string, now time.Time) bool {
	value, _ := strconv.Atoi(number)
	var year int
	switch len(number) {
	case len("2006"), len("200601"), len("20060102"):
		year, _ = strconv.Atoi(number[:4])
	case len("1136214245"):
		year = time.Unix(int64(value), 0).Year()
	case len("1136214245000"):
		year = time.UnixMilli(int64(value)).Year()
	}
	const near = 10
	return year >= now.Year()-near && year <= now.Year()+near && !strings.Contains(given, number) &&
		!strings.Contains(given, strconv.Itoa(year)) && !strings.Contains(given, strconv.Itoa(year-1))
}
