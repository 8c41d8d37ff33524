package knowledge

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/nlq/retrieve"
	"github.com/sluice/sluice/policy"
)

// A question gets at most this many sections and, beyond the best one, bytes.
const (
	maxFound      = 8
	maxFoundBytes = 12 << 10
)

// View is the part of a File that one role may see. It is immutable.
type View struct {
	// Always are the sections of every prompt.
	Always []Section

	topics []Section
	texts  *retrieve.Texts
	lacks  lacking
}

// For withholds each section that names something that the role lacks.
func (f *File) For(access *policy.Access) *View {
	v := &View{lacks: findLacking(access)}
	var passages []string
	for _, s := range f.Sections {
		switch {
		case v.Withholds(s.String()):
		case s.always():
			v.Always = append(v.Always, s)
		default:
			v.topics = append(v.topics, s)
			passages = append(passages, strings.Repeat(s.Title+"\n", 3)+s.Body)
		}
	}
	v.texts = retrieve.NewTexts(passages)
	return v
}

// Find returns the sections that bear on a question, in the file's order and
// without those in Always.
func (v *View) Find(question string) []Section {
	var chosen []int
	size := 0
	for _, ranked := range v.texts.Rank(question) {
		length := len(v.topics[ranked.Index].Body)
		if len(chosen) == 0 || (len(chosen) < maxFound && size+length <= maxFoundBytes) {
			chosen = append(chosen, ranked.Index)
			size += length
		}
	}
	slices.Sort(chosen)
	sections := make([]Section, len(chosen))
	for i, index := range chosen {
		sections[i] = v.topics[index]
	}
	return sections
}

// lacking holds the names that a role lacks, each in the spelling of plain.
type lacking struct {
	// anywhere holds denied tables and hidden columns whose names nothing visible has.
	anywhere map[string]bool
	// inCode holds the columns of denied tables. These are often ordinary words,
	// so they count only where they are written as names.
	inCode map[string]bool
	// beside maps a hidden column whose name a visible one shares to its tables.
	beside map[string][]string
	// longest is the most words that any of the names has.
	longest int
}

var (
	word = regexp.MustCompile(`[\p{L}\p{N}]+`)
	name = regexp.MustCompile(`[\p{L}\p{N}_]+`)
	code = regexp.MustCompile("(?s)```.*?```|~~~.*?~~~|`[^`]*`|[\\p{L}\\p{N}]*([_.][\\p{L}\\p{N}]+)+")
)

// plain spells "Staff Salaries", staff_salaries and STAFF.SALARIES alike.
func plain(text string) string {
	return strings.Join(word.FindAllString(strings.ToLower(text), -1), "_")
}

func findLacking(access *policy.Access) lacking {
	l := lacking{anywhere: map[string]bool{}, inCode: map[string]bool{}, beside: map[string][]string{}}
	if !access.Restricted() {
		return l
	}
	tables, names := map[string]bool{}, map[string]bool{}
	for _, t := range access.Visible().Tables {
		tables[plain(t.Name.Name)], names[plain(t.Name.Name)] = true, true
		for _, c := range t.Columns {
			names[plain(c.Name)] = true
		}
	}
	for _, t := range access.Catalog.Tables {
		if t.System {
			continue
		}
		table := plain(t.Name.Name)
		denied := access.Visible().Table(t.Name) == nil
		if denied {
			l.add(l.anywhere, plain(t.Name.String()))
			if !tables[table] {
				l.add(l.anywhere, table)
			}
		}
		for _, c := range t.Columns {
			hidden := access.Table(t).Hidden[c.Name] || (c.Unreadable && !denied)
			if !denied && !hidden {
				continue
			}
			switch column := plain(c.Name); {
			case !names[column] && hidden:
				l.add(l.anywhere, column)
			case !names[column]:
				l.add(l.inCode, column)
			case hidden:
				l.beside[column] = append(l.beside[column], table)
				l.longest = max(l.longest, strings.Count(table, "_")+1, strings.Count(column, "_")+1)
			}
		}
	}
	return l
}

func (l *lacking) add(set map[string]bool, spelling string) {
	set[spelling] = true
	l.longest = max(l.longest, strings.Count(spelling, "_")+1)
}

// phrases returns every run of a text's names that could spell a lacking name.
func (l *lacking) phrases(text string) map[string]bool {
	names := name.FindAllString(text, -1)
	for i := range names {
		names[i] = plain(names[i])
	}
	found := map[string]bool{}
	for i := range names {
		for end := i + 1; end <= min(i+l.longest, len(names)); end++ {
			found[strings.Join(names[i:end], "_")] = true
		}
	}
	delete(found, "")
	return found
}

// Withholds reports whether a text names a table or column that the role lacks.
func (v *View) Withholds(text string) bool {
	if v.lacks.longest == 0 || text == "" {
		return false
	}
	phrases := v.lacks.phrases(text)
	for phrase := range phrases {
		beside := slices.ContainsFunc(v.lacks.beside[phrase], func(t string) bool { return phrases[t] })
		if beside || v.lacks.anywhere[phrase] {
			return true
		}
	}
	for _, span := range code.FindAllString(text, -1) {
		for phrase := range v.lacks.phrases(span) {
			if v.lacks.inCode[phrase] {
				return true
			}
		}
	}
	return false
}
