package mysql

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// mode holds the parts of sql_mode that change how text is read.
type mode uint8

const (
	ansiQuotes mode = 1 << iota
	noBackslashEscapes
	pipesAsConcat
	ignoreSpace
	highNotPrecedence
)

var readingModes = map[string]mode{
	"ansi":                 ansiQuotes | pipesAsConcat | ignoreSpace,
	"ansi_quotes":          ansiQuotes,
	"no_backslash_escapes": noBackslashEscapes,
	"pipes_as_concat":      pipesAsConcat,
	"ignore_space":         ignoreSpace,
	"high_not_precedence":  highNotPrecedence,
}

// plainModes change neither how text is read nor which rows a filter admits.
var plainModes = wordsOf(`
	allow_invalid_dates empty_string_is_null error_for_division_by_zero ignore_bad_table_options mysql323 mysql40
	no_auto_create_user no_auto_value_on_zero no_dir_in_create no_engine_substitution no_field_options
	no_key_options no_table_options no_unsigned_subtraction no_zero_date no_zero_in_date only_full_group_by
	real_as_float simultaneous_assignment strict_all_tables strict_trans_tables time_round_fractional
	time_truncate_fractional traditional`)

func readMode(setting string) (mode, error) {
	var m mode
	for name := range strings.SplitSeq(strings.ToLower(setting), ",") {
		flags, changesReading := readingModes[name]
		if name != "" && !changesReading && !plainModes[name] {
			return 0, policy.Refuse(policy.Denied, "guard.setting",
				"sql_mode %s is not supported; set sql_mode without it", strings.ToUpper(name))
		}
		m |= flags
	}
	return m, nil
}

// CheckMode refuses a sql_mode that the lexer does not model.
func CheckMode(setting string) error {
	_, err := readMode(setting)
	return err
}

// PlainMode returns a sql_mode without what changes how text is read. It is
// what the guard assumes of a session that has set none.
func PlainMode(setting string) string {
	reads := func(name string) bool { return !plainModes[strings.ToLower(name)] }
	return strings.Join(slices.DeleteFunc(strings.Split(setting, ","), reads), ",")
}

// checkFilters refuses a sql_mode under which the server would read one of the
// role's filters otherwise than the guard did. The guard quotes their strings anew.
func (g *grammar) checkFilters() error {
	if g.mode&(pipesAsConcat|highNotPrecedence) == 0 || g.env.Access == nil {
		return nil
	}
	rules := g.env.Access.Rules
	sensitive := g.modesThatChange(rules.Filter)
	for _, table := range rules.Tables {
		sensitive |= g.modesThatChange(table.Filter)
	}
	for name, flag := range readingModes {
		if name != "ansi" && flag&sensitive&g.mode != 0 {
			return policy.Refuse(policy.Denied, "guard.setting",
				"sql_mode %s would change the meaning of a filter of this role; set sql_mode without it",
				strings.ToUpper(name))
		}
	}
	return nil
}

// negatable are the words after NOT with which it has one meaning.
var negatable = wordsOf("between in like null regexp rlike true false unknown")

func (g *grammar) modesThatChange(filter string) mode {
	plain := grammar{server: g.server}
	src := &guard.Source{Text: filter}
	if _, err := plain.Lex(src); err != nil {
		return ^mode(0)
	}
	var modes mode
	for i := range src.Tokens {
		switch {
		case src.Is(i, "||"):
			modes |= pipesAsConcat
		case src.Is(i, "not") && !negatable[strings.ToLower(src.Raw(i+1))]:
			modes |= highNotPrecedence
		}
	}
	return modes
}
