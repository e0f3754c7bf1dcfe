package proxy

import (
	"slices"

	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/wire/compress"
)

// relayCompressed is the relay's run, through an encoder. The relay flushes each piece, so no stream is held up.
func (x *exchange) relayCompressed(body *relay, encoder *compress.Encoder) error {
	defer func() { body.total = encoder.Written() }()
	body.to, body.flusher = encoder, encoder
	if err := body.run(); err != nil {
		return err
	}
	// These were not announced, or the answer would have stayed plain.
	x.response.Trailer = slices.DeleteFunc(x.response.Trailer, live.IsIntegrityField)
	if err := encoder.Close(); err != nil {
		return writeError{err}
	}
	return nil
}
