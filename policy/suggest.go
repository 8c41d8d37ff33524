package policy

import (
	"fmt"
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns `; did you mean "x"?` for the known name that is closest to
// a mistyped one, or nothing where none is close.
func DidYouMean(typed string, known iter.Seq[string]) string {
	typed = strings.ToLower(typed)
	best, least := "", max(2, len(typed)/3)
	for name := range known {
		if gap := len(name) - len(typed); max(gap, -gap) > least {
			continue
		}
		distance := levenshtein.ComputeDistance(typed, strings.ToLower(name))
		if distance < least || distance == least && (best == "" || name < best) {
			best, least = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
