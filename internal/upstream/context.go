package upstream

import "context"

type privateKey struct{}

// WithPrivate returns the context for a client connection, whose own connections to backends are kept in private.
func WithPrivate(ctx context.Context, private *Private) context.Context {
	return context.WithValue(ctx, privateKey{}, private)
}

// PrivateOf returns what WithPrivate put in a context, or nil.
func PrivateOf(ctx context.Context) *Private {
	private, _ := ctx.Value(privateKey{}).(*Private)
	return private
}
