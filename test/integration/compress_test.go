package integration

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

const (
	takesGzip = "Accept-Encoding: gzip"
	isGzipped = "Content-Encoding: gzip"
	isPlain   = "Content-Encoding:"
	varies    = "Vary: Accept-Encoding"
)

var codings = []string{"zstd", "gzip", "br"}

func compressing(t *testing.T, handler http.HandlerFunc, annotations ...string) string {
	return appAt("app", backend(t, handler), append(annotations, "prefix: /", "auth: none", "compress: true")...)
}

// forEachCompressingPair gives a test a client and a gateway for each version of HTTP on either side.
func forEachCompressingPair(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *kit.Browser, string)) {
	for _, to := range []string{plainHTTP, h2c} {
		s := start(t, compressing(t, handler, "backend-protocol: "+to))
		for _, from := range []string{plainHTTP, h2c} {
			t.Run(from+" to "+to, func(t *testing.T) {
				b := kit.NewBrowser(t)
				b.Client.Transport, b.Client.Timeout = newTransport(t, from), kit.Patience
				test(t, b, "http://"+s.address)
			})
		}
	}
}

func askEncoded(t *testing.T, b *kit.Browser, address, coding string) *http.Response {
	request := kit.NewRequest(http.MethodGet, address, nil, "Host: apps.example.test", "Accept-Encoding: "+coding)
	response := kit.Must(b.Client.Do(request))
	kit.Equal(t, "the coding", response.Header.Get("Content-Encoding"), coding)
	return response
}

func TestAnAnswerArrivesWholeInEachCoding(t *testing.T) {
	t.Parallel()
	forEachCompressingPair(t, kit.Pages, func(t *testing.T, b *kit.Browser, origin string) {
		for _, coding := range codings {
			for _, size := range []int{512, 300_000, 0, 5000} {
				reply := b.Get(origin+"/?Accept-Ranges=bytes&size="+strconv.Itoa(size),
					"Host: apps.example.test", "Accept-Encoding: identity;q=0, "+coding)
				reply.Want(http.StatusOK).Has("Content-Encoding: "+coding, varies, "Accept-Ranges:")
				kit.Equal(t, "the body is the same", reply.Decoded() == kit.Text(size), true)
				kit.Between(t, "the compressed size", len(reply.Body), 1, size/2+30)
			}
		}
	})
}

func TestWhatABackendFlushesReachesTheClientThroughAnEncoder(t *testing.T) {
	t.Parallel()
	// The second fills the relay's buffer exactly, so that more seems to be coming.
	pieces, proceed := []string{"a", kit.Text(4861), kit.Text(20_000), "z"}, make(chan bool)
	stream := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		if r.URL.Path == "/sized" {
			w.Header().Set("Content-Length", strconv.Itoa(len(strings.Join(pieces, ""))))
		}
		for _, piece := range pieces {
			w.(http.Flusher).Flush()
			select {
			case <-proceed:
				_, _ = io.WriteString(w, piece)
			case <-r.Context().Done():
				return
			}
		}
	}
	forEachCompressingPair(t, stream, func(t *testing.T, b *kit.Browser, origin string) {
		for _, coding := range codings {
			for _, path := range []string{"/sized", "/chunked"} {
				response := askEncoded(t, b, origin+path, coding)
				var decoder io.Reader
				for i, piece := range pieces {
					proceed <- true
					if i == 0 {
						decoder = kit.Decoder(coding, response.Body)
					}
					got := make([]byte, len(piece))
					kit.Must(io.ReadFull(decoder, got))
					kit.Equal(t, "the piece is the same", string(got) == piece, true)
				}
				kit.Equal(t, "the rest", string(kit.Must(io.ReadAll(decoder))), "")
				kit.Check(response.Body.Close())
			}
		}
	})
}

func TestACompressedAnswerThatBreaksOffNeverLooksWhole(t *testing.T) {
	t.Parallel()
	hasBegun := make(chan bool, 1)
	breaking := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		if r.URL.Path == "/sized" {
			w.Header().Set("Content-Length", "9000")
		}
		_, _ = io.WriteString(w, kit.Text(3000))
		w.(http.Flusher).Flush()
		select {
		case <-hasBegun:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}
	forEachCompressingPair(t, breaking, func(t *testing.T, b *kit.Browser, origin string) {
		for _, coding := range codings {
			for _, path := range []string{"/sized", "/chunked"} {
				response := askEncoded(t, b, origin+path, coding)
				first := make([]byte, 1)
				kit.Must(io.ReadFull(response.Body, first))
				hasBegun <- true
				rest, err := io.ReadAll(response.Body)
				kit.Equal(t, "the transfer fails", err != nil, true)
				_, err = io.ReadAll(kit.Decoder(coding, bytes.NewReader(append(first, rest...))))
				kit.Equal(t, "decoding "+coding+" fails", err != nil, true)
				_ = response.Body.Close()
			}
		}
	})
}

