package guard

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/policy"
)

// Refuse builds a refusal. Each of names takes the place of one %s in format,
// in quotes; the refusal's Anonymous text leaves them out.
func Refuse(cause policy.Cause, rule, format string, names ...string) *policy.Refusal {
	quoted := make([]any, len(names))
	for i, name := range names {
		quoted[i] = `"` + name + `"`
	}
	refusal := &policy.Refusal{Cause: cause, Rule: rule, Message: fmt.Sprintf(format, quoted...)}
	refusal.Anonymous = strings.ReplaceAll(format, " %s", "")
	return refusal
}

// Mistake builds the error that the server itself would give.
func Mistake(cause policy.Cause, rule, message string, position int) *policy.Refusal {
	return &policy.Refusal{
		Cause: cause, Rule: rule, Message: message, Anonymous: message, Position: position, AsServer: true,
	}
}

func tooLarge(what string, limit int, remedy string) *policy.Refusal {
	return Refuse(policy.OverLimit, "guard.size",
		fmt.Sprintf("the statement is over the limit of %d %s; %s", limit, what, remedy))
}

// shift moves a refusal's position from one statement to the text that holds it.
func shift(err error, offset int) error {
	return movePosition(err, func(position int) int { return position + offset })
}

func movePosition(err error, move func(position int) int) error {
	if err == nil {
		return nil
	}
	refusal, ok := errors.AsType[*policy.Refusal](err)
	if !ok || refusal.Position == 0 {
		return err
	}
	moved := *refusal
	moved.Position = move(refusal.Position)
	return &moved
}
