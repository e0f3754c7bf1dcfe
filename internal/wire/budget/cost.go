package budget

import "net/http"

// These are estimates, in bytes, of the heap and the stacks that each thing takes.
const (
	plainBytes  = 20 << 10 // a connection
	secureBytes = 40 << 10 // a connection with TLS, or with HTTP/2
	// requestBytes is a request, less its header. streamBytes is the goroutine
	// and the buffer that one over HTTP/2 has besides.
	requestBytes = 2 << 10
	streamBytes  = 14 << 10
	// bodyBytes is the first buffer of such a request's body. The server charges for more as that arrives.
	bodyBytes  = 4 << 10
	fieldBytes = 100 // a line of a header, less its text

	// forwardingBytes is a request's or a tunnel's way to its backend.
	forwardingBytes = 16 << 10
	uploadBytes     = 64 << 10 // the buffers that a body passes through

	// pooledHeaderBytes is enough for a browser with many cookies. The copies of such a header that
	// are made on the way to a backend are in pooled buffers. A larger one counts largeHeaderCopies times.
	pooledHeaderBytes = 16 << 10
	largeHeaderCopies = 3
	// usualHeaderBytes is as much as nginx takes. Only those who are signed in may hold more in the admitted part.
	usualHeaderBytes = 32 << 10

	// Until a header is whole, it counts as what parsing it will take.
	unparsedCopies = 3
	// maxUsualInput is enough for a usual header and a TLS handshake.
	maxUsualInput = 120 << 10
	// The first lines and bytes of a connection are in its own cost.
	freeLines       = 64
	freePlainBytes  = 512
	freeSecureBytes = 3 << 10
	freeKnownBytes  = 2 << 10 // so that a usual request on a kept connection takes no lock for this
	// maxUnparsedBytes is what the server of HTTP/1 lets a client send of a header.
	maxUnparsedBytes = 68 << 10
)

// A Charge is something that a connection holds for a while.
type Charge struct {
	bytes int64
	// unusual is the share of bytes that stays in the unadmitted part on a connection that has been let in.
	unusual int64
	// spared is the share of that for which the connection is not closed, since its request has been let in.
	spared int64
	// requests are those that have been read. Of them and of TCP connections, forwarded have been let in.
	requests, forwarded, signedIn, streams int32
	stalls                                 int32 // reads and writes that may be waiting for the client
}

func (c *Charge) add(other Charge, sign int32) {
	c.bytes += int64(sign) * other.bytes
	c.unusual += int64(sign) * other.unusual
	c.spared += int64(sign) * other.spared
	c.requests += sign * other.requests
	c.forwarded += sign * other.forwarded
	c.signedIn += sign * other.signedIn
	c.streams += sign * other.streams
	c.stalls += sign * other.stalls
}

// A HeaderSize is that of a request's head in memory.
type HeaderSize int64

// AddTarget counts the path and the query, which are kept parsed too.
func (s *HeaderSize) AddTarget(target string) { *s += HeaderSize(2 * len(target)) }

// AddField counts one line.
func (s *HeaderSize) AddField(name, value string) {
	*s += HeaderSize(fieldBytes + len(name) + len(value))
}

// SizeOf measures a head that has been parsed.
func SizeOf(target string, header http.Header) (size HeaderSize) {
	size.AddTarget(target)
	for name, values := range header {
		for _, value := range values {
			size.AddField(name, value)
		}
	}
	return size
}

// withCopies is what the head takes on its way to a backend.
func (s HeaderSize) withCopies() int64 {
	if s > pooledHeaderBytes {
		return largeHeaderCopies * int64(s)
	}
	return int64(s)
}

// ChargeOf returns the charge for a request that has been read.
func ChargeOf(size HeaderSize) Charge {
	charge := Charge{bytes: requestBytes + size.withCopies(), requests: 1}
	if size > usualHeaderBytes {
		charge.unusual = size.withCopies() - pooledHeaderBytes
	}
	return charge
}

// ChargeOfStream is ChargeOf for a request over HTTP/2, which has yet to be built.
func ChargeOfStream(size HeaderSize, hasBody bool) Charge {
	charge := ChargeOf(size)
	charge.bytes += streamBytes
	if hasBody {
		charge.bytes += bodyBytes
	}
	return charge
}

// UnfinishedHeader returns the charge for an HTTP/2 header of which so much has come.
func UnfinishedHeader(encodedBytes, fields int) Charge {
	bytes := int64(unparsedCopies*encodedBytes + fields*fieldBytes)
	return Charge{bytes: bytes, unusual: max(bytes-maxUsualInput, 0)}
}

// Upload returns the charge for a request's body, until that has been passed on.
func Upload(r *http.Request, grpc bool) Charge {
	switch {
	case grpc:
		return Charge{bytes: uploadBytes / 2} // its messages are mostly small, and it stays open between them
	case r.ContentLength >= 0 && r.ContentLength <= uploadBytes:
		return Charge{bytes: r.ContentLength}
	}
	return Charge{bytes: uploadBytes}
}

// WaitingBytes is about what a request holds, with its upload and its share of a connection, until it is answered.
func WaitingBytes(r *http.Request, size HeaderSize, upload Charge) int64 {
	bytes := PlainWaitingBytes(size) + upload.bytes
	if r.ProtoMajor == 2 && upload.bytes >= uploadBytes {
		bytes += uploadBytes // its window
	}
	if r.ProtoMajor == 1 && r.TLS != nil {
		bytes += secureBytes - plainBytes
	}
	return bytes
}

// PlainWaitingBytes is WaitingBytes with no upload and no TLS. It also stands for a request to an auth server.
func PlainWaitingBytes(size HeaderSize) int64 {
	return requestBytes + size.withCopies() + forwardingBytes + plainBytes
}

// Buffer returns the charge for a buffer that waits for its sender.
func Buffer(bytes int) Charge { return Charge{bytes: int64(bytes)} }

var (
	// Unread is held while an answer waits for the client to read it.
	Unread = Charge{stalls: 1}
	// Unsent is held while we wait for the client to send more of a body.
	Unsent = Charge{stalls: 1}
	// Stream is held by a request that has been answered, and stays open for messages.
	Stream = Charge{streams: 1}
)
