// Package spool holds request bodies until their length is known: small ones in memory, and others on a bounded disk.
package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gateway/gateway/internal/wire/budget"
)

var (
	// ErrTooLarge means that a body would not fit even if it were alone.
	ErrTooLarge = errors.New("the body is larger than half of --upload-buffer")
	// ErrNoRoom means that other bodies have taken the room, or that the disk cannot be written to.
	ErrNoRoom = errors.New("an upload of unknown length cannot be buffered")
)

// A Spool shares out one folder's space among owners, such as namespaces.
type Spool struct {
	folder string
	limit  int64
	budget *budget.Budget
	files  atomic.Int64

	mu      sync.Mutex
	used    int64
	byOwner map[string]int64
}

// New returns a Spool that keeps at most limit bytes in a folder, which is empty for the system's temporary one.
func New(folder string, limit int64, b *budget.Budget) *Spool {
	return &Spool{folder: folder, limit: limit, budget: b, byOwner: map[string]int64{}}
}

// MaxBody returns the size of the largest body that a Spool with this limit takes.
func MaxBody(limit int64) int64 { return limit / 2 }

// MaxBody returns the size of the largest body that it takes.
func (s *Spool) MaxBody() int64 { return MaxBody(s.limit) }

// take lets no owner hold more than is then left free, so there is always room for another.
func (s *Spool) take(owner string, bytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byOwner[owner]+bytes > s.limit-s.used-bytes {
		return fmt.Errorf("%w: its namespace has its share of --upload-buffer", ErrNoRoom)
	}
	s.used += bytes
	s.byOwner[owner] += bytes
	return nil
}

func (s *Spool) giveBack(owner string, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used -= bytes
	s.byOwner[owner] -= bytes
	if s.byOwner[owner] == 0 {
		delete(s.byOwner, owner)
	}
}

// open returns a file with no name, so that nothing is left behind even by a crash.
func (s *Spool) open() (*os.File, error) {
	if !s.budget.TakeDescriptor(s.files.Load()) {
		return nil, fmt.Errorf("%w: too many files are open", ErrNoRoom)
	}
	file, err := os.CreateTemp(s.folder, "upload-")
	if err != nil {
		s.budget.ReturnDescriptor()
		return nil, diskError(err)
	}
	s.files.Add(1)
	if err := os.Remove(file.Name()); err != nil {
		s.close(file)
		return nil, diskError(err)
	}
	return file, nil
}

func (s *Spool) close(file *os.File) {
	_ = file.Close()
	s.files.Add(-1)
	s.budget.ReturnDescriptor()
}

// diskError leaves out the path, since the client is told too.
func diskError(err error) error {
	if inPath, is := errors.AsType[*fs.PathError](err); is {
		err = inPath.Err
	}
	return fmt.Errorf("%w: %w; set --upload-dir to a folder that is writable and has room", ErrNoRoom, err)
}
