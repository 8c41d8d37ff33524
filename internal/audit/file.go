package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// file appends records to the chain at a path, in turn with other processes.
//
// Beside the log lies its head file. That is the lock, and it names the latest
// line, so that the chain carries on through a rotation by another program and
// shows a log whose end was cut off.
type file struct {
	path    string
	maxSize int64
	keep    int
	chainer chainer

	head, log         *os.File
	headInfo, logInfo fs.FileInfo
	// size and last are the log's as this process left it. Size is -1 where they are unknown.
	size int64
	last link
	out  []byte
}

func headPath(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".head")
}

const headFormat = `{"seq":%20d,"hash":"%x"}` + "\n"

func readHead(head io.ReaderAt) link {
	var text [len(headFormat) + 100]byte
	n, _ := head.ReadAt(text[:], 0)
	var line Line
	_ = json.Unmarshal(text[:n], &line)
	at, _ := newLink(line.Seq, line.Hash) // a head that is lost only gives no evidence
	return at
}

func flock(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// reopen makes *f the file that is at path now, creating it if there is none.
// It returns that file's size, and whether it is another than before.
func reopen(f **os.File, known *fs.FileInfo, path string, flags int) (size int64, fresh bool, err error) {
	info, err := os.Stat(path)
	if err == nil && *f != nil && os.SameFile(info, *known) {
		return info.Size(), false, nil
	}
	if err == nil && !info.Mode().IsRegular() {
		return 0, false, fmt.Errorf("%s is not a regular file", path)
	}
	opened, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|flags, 0o600)
	if err != nil {
		return 0, false, err
	}
	if info, err = opened.Stat(); err != nil {
		return 0, false, errors.Join(err, opened.Close())
	}
	if folder, err := os.Stat(filepath.Dir(path)); err == nil && os.Geteuid() == 0 && info.Size() == 0 {
		// A command run as root must not lock the service's own account out.
		owner := folder.Sys().(*syscall.Stat_t)
		_ = opened.Chown(int(owner.Uid), int(owner.Gid)) // not every file system has owners
	}
	if *f != nil {
		_ = (*f).Close() // its writes were checked as they were made
	}
	*f, *known = opened, info
	return info.Size(), true, nil
}

// append writes records, each a line of JSON, and returns those that it could not.
func (f *file) append(records []byte) (unwritten []byte, err error) {
	if _, _, err := reopen(&f.head, &f.headInfo, headPath(f.path), 0); err != nil {
		return records, err
	}
	if err := flock(f.head, syscall.LOCK_EX); err != nil {
		return records, err
	}
	defer flock(f.head, syscall.LOCK_UN) //nolint:errcheck // it fails only for a closed file, which holds no lock
	for {
		if err := f.catchUp(); err != nil || len(records) == 0 {
			return records, err
		}
		if f.size >= f.maxSize {
			err = f.rotate()
		} else {
			records, err = f.write(records)
		}
		if err != nil || len(records) == 0 {
			return records, err
		}
	}
}

// catchUp learns where the chain ends, if another process may have moved it.
func (f *file) catchUp() error {
	size, fresh, err := reopen(&f.log, &f.logInfo, f.path, os.O_APPEND)
	if err != nil || !fresh && size == f.size && size > 0 {
		return err
	}
	f.size = -1
	whole, last, err := lastLink(f.log, size)
	if err != nil {
		return fmt.Errorf("%s cannot be continued at its last line (%w); move it away, or name another path", f.path, err)
	}
	if size > 0 && f.logInfo.Mode().Perm()&0o007 != 0 || size == 0 && f.logInfo.Mode().Perm() != 0o600 {
		_ = f.log.Chmod(0o600) // a file that another account owns keeps the mode that it gave
	}
	if whole < size {
		if err := f.log.Truncate(whole); err != nil {
			return err
		}
	}
	if head := readHead(f.head); head.seq > last.seq {
		last = head
	}
	f.size, f.last = whole, last
	if whole < size {
		note := gap("a crash cut a line short, and its %d bytes were removed", size-whole)
		_, err = f.write(appendRecord(nil, &note))
	}
	return err
}

func gap(format string, args ...any) Record {
	return Record{Time: time.Now().UTC(), Event: Gap, Message: fmt.Sprintf(format, args...)}
}

// lastLink returns the size of a log's whole lines, and the last of them.
func lastLink(log io.ReaderAt, size int64) (whole int64, last link, err error) {
	whole, err = lineStart(log, size)
	if err != nil {
		return 0, last, err
	}
	// What follows them is dropped, so it must be the start of a record, or the zeros that a power cut leaves.
	torn := make([]byte, min(size-whole, int64(len(linePrefix))))
	if _, err := log.ReadAt(torn, whole); err != nil {
		return 0, last, err
	}
	if !strings.HasPrefix(linePrefix, string(bytes.TrimRight(torn, "\x00"))) {
		return 0, last, errNotRecord
	}
	if whole == 0 {
		return 0, last, nil
	}
	_, last, _, err = lineBefore(log, whole)
	return whole, last, err
}

// lineStart returns the offset after the last line break before end, or 0.
func lineStart(r io.ReaderAt, end int64) (int64, error) {
	buffer := make([]byte, 4096)
	for end > 0 {
		block := buffer[:min(end, int64(len(buffer)))]
		end -= int64(len(block))
		if _, err := r.ReadAt(block, end); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(block, '\n'); i >= 0 {
			return end + int64(i) + 1, nil
		}
	}
	return 0, nil
}

// write appends records until the log is full, all of those or none, and returns the rest.
func (f *file) write(records []byte) ([]byte, error) {
	out, last, rest := f.out[:0], f.last, records
	for len(rest) > 0 && (len(out) == 0 || f.size+int64(len(out)) < f.maxSize) {
		var record []byte
		record, rest, _ = bytes.Cut(rest, []byte{'\n'})
		out = f.chainer.appendLine(out, &last, record, f.size == 0 && len(out) == 0)
	}
	if _, err := f.log.Write(out); err != nil {
		err = errors.Join(err, f.log.Truncate(f.size))
		f.size = -1
		return records, err
	}
	f.size, f.last, f.out = f.size+int64(len(out)), last, reusable(out)
	_, err := f.head.WriteAt(fmt.Appendf(nil, headFormat, last.seq, last.hash[:]), 0)
	return rest, err
}

// rotate renames the log after its last line, and removes the files beyond keep.
func (f *file) rotate() error {
	name := fmt.Sprintf("%s.%012d", f.path, f.last.seq)
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s is in the way of rotation; move it", name)
	}
	if err := errors.Join(f.log.Sync(), os.Rename(f.path, name)); err != nil {
		return err
	}
	old, err := rotated(f.path)
	for f.keep > 0 && len(old) > f.keep && err == nil {
		err, old = os.Remove(old[0]), old[1:]
	}
	return err
}

var rotatedSuffix = regexp.MustCompile(`^\.\d{12}$`)

// rotated lists a log's earlier files, oldest first.
func rotated(path string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	var names []string
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(path)); ok && rotatedSuffix.MatchString(suffix) {
			names = append(names, path+suffix)
		}
	}
	return names, err
}

func (f *file) close() error {
	var err error
	if f.log != nil {
		err = errors.Join(f.log.Sync(), f.log.Close())
	}
	if f.head != nil {
		err = errors.Join(err, f.head.Close())
	}
	f.log, f.head = nil, nil
	return err
}
