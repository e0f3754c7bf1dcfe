// Package livefile reads files that people and kubelets change under a running
// program.
package livefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// settle lets a writer finish before the file is read.
	settle = 50 * time.Millisecond
	// pollInterval covers what sends no event: the target of a link, or a
	// folder that was replaced.
	pollInterval = 2 * time.Second
)

// Watch calls check whenever one of the files or folders may have changed,
// until ctx ends. check must find out for itself whether anything did.
// If a check is stuck on a file when ctx ends, Watch returns without it.
func Watch(ctx context.Context, check func(), paths ...string) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		watch(ctx, check, paths)
	}()
	<-ctx.Done()
	select {
	case <-ended:
	case <-time.After(answerTime + time.Second):
	}
}

// watchFolder watches a file's folder, since editors and kubelets replace a file and do not write to it.
func watchFolder(watcher *fsnotify.Watcher, path string) (folder string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		path = filepath.Dir(path)
	}
	return path, watcher.Add(path)
}

func watch(ctx context.Context, check func(), paths []string) {
	var events <-chan fsnotify.Event
	var failures <-chan error
	// A node may have no inotify instance left. Then the poll alone finds the changes.
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		events, failures = watcher.Events, watcher.Errors
	} else {
		paths = nil
	}
	var additions calls[string]
	add := func(path string) (string, error) { return watchFolder(watcher, path) }
	timer := time.NewTimer(0)
	defer timer.Stop()
	for checked := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-failures: // events were lost; the next poll finds the changes
		case <-events:
			// Bounded, or constant writes to another file in the folder would delay the check for ever.
			if time.Since(checked) < 2*pollInterval {
				timer.Reset(settle)
			}
		case <-timer.C:
			for _, path := range paths {
				_, _ = additions.do(path, add) // if it is missing or stuck, check says so
			}
			check()
			checked = time.Now()
			timer.Reset(pollInterval)
		}
	}
}

var errTooLarge = errors.New("it is larger than the limit")

// Text reads at most limit bytes of text. It is UTF-8 unless a byte order mark says otherwise.
func Text(r io.Reader, limit int64) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), limit+1))
	if int64(len(text)) > limit {
		return "", fmt.Errorf("%w of %d KiB", errTooLarge, limit>>10)
	}
	return string(text), err
}

// ReadText is Text for a file.
func ReadText(path string, limit int64) (string, error) {
	file, err := os.Open(path) //nolint:gosec // the operator names it
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Text(file, limit)
}

// CheckSizes is for files that a library will read whole. It leaves
// any other failure to that, and a pipe, which can be read only once.
func CheckSizes(limit int64, paths ...string) error {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeNamedPipe != 0 {
			continue
		}
		if _, err := ReadText(path, limit); errors.Is(err, errTooLarge) {
			return fmt.Errorf("%s: %w; is it the right file?", path, err)
		}
	}
	return nil
}

// List returns the files in a folder, except hidden ones (which include a kubelet's
// ..data) and editors' backups. Given a file, it returns that.
func List(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		info, err := os.Stat(name)
		isFolder := err == nil && info.IsDir()
		ignored := strings.ContainsAny(entry.Name()[:1], ".#") || strings.HasSuffix(name, "~")
		if !isFolder && !ignored {
			files = append(files, name)
		}
	}
	return files, err
}
