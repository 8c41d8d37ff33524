package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/textfile"
)

// A run file is a header and then one result a line. A report in JSON has the same header, with its results inside.
const (
	format  = "sluice-eval-run"
	version = 1
)

// Source says where a run's SQL came from.
type Source string

// The sources.
const (
	FromModel  Source = "model"
	FromReplay Source = "replay"
	FromGold   Source = "gold"
)

// Header describes a run.
type Header struct {
	Format   string    `json:"format"`
	Version  int       `json:"version"`
	Started  time.Time `json:"started"`
	Source   Source    `json:"source"`
	Model    string    `json:"model,omitempty"`
	User     string    `json:"user"`
	Database string    `json:"database,omitempty"`
	// Recording is set where the results hold the model's replies.
	Recording bool `json:"recording,omitempty"`
}

// Report is a whole run.
type Report struct {
	Header
	Summary  Summary  `json:"summary"`
	Baseline *Pairing `json:"baseline,omitempty"`
	Results  []Result `json:"results"`
}

// ReadReport reads a run file, a recording, or a report in JSON. It leaves out a last line that a crash cut short.
func ReadReport(path string) (*Report, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	last := strings.LastIndexByte(text, '\n') + 1
	if last > 0 && strings.HasPrefix(text[last:], "{") && !json.Valid([]byte(text[last:])) {
		text = text[:last]
	}
	var report *Report
	err = eachValue(path, text, func(_ string, value json.RawMessage) error {
		if report != nil {
			var result Result
			err := json.Unmarshal(value, &result)
			report.Results = append(report.Results, result)
			return err
		}
		var header Header
		if json.Unmarshal(value, &header) != nil || header.Format != format {
			return errors.New("this is no run of sluice eval; give a file written by --out, --record or --json")
		}
		if header.Version != version {
			return fmt.Errorf("this run has format version %d, and this sluice reads %d; run it again", header.Version, version)
		}
		report = &Report{}
		return json.Unmarshal(value, report)
	})
	if err != nil {
		return nil, err
	}
	if report == nil {
		return nil, fmt.Errorf("%s is empty; give a file written by --out, --record or --json", path)
	}
	// A resumed run repeats a question that has changed. The later result stands.
	seen := map[turn]bool{}
	slices.Reverse(report.Results)
	report.Results = slices.DeleteFunc(report.Results, func(r Result) bool {
		key := turn{id: r.ID, pass: r.Pass}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
	slices.Reverse(report.Results)
	return report, nil
}

// Journal writes each result to a file as it comes.
type Journal struct {
	path   string
	header Header
	held   map[turn]Result
	file   *os.File
}

// OpenJournal never overwrites a run: a file that is not empty must be resumed, by a run with the same header.
func OpenJournal(path string, header Header, resume bool) (*Journal, error) {
	j := &Journal{path: path, header: header, held: map[turn]Result{}}
	info, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file; name one", path)
	}
	if err != nil || info.Size() == 0 {
		return j, j.start(nil)
	}
	earlier, err := ReadReport(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s exists and is left as it is: %w", path, err)
	case len(earlier.Results) == 0:
	case !resume:
		return nil, fmt.Errorf("%s exists; pass --resume to continue that run, or name another file", path)
	default:
		if j.header.Started = earlier.Started; j.header != earlier.Header {
			return nil, fmt.Errorf("%s holds another run (%s); name another file", path, earlier.Title())
		}
	}
	return j, j.start(earlier.Results)
}

// start writes the file anew beside itself, which drops a torn line and never loses the old one.
func (j *Journal) start(earlier []Result) (err error) {
	if j.file, err = os.CreateTemp(filepath.Dir(j.path), ".sluice-eval-*"); err != nil {
		return fmt.Errorf("cannot write %s: %w", j.path, errors.Unwrap(err))
	}
	err = json.NewEncoder(j.file).Encode(j.header)
	for _, result := range earlier {
		j.held[result.turn()] = result
		err = errors.Join(err, j.append(result))
	}
	if err = errors.Join(err, j.file.Sync()); err == nil {
		err = os.Rename(j.file.Name(), j.path)
	}
	if err != nil {
		return errors.Join(err, j.file.Close(), os.Remove(j.file.Name()))
	}
	return nil
}

func (j *Journal) append(result Result) error {
	if !j.header.Recording {
		result.Replies = nil
	}
	return json.NewEncoder(j.file).Encode(result)
}

// Close closes the file.
func (j *Journal) Close() error { return errors.Join(j.file.Sync(), j.file.Close()) }

// held returns a result that every journal had when it was opened.
func held(journals []*Journal, t turn) (result Result, ok bool) {
	for _, journal := range journals {
		if result, ok = journal.held[t]; !ok {
			break
		}
	}
	return result, ok
}
