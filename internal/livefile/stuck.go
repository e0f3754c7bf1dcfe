package livefile

import (
	"errors"
	"fmt"
	"time"
)

// answerTime is how long a file system has to answer.
const answerTime = 2 * time.Second

// errStuck means that a call on a file has not returned.
var errStuck = errors.New("it cannot be read within 2 s; is its volume stuck, or is it a pipe?")

// calls keeps a file that does not answer from holding up others. The zero calls is ready, for one goroutine.
type calls[T any] struct{ stuck map[string]*stuckCall[T] }

type stuckCall[T any] struct {
	done <-chan outcome[T]
	// No call can be interrupted, and each keeps a thread. So the pause before another doubles.
	pause   time.Duration
	retryAt time.Time
}

type outcome[T any] struct {
	value T
	err   error
}

// do makes a call on a path, or fails with errStuck. A result that comes late is that of the next do.
func (c *calls[T]) do(path string, call func(path string) (T, error)) (value T, err error) {
	pause := answerTime
	if earlier := c.stuck[path]; earlier != nil {
		select {
		case late := <-earlier.done:
			delete(c.stuck, path)
			return late.value, late.err
		default:
		}
		if time.Now().Before(earlier.retryAt) {
			return value, errStuck
		}
		pause = 2 * earlier.pause
	}
	done := make(chan outcome[T], 1)
	go func() {
		value, err := call(path)
		done <- outcome[T]{value, err}
	}()
	select {
	case result := <-done:
		delete(c.stuck, path)
		return result.value, result.err
	case <-time.After(answerTime):
	}
	if c.stuck == nil {
		c.stuck = map[string]*stuckCall[T]{}
	}
	c.stuck[path] = &stuckCall[T]{done, pause, time.Now().Add(pause)}
	return value, errStuck
}

// A Reader lists and reads files for a check of Watch. The zero Reader waits for as long
// as that takes, which suits the first read. Call SetImpatient after it.
type Reader struct {
	isImpatient bool
	lists       calls[[]string]
	texts       calls[string]
}

// SetImpatient has each call from now on fail if it does not return soon.
func (r *Reader) SetImpatient() { r.isImpatient = true }

// List calls a function such as this package's List.
func (r *Reader) List(path string, list func(string) ([]string, error)) ([]string, error) {
	if !r.isImpatient {
		return list(path)
	}
	files, err := r.lists.do(path, list)
	if errors.Is(err, errStuck) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return files, err
}

// ReadText is as this package's.
func (r *Reader) ReadText(path string, limit int64) (string, error) {
	if !r.isImpatient {
		return ReadText(path, limit)
	}
	return r.texts.do(path, func(path string) (string, error) { return ReadText(path, limit) })
}