func TestTrailersPassAnEncoderButNoDigestDoes(t *testing.T) {
	t.Parallel()
	trailing := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Trailer", "Server-Timing")
		_, _ = io.WriteString(w, kit.Text(600))
		w.Header().Set("Server-Timing", "db;dur=5")
		w.Header().Set(http.TrailerPrefix+"Content-Digest", "sha-256=:YQ==:")
	}
	forEachCompressingPair(t, trailing, func(t *testing.T, b *kit.Browser, origin string) {
		response := askEncoded(t, b, origin+"/", "gzip")
		defer response.Body.Close()
		kit.Equal(t, "the body", string(kit.Must(io.ReadAll(kit.Decoder("gzip", response.Body)))), kit.Text(600))
		kit.Equal(t, "the timing", response.Trailer.Get("Server-Timing"), "db;dur=5")
		kit.Equal(t, "the digest", response.Trailer.Get("Content-Digest"), "")
	})
}

func TestOnlyWholeAnswersOfTextAreCompressed(t *testing.T) {
	t.Parallel()
	s := start(t, compressing(t, kit.Pages, "prefix.kept: /kept", "response-headers.kept: Cache-Control: no-transform"))
	b := s.browser()
	for _, query := range []string{
		"size=512", "status=500", "Content-Type=Application/JSON", "Content-Type=image/svg%2Bxml", "Cache-Control=private",
	} {
		b.Get(s.home+"/?"+query, takesGzip, "Via: 1.1 cdn").Has(isGzipped, varies)
	}
	for _, query := range []string{
		"size=511", "Content-Type=image/png", "Content-Type=", "Content-Type=text/event-stream",
		"Content-Type=application/grpc-web%2Bjson", "Cache-Control=public,+No-Transform", "Content-Md5=YQ",
		"Repr-Digest=sha-256", "Trailer=content-digest", "Signature=a",
	} {
		b.Get(s.home+"/?Accept-Ranges=bytes&"+query, takesGzip).Want(http.StatusOK, "Row 1").
			Has(isPlain, "Vary:", "Accept-Ranges: bytes")
	}
	b.Get(s.home+"/kept", takesGzip).Want(http.StatusOK).Has(isPlain)
	b.Get(s.home+"/?Content-Encoding=br", takesGzip).Want(http.StatusOK, "Row 1").Has("Content-Encoding: br")
	b.Get(s.home+"/", takesGzip, "Connection: Upgrade", "Upgrade: websocket").Want(http.StatusOK).Has(isPlain)
	b.Get(s.home+"/?status=204", takesGzip).Want(http.StatusNoContent).Has(isPlain)

	for _, reply := range []kit.Reply{
		b.Get(s.home + "/"),
		b.Get(s.home+"/", takesGzip, "Range: bytes=0-"),
		b.Get(s.home+"/", takesGzip, "Cache-Control: no-transform"),
		b.Get(s.home+"/?status=206", takesGzip),
		b.Do(http.MethodHead, s.home+"/", nil, takesGzip),
	} {
		reply.Has(isPlain, varies, "Content-Length: 5000")
	}
	b.Get(s.home+"/?Vary=Origin", takesGzip).Has("Vary: Origin | Accept-Encoding")
	b.Get(s.home+"/?Vary=origin,accept-encoding", takesGzip).Has("Vary: origin,accept-encoding")
}

func TestConditionalRequestsWorkWithTheTagOfACompressedAnswer(t *testing.T) {
	t.Parallel()
	s := start(t, compressing(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", strings.TrimPrefix(r.URL.Path, "/")+`"v1"`)
		http.ServeContent(w, r, "a.html", time.Time{}, strings.NewReader(kit.Text(5000)))
	}))
	b, page := s.browser(), s.home+"/"
	const own, gzipped = `"v1"`, `"v1-gateway-gzip"`
	b.Get(page, takesGzip).Has(isGzipped, "Etag: "+gzipped)
	b.Get(page).Has("Etag: " + own)
	b.Get(page+"W/", takesGzip).Has(isGzipped, "Etag: W/"+own)

	b.Get(page, takesGzip, `If-None-Match: "v0", `+gzipped).Want(http.StatusNotModified).Has("Etag: "+gzipped, varies)
	b.Get(page, takesGzip, "If-None-Match: "+own).Want(http.StatusNotModified).Has("Etag: "+own, varies, isPlain)
	b.Get(page, takesGzip, `If-None-Match: "v0-gateway-gzip"`).Want(http.StatusOK)
	b.Get(page, "If-None-Match: "+gzipped).Want(http.StatusOK).Has(isPlain)

	b.Do(http.MethodPut, page, nil, "If-Match: "+gzipped).Want(http.StatusOK)
	b.Do(http.MethodPut, page, nil, `If-Match: "v0-gateway-gzip"`).Want(http.StatusPreconditionFailed)
	b.Do(http.MethodPut, page, nil, "If-None-Match: "+gzipped).Want(http.StatusPreconditionFailed)

	b.Get(page, takesGzip, "Range: bytes=9-", "If-Range: "+gzipped).Want(http.StatusOK).Has(isPlain)
	b.Get(page, takesGzip, "Range: bytes=9-", "If-Range: "+own).Want(http.StatusPartialContent).Has(isPlain)
}

