// Package kit holds what the tests share: a browser-like client, stand-in
// backends, certificates, and waiting. It knows the gateway only from outside.
package kit

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience is how long any one thing is waited for.
const Patience = 30 * time.Second

// Must returns the value, and panics on an error: for steps that are not under test.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Check panics on an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Eventually waits until the condition returns nil.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", Patience, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Differ returns an error unless the values are equal.
func Differ[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s = %v, want %v", what, got, want)
	}
	return nil
}

// Equal fails the test unless the values are equal.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if err := Differ(what, got, want); err != nil {
		t.Error(err)
	}
}

// Lacks returns an error unless the text holds every part.
func Lacks(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
	return nil
}

// Contains fails the test unless the text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	if err := Lacks(text, parts...); err != nil {
		t.Error(err)
	}
}

// Omits fails the test if the text holds any part.
func Omits(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.4000s", part, text)
		}
	}
}

// A Log collects a program's output.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Await waits until the log holds every part.
func (l *Log) Await(t testing.TB, parts ...string) {
	t.Helper()
	Eventually(t, func() error { return Lacks(l.String(), parts...) })
}

// ShowOnFailure prints the log's end if the test fails.
func (l *Log) ShowOnFailure(t testing.TB, name string) {
	t.Cleanup(func() {
		if text := l.String(); t.Failed() && text != "" {
			t.Logf("log of %s:\n%s", name, text[max(0, len(text)-1500):])
		}
	})
}

// Listen opens a listener that is closed with the test.
func Listen(t testing.TB, address string) net.Listener {
	listener := Must(net.Listen("tcp", address))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Port returns the port of a host:port address.
func Port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// WriteFile replaces a file in one step, and returns its path.
func WriteFile(folder, name, content string) string {
	path, draft := filepath.Join(folder, name), filepath.Join(folder, "."+name+".new")
	Check(os.WriteFile(draft, []byte(content), 0o600))
	Check(os.Rename(draft, path))
	return path
}

// ReadFile returns a file's text.
func ReadFile(path string) string { return string(Must(os.ReadFile(path))) }

// Metric returns the sum of the series in a scrape whose line starts with the text.
func Metric(scrape, prefix string) (sum float64) {
	for line := range strings.Lines(scrape) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			sum += Must(strconv.ParseFloat(fields[len(fields)-1], 64))
		}
	}
	return sum
}

// Between fails the test unless the value is within the bounds.
func Between[T cmp.Ordered](t testing.TB, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s = %v, want %v to %v", what, got, least, most)
	}
}
