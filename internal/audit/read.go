package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// snapshot is a log at one moment, while others write and rotate it.
type snapshot struct {
	// old names the rotated files, oldest first.
	old []string
	// current is nil if there is no such file. Size is that of its whole lines.
	current *os.File
	size    int64
	torn    bool
	head    link
}

func takeSnapshot(path string) (*snapshot, error) {
	s := &snapshot{}
	if head, err := os.Open(headPath(path)); err == nil {
		defer head.Close()
		if err := flock(head, syscall.LOCK_SH); err != nil {
			return nil, err
		}
		s.head = readHead(head)
	}
	var err error
	if s.old, err = rotated(path); err != nil {
		return nil, err
	}
	if s.current, err = os.Open(path); errors.Is(err, fs.ErrNotExist) && len(s.old) > 0 {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	size, err := s.current.Seek(0, io.SeekEnd)
	if err == nil {
		s.size, err = lineStart(s.current, size)
	}
	if err != nil {
		return nil, errors.Join(err, s.current.Close())
	}
	s.torn = s.size < size
	return s, nil
}

func (s *snapshot) close() { _ = s.current.Close() } // it was only read, and may be nil

// visitor receives a line's text, which is valid until it returns.
type visitor func(text []byte) error

// each visits every line, oldest first.
func (s *snapshot) each(visit visitor) error {
	for _, name := range s.old {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(eachLine(name, file, visit), file.Close()); err != nil {
			return err
		}
	}
	if s.current == nil {
		return nil
	}
	return eachLine(s.current.Name(), io.NewSectionReader(s.current, 0, s.size), visit)
}

// longestLine allows for the largest statement, with every byte escaped.
const longestLine = 256 << 20

func eachLine(name string, r io.Reader, visit visitor) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), longestLine)
	for number := 1; lines.Scan(); number++ {
		if err := visit(lines.Bytes()); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Chain describes a log that Verify found whole.
type Chain struct {
	// First and Last number its lines. Both are zero for an empty log.
	First, Last uint64
	// Hash is the last line's. A copy kept elsewhere pins the log up to there.
	Hash string
	// Gaps counts the lines that say that something is missing.
	Gaps int
	// Torn is set where a crash cut a further line short.
	Torn bool
}

// Verify checks every line of a log and of its rotated files. Its error names
// the first line that was changed, added, removed or moved. Unless pinned is
// empty, some line must have that hash.
func Verify(path, pinned string) (Chain, error) {
	s, err := takeSnapshot(path)
	if err != nil {
		return Chain{}, err
	}
	defer s.close()
	chain, chainer := Chain{Torn: s.torn}, newChainer()
	var at link
	err = s.each(func(text []byte) error {
		line, claimed, err := parseLine(text)
		if err != nil {
			return err
		}
		if chain.First == 0 {
			if at, err = newLink(line.Seq-1, line.Prev); err != nil {
				return fmt.Errorf("the file starts with record %d, and the lines before it were removed", line.Seq)
			}
			chain.First = line.Seq
		}
		if line.Seq != at.seq+1 {
			return fmt.Errorf("record %d follows record %d: lines were removed, added or moved", line.Seq, at.seq)
		}
		if chainer.advance(&at, text[:len(text)-sealSize]); at != claimed || at.seq == s.head.seq && at != s.head {
			return errors.New("the hash does not match: this line, or the chain before it, was changed")
		}
		if strings.EqualFold(pinned, line.Hash) {
			pinned = ""
		}
		if line.Event == Gap {
			chain.Gaps++
		}
		return nil
	})
	if err == nil && s.head.seq > at.seq {
		err = fmt.Errorf("%s ends at record %d, but %d were written: its end was cut off", path, at.seq, s.head.seq)
	}
	if err == nil && pinned != "" {
		err = fmt.Errorf("no record has the hash %s: the log was rewritten or cut, or that file was removed", pinned)
	}
	chain.Last, chain.Hash = at.seq, hex.EncodeToString(at.hash[:])
	return chain, err
}

// Tail shows a log's last n lines, oldest first. With follow it then shows new
// ones as they come, until ctx ends.
func Tail(ctx context.Context, path string, n int, follow bool, show func(Line) error) error {
	for after := uint64(0); ; n = -1 {
		lines, last, err := latest(path, n, after)
		if err != nil {
			return err
		}
		for _, line := range lines {
			if err := show(line); err != nil {
				return err
			}
		}
		if after = max(after, last); !follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// latest reads backwards: at most n lines, unless n is negative, of those
// numbered above after. It also returns the number of the log's last line.
func latest(path string, n int, after uint64) (lines []Line, last uint64, err error) {
	s, err := takeSnapshot(path)
	if err != nil {
		return nil, 0, err
	}
	defer s.close()
	for file, end := s.current, s.size; ; {
		if end == 0 && len(s.old) == 0 {
			break
		}
		if end == 0 {
			if file, err = os.Open(s.old[len(s.old)-1]); err != nil {
				return nil, 0, err
			}
			defer file.Close()
			s.old = s.old[:len(s.old)-1]
			if end, err = file.Seek(0, io.SeekEnd); err != nil {
				return nil, 0, err
			}
			continue
		}
		var line Line
		if line, _, end, err = lineBefore(file, end); err != nil {
			return nil, 0, fmt.Errorf("%s has a line that cannot be read: %w", file.Name(), err)
		}
		if last = max(last, line.Seq); line.Seq <= after || len(lines) == n {
			break
		}
		lines = append(lines, line)
	}
	slices.Reverse(lines)
	return lines, last, nil
}

// lineBefore reads the line whose line break is the byte before end.
func lineBefore(r io.ReaderAt, end int64) (line Line, at link, start int64, err error) {
	if start, err = lineStart(r, end-1); err != nil {
		return line, at, 0, err
	}
	text := make([]byte, end-start)
	if _, err := r.ReadAt(text, start); err != nil {
		return line, at, 0, err
	}
	line, at, err = parseLine(bytes.TrimRight(text, "\r\n"))
	return line, at, start, err
}
