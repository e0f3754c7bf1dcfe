package translate

import "github.com/gateway/gateway/internal/routes"

// CompressKey is the key that this file reads.
var CompressKey = Define("compress")

// ReadCompression returns nil for a route whose answers pass as they are.
func ReadCompression(r *Reader, opts Options) *routes.Compression {
	if Value(r, CompressKey, opts.Compress, ParseBool) {
		return routes.UsualCompression
	}
	return nil
}