func TestAnotherOriginCannotHaveAPersonalAnswerCompressed(t *testing.T) {
	t.Parallel()
	s := start(t, compressing(t, kit.Pages, "prefix.staff: /staff", "auth.staff: required",
		"prefix.office: /office", "allow-cidrs.office: 127.0.0.1"))
	stranger, viewer := s.browser(), s.signedIn("viewer")
	for from, want := range map[string]string{
		"Sec-Fetch-Site: same-origin":                 isGzipped,
		"Sec-Fetch-Site: none":                        isGzipped,
		"Referer: " + s.home + "/a":                   isGzipped,
		"Sec-Fetch-Site: cross-site":                  isPlain,
		"Sec-Fetch-Site: same-site":                   isPlain,
		"Sec-Fetch-Site: none\nSec-Purpose: prefetch": isPlain,
		"Referer: http://other.test/":                 isPlain,
		"Accept-Language: en":                         isPlain, // an old browser, told to send no Referer
	} {
		get := func(b *kit.Browser, path string, more ...string) kit.Reply {
			lines := append(append(strings.Split(from, "\n"), kit.Navigation...), takesGzip)
			return b.Get(s.home+path, append(lines, more...)...).Want(http.StatusOK)
		}
		get(viewer, "/staff").Has(want)
		get(stranger, "/office").Has(want)
		get(stranger, "/", "Cookie: app=1").Has(want)
		get(stranger, "/", "Authorization: Basic YTpi").Has(want)
		get(stranger, "/").Has(isGzipped)
	}
	viewer.Get(s.home+"/staff", takesGzip).Has(isGzipped) // a tool
	kit.Equal(t, "answers spared", s.metric(`gateway_compression_total{result="cross_origin"}`), 20)
}

func TestAnswersGoOutPlainWhileEncodersHoldTheSpareMemory(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.memory = 32 << 20 // of which 2 MiB can be borrowed
	s.start(compressing(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/endless" {
			kit.Pages(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	b := s.browser()
	endless := askEncoded(t, b, s.home+"/endless", "gzip")
	kit.Between(t, "the memory held", s.metric(admittedBytes), 1<<20, 2<<20)
	b.Get(s.home+"/?Etag=a", takesGzip).Want(http.StatusOK, "Row 1").Has(isPlain, varies, "Etag: a")
	kit.Equal(t, "answers left plain", s.metric(`gateway_compression_total{result="no_memory"}`), 1)
	kit.Check(endless.Body.Close())
	kit.Eventually(t, func() error {
		return kit.Differ("the coding", b.Get(s.home+"/", takesGzip).Header.Get("Content-Encoding"), "gzip")
	})
}

func TestTheAnnotationOverridesTheFlagOnEachAPI(t *testing.T) {
	t.Parallel()
	address := backend(t, http.HandlerFunc(kit.Pages))
	manifests := kit.GatewayClass + kit.SharedGateway(kit.Listener("web", "HTTP", "80"))
	for name, annotations := range map[string][]string{
		"unset": {"auth: none"}, "yes": {"auth: none", "compress: true"}, "no": {"auth: none", "compress: false"},
	} {
		name = "app-" + name
		manifests += appAt(name, address, append(annotations, "host: service."+name+".test")...) +
			kit.Ingress(name, "ingress."+name+".test", []string{"/"}, annotations...) +
			kit.HTTPRoute(name, "route."+name+".test", kit.Rule("/", name), annotations...)
	}
	manifests += appAt("typo", address, "host: typo.test", "auth: none", "compress: gzip")
	for flag, unset := range map[string]string{"--compress": isGzipped, "--compress=false": isPlain} {
		s := start(t, manifests, "--gateway-api", flag)
		for _, api := range []string{"service", "ingress", "route"} {
			for name, want := range map[string]string{"unset": unset, "yes": isGzipped, "no": isPlain} {
				s.browser().Get(s.on(api+".app-"+name+".test")+"/", takesGzip).Want(http.StatusOK).Has(want)
			}
		}
		s.log.Await(t, "default/typo", `gateway/compress is \"gzip\": write \"true\" or \"false\"`)
	}
}
