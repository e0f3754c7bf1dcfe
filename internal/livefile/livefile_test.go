package livefile_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/test/kit"
)

// follow watches a path until the test ends. It returns a function that waits until
// a check has read the given text from the file, or "missing".
func follow(t *testing.T, watched, file string) (await func(want string)) {
	var last atomic.Value
	last.Store("no check yet")
	check := func() {
		text, err := livefile.ReadText(file, 1<<10)
		if err != nil {
			text = "missing"
		}
		last.Store(text)
	}
	var watching sync.WaitGroup
	watching.Go(func() { livefile.Watch(t.Context(), check, watched) })
	t.Cleanup(watching.Wait)
	return func(want string) {
		t.Helper()
		kit.Eventually(t, func() error { return kit.Differ("the text", last.Load().(string), want) })
	}
}

func TestChangesAreNoticedWithoutWaitingForAPoll(t *testing.T) {
	t.Parallel()
	for _, watched := range []string{"file", "."} {
		folder := t.TempDir()
		file := kit.WriteFile(folder, "file", "first")
		await := follow(t, filepath.Join(folder, watched), file)
		await("first")
		began := time.Now()
		for i := range 10 { // 20 changes, which would take 40 s by polling
			kit.WriteFile(folder, "file", fmt.Sprint("replaced ", i))
			await(fmt.Sprint("replaced ", i))
			kit.Check(os.WriteFile(file, fmt.Append(nil, "rewritten ", i), 0o600))
			await(fmt.Sprint("rewritten ", i))
		}
		kit.Equal(t, "sooner than by polling", time.Since(began) < kit.Patience, true)
	}
}

func TestAKubeletsSwapOfLinksIsNoticed(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	publish := func(version string) {
		kit.Check(os.Mkdir(filepath.Join(folder, ".."+version), 0o700))
		kit.WriteFile(filepath.Join(folder, ".."+version), "key", version)
		kit.Check(os.Symlink(".."+version, filepath.Join(folder, "..data_tmp")))
		kit.Check(os.Rename(filepath.Join(folder, "..data_tmp"), filepath.Join(folder, "..data")))
	}
	publish("first")
	file := filepath.Join(folder, "key")
	kit.Check(os.Symlink("..data/key", file))
	await := follow(t, file, file)
	await("first")
	publish("second")
	await("second")
}

func TestALinksTargetInAnotherFolderIsFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	kit.Check(os.Symlink(kit.WriteFile(elsewhere, "file", "first"), link))
	await := follow(t, link, link)
	await("first")
	kit.WriteFile(elsewhere, "file", "second")
	await("second")
}

func TestAFolderMayComeAndGo(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "folder")
	file := filepath.Join(folder, "file")
	await := follow(t, file, file)
	await("missing")
	kit.Check(os.Mkdir(folder, 0o700))
	kit.WriteFile(folder, "file", "there")
	await("there")
	kit.Check(os.RemoveAll(folder))
	await("missing")
}

func TestConstantWritesToAnotherFileDoNotHideAChange(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	file := kit.WriteFile(folder, "file", "first")
	await := follow(t, file, file)
	await("first")
	var writing sync.WaitGroup
	defer writing.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	writing.Go(func() {
		for pace := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-pace {
			kit.Equal(t, "writing", os.WriteFile(filepath.Join(folder, "other"), []byte("x"), 0o600), nil)
		}
	})
	kit.WriteFile(folder, "file", "second")
	await("second")
}

func TestAByteOrderMarkNamesTheEncoding(t *testing.T) {
	for content, want := range map[string]string{
		"é\r\n":                 "é\r\n",
		"\xef\xbb\xbfé":         "é",
		"\xff\xfea\x00\xe9\x00": "aé",
		"\xfe\xff\x00a\x00\xe9": "aé",
		"":                      "",
	} {
		got, err := livefile.Text(strings.NewReader(content), 1<<10)
		kit.Equal(t, "error", err, nil)
		kit.Equal(t, fmt.Sprintf("the text of %q", content), got, want)
	}
}

func TestTextPastTheLimitIsRefusedAndLeftUnread(t *testing.T) {
	const limit = 2 << 10
	text, err := livefile.Text(strings.NewReader(strings.Repeat("x", limit)), limit)
	kit.Equal(t, "error at the limit", err, nil)
	kit.Equal(t, "bytes at the limit", len(text), limit)
	for _, size := range []int{limit + 1, 1 << 20} {
		content := strings.NewReader(strings.Repeat("x", size))
		text, err = livefile.Text(content, limit)
		kit.Contains(t, fmt.Sprint(err), "limit of 2 KiB")
		kit.Equal(t, "bytes returned", len(text), 0)
		kit.Equal(t, "little was read", size-content.Len() < 64<<10, true)
	}
}

func TestAListLeavesOutHiddenFilesBackupsAndFolders(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"b.yaml", "a.yaml", ".hidden", "#a.yaml#", "a.yaml~"} {
		kit.WriteFile(folder, name, "")
	}
	kit.Check(os.Mkdir(filepath.Join(folder, "inner"), 0o700))
	// A broken link is listed, so that reading it reports the fault.
	for link, target := range map[string]string{"linked": "a.yaml", "linked-folder": "inner", "broken": "gone"} {
		kit.Check(os.Symlink(target, filepath.Join(folder, link)))
	}
	files := strings.Join(kit.Must(livefile.List(folder)), " ")
	kit.Equal(t, "files", strings.ReplaceAll(files, folder+"/", ""), "a.yaml b.yaml broken linked")

	hidden := filepath.Join(folder, ".hidden")
	kit.Equal(t, "a file that is named", strings.Join(kit.Must(livefile.List(hidden)), " "), hidden)
}

func TestAMissingPathIsAnError(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	_, err := livefile.List(missing)
	kit.Equal(t, "List says so", errors.Is(err, fs.ErrNotExist), true)
	_, err = livefile.ReadText(missing, 1<<10)
	kit.Equal(t, "ReadText says so", errors.Is(err, fs.ErrNotExist), true)
}
