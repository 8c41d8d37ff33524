package localdb

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/sluice/sluice/internal/scratch"
)

// account returns whom servers run as: nil for this process's own user, and
// nobody where that is root, which servers refuse.
func account() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("a database server cannot run as root, so run this as another user: %w", err)
	}
	uid, err := strconv.Atoi(nobody.Uid)
	if err != nil {
		return nil, err
	}
	gid, err := strconv.Atoi(nobody.Gid)
	if err != nil {
		return nil, err
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

// NewFolder makes a temporary folder in a place that servers can reach.
func NewFolder(pattern string) (*scratch.Folder, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 && !othersCanEnter(parent) {
		parent = "/tmp"
	}
	return scratch.NewFolder(parent, pattern)
}

func othersCanEnter(folder string) bool {
	info, err := os.Stat(folder)
	if err != nil || info.Mode()&0o001 == 0 {
		return false
	}
	return folder == "/" || othersCanEnter(filepath.Dir(folder))
}

// handOver gives the server's account everything under path.
func (s *Server) handOver(path string) error {
	if s.account == nil {
		return nil
	}
	// Children go first: until the top changes hands, the account cannot swap
	// a folder for a link.
	err := filepath.WalkDir(path, func(child string, _ fs.DirEntry, err error) error {
		if err != nil || child == path {
			return err
		}
		return os.Lchown(child, int(s.account.Uid), int(s.account.Gid))
	})
	if err != nil {
		return err
	}
	return os.Lchown(path, int(s.account.Uid), int(s.account.Gid))
}

// Share lets the account that servers run as read and run the programs in a folder.
func Share(folder string) error {
	return filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}
