package postgres

import (
	_ "embed"
	"strings"

	"github.com/sluice/sluice/guard"
)

//go:embed functions.txt
var functionList string

type builtin struct {
	class      guard.FunctionClass
	returnsSet bool
}

var builtins = readBuiltins()

func readBuiltins() map[string]builtin {
	groups := map[string]builtin{
		"[scalar]": {class: guard.Scalar}, "[set]": {class: guard.Scalar, returnsSet: true},
		"[aggregate]": {class: guard.Aggregate}, "[revealing]": {class: guard.Revealing, returnsSet: true},
		"[forbidden]": {class: guard.Forbidden, returnsSet: true}, "[effect]": {class: guard.Effect},
	}
	all := map[string]builtin{}
	var group builtin
	for line := range strings.Lines(functionList) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			if heading, ok := groups[word]; ok {
				group = heading
			} else {
				all[word] = group
			}
		}
	}
	return all
}

func (*grammar) Builtin(name []string) guard.FunctionClass { return classOf(name) }

func classOf(name []string) guard.FunctionClass {
	if n := len(name); n > 1 && name[n-2] != builtinSchema && name[n-2] != informationSchema {
		return guard.NotBuiltin
	}
	return builtins[last(name)].class
}

var builtinOperators = set(`!! !~ !~* !~~ !~~* # ## #- #> #>> % & && &< &<| &> * *< *<= *<> *= *> *>= + - -> ->> -|- /
	< <-> << <<= <<| <= <> <@ <^ = > >= >> >>= >^ ? ?# ?& ?- ?-| ?| ?|| @ @-@ @> @? @@ @@@ ^ ^@ | |&> |/ |>> || ||/
	~ ~* ~<=~ ~<~ ~= ~>=~ ~>~ ~~ ~~*`)

func isBuiltinOperator(name string) bool { return builtinOperators[name] }
