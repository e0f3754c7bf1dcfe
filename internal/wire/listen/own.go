package listen

import (
	"io"
	"net/http"

	"github.com/gateway/gateway/internal/wire/budget"
)

// The budget takes a request to be waiting for us, and so spares it, unless it is told that we wait for the client.
// This file tells it so for the requests that the gateway answers itself.

// WriteOwn writes a piece of an answer of the gateway's own.
func (c *Client) WriteOwn(w io.Writer, piece []byte) (int, error) {
	c.Account.Hold(budget.Unread)
	defer c.Account.Release(budget.Unread)
	return w.Write(piece)
}

// TakeBody is for a request whose body the gateway may read itself.
func (c *Client) TakeBody(r *http.Request) {
	if r.ContentLength != 0 {
		r.Body = ownBody{r.Body, c.Account}
	}
}

type ownBody struct {
	io.ReadCloser
	account *budget.Account
}

func (b ownBody) Read(p []byte) (int, error) {
	b.account.Hold(budget.Unsent)
	defer b.account.Release(budget.Unsent)
	return b.ReadCloser.Read(p)
}

// answeringItself wraps a handler that forwards nothing.
func answeringItself(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		client := ClientOf(r.Context())
		client.TakeBody(r)
		next.ServeHTTP(&ownWriter{w, client}, r)
	}
}

type ownWriter struct {
	http.ResponseWriter
	client *Client
}

func (w *ownWriter) Write(p []byte) (int, error) { return w.client.WriteOwn(w.ResponseWriter, p) }

// Unwrap is for http.ResponseController.
func (w *ownWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
