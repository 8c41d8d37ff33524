package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/policy"
)

const shownMistakes = 20

// source is one file as it is being read.
type source struct {
	name, folder string
	// lines holds the line of each setting and list value, by its joined path.
	lines    map[string]int
	secrets  secrets
	mistakes []mistake
	visits   int
}

type mistake struct {
	line int
	text string
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }

// line is that of the setting, or of the nearest one that holds it.
func (s *source) line(path []string) int {
	for ; len(path) > 0; path = path[:len(path)-1] {
		if line, ok := s.lines[pathKey(path)]; ok {
			return line
		}
	}
	return 1
}

func (s *source) locate(path ...string) string { return fmt.Sprintf("%s:%d", s.name, s.line(path)) }

func (s *source) fail(path []string, format string, args ...any) {
	s.failAt(s.line(path), path, format, args...)
}

func (s *source) failAt(line int, path []string, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(path) > 0 {
		text = strings.Join(path, ".") + ": " + text
	}
	s.mistakes = append(s.mistakes, mistake{line, text})
}

func (s *source) err() error {
	slices.SortFunc(s.mistakes, func(a, b mistake) int { return cmp.Or(a.line-b.line, cmp.Compare(a.text, b.text)) })
	var all []error
	for _, m := range s.mistakes[:min(len(s.mistakes), shownMistakes)] {
		all = append(all, fmt.Errorf("%s:%d: %s", s.name, m.line, m.text))
	}
	if more := len(s.mistakes) - shownMistakes; more > 0 {
		all = append(all, fmt.Errorf("and %d more", more))
	}
	return errors.Join(all...)
}

// parse returns the file's one document, or nil.
func (s *source) parse(text string) *yaml.Node {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			s.failSyntax(err, text)
			return nil
		case document.Content[0].Tag == "!!null":
		case root != nil:
			s.failAt(document.Line, nil, "a second document starts here; remove the ---")
		default:
			root = document.Content[0]
		}
	}
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

// syntaxTraps are lines that look right and are not YAML.
var syntaxTraps = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^[^#"'$]*[{\[][^#"']*\$\{`), `inside {} or [], put a variable in quotes, as in "${NAME}"`},
	{regexp.MustCompile(`^[^#"']*[\[,:-] *\*`), `put a pattern that starts with * in quotes, as in ["*"]`},
}

func (s *source) failSyntax(err error, text string) {
	number, message := 0, err.Error()
	if match := syntaxError.FindStringSubmatch(message); match != nil {
		number, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	// The parser names the line at fault, or the one before it, or none.
	for i, line := range strings.Split(text, "\n") {
		for _, trap := range syntaxTraps {
			if (number == 0 || i+1 == number || i == number) && trap.line.MatchString(line) {
				s.failAt(i+1, nil, "this is not YAML (%s); %s", message, trap.hint)
				return
			}
		}
	}
	s.failAt(max(number, 1), nil, "this is not YAML (%s); check the indentation and quotes here and just below", message)
}

// resolve makes a path relative to the file's folder.
func (s *source) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.folder, path)
}

// beforePassword matches the part of a URL that precedes its password.
var beforePassword = regexp.MustCompile(`^\w+://[^/@:]*:[^/@]*$`)

// expand replaces ${NAME}, ${NAME:-default} and ${file:path}. $${ stands for ${.
// What a variable holds is never expanded again.
func (s *source) expand(text string) (string, error) {
	var done string
	for {
		before, rest, found := strings.Cut(text, "${")
		if !found {
			return done + text, nil
		}
		if strings.HasSuffix(before, "$") {
			done, text = done+before+"{", rest
			continue
		}
		reference, after, closed := strings.Cut(rest, "}")
		if !closed {
			return "", errors.New("a ${ has no }; write $${ for the characters themselves")
		}
		value, err := s.lookUp(reference)
		if err != nil {
			return "", err
		}
		if beforePassword.MatchString(done+before) && strings.Contains(after, "@") {
			value = dburl.Escape(value)
		}
		done, text = done+before+value, after
	}
}

func (s *source) lookUp(reference string) (string, error) {
	if path, ok := strings.CutPrefix(reference, "file:"); ok {
		text, err := textfile.Read(s.secret(strings.TrimSpace(path)))
		return strings.TrimRight(text, "\n"), err
	}
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	value, set := os.LookupEnv(name)
	if hasFallback {
		return cmp.Or(value, fallback), nil
	}
	if set {
		return value, nil
	}
	var known []string
	for _, entry := range os.Environ() {
		other, _, _ := strings.Cut(entry, "=")
		known = append(known, other)
	}
	return "", fmt.Errorf("the variable %s is not set%s", name,
		cmp.Or(policy.DidYouMean(name, slices.Values(known)), "; export it, or write the value here"))
}
