package knowledge

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice/sluice/internal/textfile"
)

// Draft is a section to add. Its text comes from users and models, so it is
// written in a way that cannot start another section or pair.
type Draft struct {
	Title string `json:"title"`
	// Notes become a list, one item each.
	Notes []string `json:"notes,omitempty"`
	// SQL is an example, or with Question a verified pair.
	Question string `json:"question,omitempty"`
	SQL      string `json:"sql,omitempty"`
}

func oneLine(text string) string {
	gap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(text, gap), " ")
}

// String is the section as Markdown.
func (d Draft) String() string {
	section := Section{Title: strings.Trim(oneLine(d.Title), "# ")}
	if section.Title == "" || section.always() {
		section.Title += " (learned)"
	}
	var lines []string
	for _, note := range d.Notes {
		line := "- " + oneLine(note)
		if questionLine.MatchString(line) {
			line = "- Note: " + oneLine(note)
		}
		lines = append(lines, line)
	}
	if d.SQL != "" {
		if lines != nil {
			lines = append(lines, "")
		}
		if d.Question != "" {
			lines = append(lines, "Q: "+oneLine(d.Question))
		}
		fence := "```"
		for strings.Contains(d.SQL, fence) {
			fence += "`"
		}
		// Reading the file turns a carriage return into a line end, so do it here, where it is seen.
		sql := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(d.SQL)
		lines = append(lines, fence+"sql", sql, fence)
	}
	section.Body = strings.Join(lines, "\n")
	return section.String()
}

// extend returns a file's text, and the same with the drafts at its end.
func extend(path string, drafts []Draft) (before, after string, err error) {
	if before, err = textfile.Read(path); err != nil {
		return "", "", err
	}
	var out strings.Builder
	out.WriteString(before)
	for _, draft := range drafts {
		for out.Len() > 0 && !strings.HasSuffix(out.String(), "\n\n") {
			out.WriteByte('\n')
		}
		out.WriteString(draft.String())
	}
	if _, err := Parse(out.String()); err != nil {
		return "", "", fmt.Errorf("with the new sections, %s:%w", path, err)
	}
	return before, out.String(), nil
}

// Diff shows what Append would do, in the form that patch reads.
func Diff(path string, drafts []Draft) (string, error) {
	before, after, err := extend(path, drafts)
	return udiff.Unified(filepath.Base(path), filepath.Base(path), before, after), err
}

// Append adds sections. The file is replaced in one step, as UTF-8, and only by
// one that parses.
func Append(path string, drafts []Draft) error {
	_, after, err := extend(path, drafts)
	if err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name()) // it is gone after the rename
	_, err = next.WriteString(after)
	if err = errors.Join(err, next.Chmod(info.Mode()), next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
