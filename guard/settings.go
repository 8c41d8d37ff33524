package guard

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/policy"
)

const attributePrefix = "sluice."

// assign applies the rules to one assignment, and reports it in the verdict.
func (a *analysis) assign(assignment Assignment, verdict *Verdict) {
	replacement, refusal := a.judge(assignment)
	if refusal != nil {
		a.fail(refusal, -1)
		return
	}
	if replacement != "" {
		a.replaceValue(assignment, replacement)
	}
	if assignment.Transient {
		return
	}
	setting := assignment.Setting
	if !strings.HasPrefix(setting.Name, attributePrefix) {
		setting.Value = ""
	}
	verdict.Sets = append(verdict.Sets, setting)
}

func (a *analysis) replaceValue(assignment Assignment, value string) {
	span := assignment.Span
	bound := func(t Token) bool { return t.Kind == Placeholder }
	if span.Empty() || slices.ContainsFunc(a.src.Tokens[span.From:span.To], bound) {
		a.fail(needsConstant(assignment.Name), -1)
		return
	}
	if _, err := strconv.ParseFloat(value, 64); err != nil || assignment.Quoted {
		value = a.grammar.Quote(value)
	}
	a.edits = append(a.edits, Replace(span, value))
}

// judge returns the value that must take the place of an assignment's own, if any.
func (s *session) judge(assignment Assignment) (replacement string, refusal *policy.Refusal) {
	if assignment.Reset {
		return "", nil
	}
	if name, ok := strings.CutPrefix(assignment.Name, attributePrefix); ok {
		return "", s.judgeAttribute(name, assignment)
	}
	switch rule := s.grammar.Setting(assignment.Name); rule.Class {
	case Pinned:
		return rule.Value, nil
	case Timeout:
		return clamp(assignment, rule.Unit, s.env.Limits.Time), nil
	case IdleTimeout:
		return clamp(assignment, rule.Unit, s.env.Limits.IdleTransaction), nil
	case Free:
		return checkValue(assignment, rule)
	}
	if containsFold(s.access.Rules.Settings, assignment.Name) {
		return "", nil
	}
	return "", Refuse(policy.Denied, "guard.setting",
		"the setting %s cannot be changed through sluice; an operator can list it under the role's settings",
		assignment.Name)
}

func (s *session) judgeAttribute(name string, assignment Assignment) *policy.Refusal {
	if !containsFold(s.trusted, name) {
		refusal := Refuse(policy.Denied, "guard.attribute",
			"this user is not trusted to set the attribute %s; an operator can list it under the user's sets", name)
		refusal.Sensitive = true
		return refusal
	}
	if !assignment.Local {
		return Refuse(policy.Denied, "guard.attribute",
			"the attribute %s can be set for one transaction only; use SET LOCAL after BEGIN", name)
	}
	return nil
}

func checkValue(assignment Assignment, rule SettingRule) (string, *policy.Refusal) {
	if rule.Check == nil {
		return "", nil
	}
	if !assignment.Constant {
		return "", needsConstant(assignment.Name)
	}
	value, err := rule.Check(assignment.Value)
	if err != nil {
		return "", asRefusal(err)
	}
	if value == assignment.Value {
		return "", nil
	}
	return value, nil
}

func asRefusal(err error) *policy.Refusal {
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		return refusal
	}
	return policy.Refuse(policy.Unsupported, "guard.statement", "%v", err)
}

func needsConstant(name string) *policy.Refusal {
	return Refuse(policy.Denied, "guard.setting", "the setting %s takes only a constant; write its value out", name)
}

func containsFold(list []string, name string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return strings.EqualFold(entry, name) })
}

var timeUnits = map[string]time.Duration{
	"us": time.Microsecond, "ms": time.Millisecond, "s": time.Second,
	"min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

// clamp returns the limit, counted in units, unless the assignment is clearly tighter.
func clamp(assignment Assignment, unit, limit time.Duration) string {
	value := strings.TrimSpace(assignment.Value)
	digits := strings.TrimRight(value, "dhimnsu")
	scale, known := timeUnits[value[len(digits):]]
	if digits == value {
		scale, known = unit, true
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	// The server rounds less than a millisecond to zero, which is no timeout at all.
	asked := number * float64(scale)
	if assignment.Constant && known && err == nil && asked >= float64(time.Millisecond) && asked <= float64(limit) {
		return ""
	}
	milliseconds := math.Ceil(float64(limit) / float64(time.Millisecond))
	return strconv.FormatFloat(milliseconds*float64(time.Millisecond)/float64(unit), 'f', -1, 64)
}
