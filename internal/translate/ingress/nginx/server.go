package nginx

import (
	"slices"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// maxServerItems bounds the part of a server snippet that each route on its host has a copy of.
const maxServerItems = 100

// A server is what a server snippet comes to.
type server struct {
	block
	ranges *ranges
	faults []string
}

// readServer parses the snippet once, also for all the Ingress's neighbours together.
func (r *Reader) readServer() server {
	switch {
	case r.server != nil:
	case r.isNeighbour:
		r.server = translate.Remember(r.opts.Memo, r.source.Kind, r.source.Object, serverSnippet, func() *server {
			return NewReader(&translate.Annotations{}, r.all, r.source, nil, r.opts).parseServer()
		})
		r.ObjectFaults = append(r.ObjectFaults, r.server.faults...)
	default:
		r.server = r.parseServer()
	}
	return *r.server
}

func (r *Reader) parseServer() *server {
	known := len(r.ObjectFaults)
	b := r.readSnippet(serverSnippet, &routes.Policy{Auth: routes.AuthNone})
	if len(b.answers)+len(b.replaced)+len(b.added) > maxServerItems {
		r.FailObject("%s has more than %d answers and headers outside its locations; move some into a location, or to %s",
			r.names[serverSnippet], maxServerItems, prefix+pathSnippet)
		b = block{}
	}
	return &server{block: b, ranges: rangesOf(b.addresses), faults: slices.Clone(r.ObjectFaults[known:])}
}
