package http2

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	h2 "golang.org/x/net/http2"

	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/test/kit"
)

func TestEachKindOfAnswerHasItsFrames(t *testing.T) {
	type writer = http.ResponseWriter
	say := func(w writer, text string) { _, _ = io.WriteString(w, text) }
	for name, c := range map[string]struct {
		method string
		answer func(writer)
		want   string
	}{
		"short": {"GET", func(w writer) { say(w, "ok") }, ok(1)},
		"empty": {"GET", func(writer) {}, "1 :status=200 content-length=0 end"},
		"HEAD":  {"HEAD", func(w writer) { say(w, "ok") }, "1 :status=200 content-length=2 end"},
		"no content": {"GET", func(w writer) {
			w.Header().Set("Content-Length", "5")
			w.WriteHeader(http.StatusNoContent)
		}, "1 :status=204 end"},
		"hints": {"GET", func(w writer) {
			w.Header().Set("Link", "a")
			w.WriteHeader(http.StatusEarlyHints)
			clear(w.Header())
			say(w, "ok")
		}, "1 :status=103 link=a; " + ok(1)},
		"trailer": {"GET", func(w writer) {
			say(w, "ok")
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		}, "1 :status=200; 1 data 2; 1 grpc-status=0 end"},
		"what HTTP/2 forbids": {"GET", func(w writer) {
			w.Header()["Keep-Alive"], w.Header()["A B"], w.Header()["X"] = []string{"1"}, []string{"1"}, []string{"a\r\nb"}
			say(w, "ok")
		}, ok(1)},
		"cut short": {"GET", func(w writer) {
			w.Header().Set("Content-Length", "5")
			say(w, "ok")
		}, "1 reset INTERNAL_ERROR"},
		"broken off": {"GET", func(w writer) {
			say(w, "ok")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}, "1 :status=200; 1 data 2; 1 reset INTERNAL_ERROR"},
		"a header of several frames": {"GET", func(w writer) {
			w.Header().Set("X", strings.Repeat("~", 40_000))
		}, "1 :status=200 content-length=0 x=" + strings.Repeat("~", 40_000) + " end"},
	} {
		talk(t, func(w writer, _ *http.Request) { c.answer(w) }, func(t *testing.T, _ *stage, cl *client) {
			cl.headers(1, true, head(c.method, "/")...)
			kit.Equal(t, name, cl.heard(), c.want)
		})
	}
}

func TestAMalformedRequestEndsOnlyItsStream(t *testing.T) {
	for _, fields := range [][]string{
		head("GET", "/", "transfer-encoding chunked"), head("GET", "/", "te gzip"), head("GET", "/", "Upper case"),
		head("GET", "/", "x a\r\nb: c"), head("GET", "/", "content-length 1"), head("GET", "/", "content-length +0"),
		head("GET", "/", "content-length 0", "content-length 00"), head("GET", "/", "x y", ":path /other"),
		head("GET", "/", ":path /other"), head("GET", "/", ":protocol websocket"), head("GET", "/", "host a", "host b"),
		head("GET /x", "/"), head("GET", "http://other.test/"), head("GET", ""), head("CONNECT", "/"),
		{":method GET", ":scheme https", ":authority a@b", ":path /"}, {":method GET", ":scheme ftp", ":path /"},
	} {
		talk(t, app, func(t *testing.T, _ *stage, c *client) {
			c.headers(1, true, fields...)
			c.get(3, "/")
			kit.Equal(t, fmt.Sprint(fields), c.heard(), "1 reset PROTOCOL_ERROR; "+ok(3))
		})
	}
}

func TestABodyIsHeldToItsLength(t *testing.T) {
	const refused = "1 reset PROTOCOL_ERROR"
	for sent, want := range map[int]string{4: refused, 5: "1 :status=200 content-length=0 read=5 end", 6: refused} {
		talk(t, app, func(t *testing.T, _ *stage, c *client) {
			c.post(1, "/read", "content-length 5", "expect 100-continue")
			kit.Equal(t, "before the body", c.heard(), "1 :status=100")
			kit.Check(c.WriteData(1, true, make([]byte, sent)))
			kit.Equal(t, fmt.Sprint(sent, " bytes"), c.heard(), want)
		})
	}
}

func TestWhatCrossesAnEarlyAnswerIsPassedOver(t *testing.T) {
	talk(t, app, func(t *testing.T, _ *stage, c *client) {
		c.post(1, "/")
		kit.Equal(t, "the answer", c.heard(), ok(1)+"; 1 reset NO_ERROR")
		c.send(1, 1000)
		c.headers(1, true, "x-sum 1")
		c.get(3, "/", "x-sum 1") // from HPACK's table
		kit.Equal(t, "the next", c.heard(), ok(3))
	})
}

func TestAnUnreadUploadHoldsUpNoOtherStream(t *testing.T) {
	talk(t, app, func(t *testing.T, s *stage, c *client) {
		const uploads = 100
		for i := range uint32(uploads) {
			c.post(2*i+1, "/hang")
			c.send(2*i+1, initialWindow)
		}
		kit.Between(t, "the connection's window", c.takeCredit(0)-uploads*initialWindow, maxGrownWindows, math.MaxInt32)
		kit.Between(t, "bytes charged", s.held(), uploads*initialWindow, 2*uploads*initialWindow)
		c.post(301, "/read")
		kit.Check(c.WriteData(301, true, make([]byte, 200)))
		kit.Equal(t, "another", c.heard(), "301 :status=200 content-length=0 read=200 end")

		c.send(1, 1)
		kit.Equal(t, "one that goes past its window", c.heard(), "1 reset FLOW_CONTROL_ERROR")
	})
}

func TestAWindowGrowsToSuitTheLinkWithinTheBudget(t *testing.T) {
	const roundTrip = 100 * time.Millisecond
	for name, c := range map[string]struct {
		memory      int64
		pause       time.Duration // after each frame
		least, most int
	}{
		"a long link":   {0, 0, maxWindow * 3 / 4, maxWindow},
		"a slow client": {0, roundTrip, initialWindow / 2, initialWindow},
		"little room":   {8 << 20, 0, initialWindow / 2, 4 * initialWindow},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, app, budget.Limits{Memory: c.memory})
			cl := s.dial()
			time.Sleep(roundTrip)
			kit.Check(cl.WriteSettingsAck())
			cl.post(1, "/read")
			credit := initialWindow
			for range 4 {
				for ; credit > 0; credit -= min(credit, maxFrameBytes) {
					cl.send(1, min(credit, maxFrameBytes))
					synctest.Wait()
					time.Sleep(c.pause)
				}
				time.Sleep(roundTrip)
				credit = cl.takeCredit(1)
			}
			kit.Between(t, name+": the window after four round trips", credit, c.least, c.most)
			kit.Between(t, name+": bytes charged", s.held(), credit, credit+maxWindow/2)
			kit.Check(cl.WriteData(1, true, nil))
			kit.Contains(t, cl.heard(), ":status=200")
			kit.Between(t, name+": bytes charged afterwards", s.held(), 1, 64<<10)
		})
	}
}

func TestADownloadHoldsUpNoOtherAnswer(t *testing.T) {
	talk(t, app, func(t *testing.T, _ *stage, c *client) {
		kit.Check(c.WriteWindowUpdate(0, 1<<30))
		c.get(1, "/large")
		kit.Omits(t, c.heard(), "end")
		c.get(3, "/")
		kit.Equal(t, "beside one with no window", c.heard(), ok(3))

		c.stopReading()
		kit.Check(c.WriteWindowUpdate(1, 1<<30))
		c.get(5, "/")
		c.heard()
		c.readOn()
		before, after, _ := strings.Cut(c.heard(), "5 data 2 end")
		kit.Between(t, "frames of the download that came first", strings.Count(before, "1 data"), 0, 8)
		kit.Contains(t, after, "1 data 0 end")
	})
}

func TestADrainLosesNoRequest(t *testing.T) {
	talk(t, app, func(t *testing.T, s *stage, c *client) {
		c.post(1, "/read")
		s.drain()
		kit.Equal(t, "the warning", c.heard(), "goaway 2147483647 NO_ERROR; ping")
		c.get(3, "/")
		kit.Equal(t, "one that crossed it", c.heard(), ok(3))
		kit.Check(c.WritePing(true, afterWarning))
		c.get(5, "/")
		time.Sleep(30 * time.Second)
		kit.Equal(t, "one that came after", c.heard(), "goaway 3 NO_ERROR")
		kit.Check(c.WriteData(1, true, []byte("late")))
		time.Sleep(2 * lastWait)
		kit.Equal(t, "the one that was open", c.heard(), "1 :status=200 content-length=0 read=4 end; closed")
	})
}

func TestEachWaitForAClientEnds(t *testing.T) {
	for name, c := range map[string]struct {
		begin func(*client)
		limit time.Duration
		want  string
	}{
		"an unfinished header": {func(c *client) {
			_ = c.WriteHeaders(h2.HeadersFrameParam{StreamID: 1, BlockFragment: c.encode(head("GET", "/")...)})
		}, 10 * time.Second, "closed"},
		"an unanswered ping": {func(c *client) { c.get(1, "/hang") }, 75 * time.Second, "closed"},
		"a closed window":    {func(c *client) { c.get(1, "/") }, time.Minute, "1 reset INTERNAL_ERROR"},
		"a socket that is not read": {func(c *client) {
			c.stopReading()
			for range 3 {
				_ = c.WritePing(false, [8]byte{})
				synctest.Wait()
			}
			time.AfterFunc(64*time.Second, c.readOn)
		}, 64 * time.Second, "closed"},
	} {
		talk(t, app, func(t *testing.T, _ *stage, cl *client) {
			c.begin(cl)
			time.Sleep(c.limit - time.Second)
			kit.Equal(t, name+" has ended early", strings.Contains(cl.heard(), c.want), false)
			time.Sleep(2 * time.Second)
			kit.Equal(t, name+" has ended", strings.Contains(cl.heard(), c.want), true)
		}, windowOf(0))
	}
}

func TestAClientThatAnswersPingsStaysUntilItIsIdle(t *testing.T) {
	talk(t, app, func(t *testing.T, _ *stage, c *client) {
		for range 9 {
			time.Sleep(61 * time.Second)
			kit.Equal(t, "after a minute's silence", c.heard(), "ping")
			kit.Check(c.WritePing(true, [8]byte{}))
		}
		time.Sleep(time.Minute)
		kit.Equal(t, "at last", c.heard(), "goaway 2147483647 NO_ERROR; ping; goaway 0 NO_ERROR; closed")
	})
}

func TestADeadlineInterruptsItsStreamAlone(t *testing.T) {
	failures := make(chan error, 2)
	talk(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		time.AfterFunc(time.Second, func() { _ = control.SetWriteDeadline(time.Now()) })
		_ = control.SetReadDeadline(time.Now().Add(time.Second / 2))
		_, err := r.Body.Read(make([]byte, 1))
		failures <- err
		_, err = w.Write(make([]byte, 1<<20))
		failures <- err
	}, func(t *testing.T, _ *stage, c *client) {
		kit.Check(c.WriteWindowUpdate(0, 1<<30))
		c.stopReading()
		c.post(1, "/")
		time.Sleep(2 * time.Second)
		kit.Equal(t, "failures while the socket is stuck", len(failures), 2)
		kit.Contains(t, fmt.Sprint(<-failures, <-failures), "timeout i/o timeout")
		c.readOn()
		kit.Check(c.WritePing(false, [8]byte{}))
		kit.Contains(t, c.heard(), "1 reset INTERNAL_ERROR; pong")
	}, windowOf(1<<30))
}

// Each chunk is spoilt as it goes back to its pool, and each stream is reused.
func TestNoByteOutlivesItsStream(t *testing.T) {
	s := newStage(t, func(w http.ResponseWriter, r *http.Request) {
		trust(r)
		w.Header().Set("Id", r.Header.Get("Id"))
		size, _ := strconv.Atoi(r.Header.Get("Piece"))
		for piece := make([]byte, size); ; w.(http.Flusher).Flush() {
			n, err := r.Body.Read(piece)
			_, _ = w.Write(piece[:n])
			if err != nil {
				break
			}
		}
		Reuse(w)
	}, budget.Limits{})
	listener := kit.Listen(t, "127.0.0.1:0")
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serve(conn)
		}
	}()
	transport := &http.Transport{Protocols: new(http.Protocols), DialContext: new(net.Dialer).DialContext}
	transport.Protocols.SetUnencryptedHTTP2(true)

	var clients sync.WaitGroup
	for seed := range uint64(16) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for i := range 30 {
				id := fmt.Sprint(seed, "-", i, ";")
				body := bytes.Repeat([]byte(id), random.IntN(1<<random.IntN(16)))
				reply, err := transport.RoundTrip(kit.NewRequest(http.MethodPost, "http://"+listener.Addr().String(),
					bytes.NewReader(body), "Id: "+id, fmt.Sprint("Piece: ", 500+random.IntN(20_000))))
				kit.Check(err)
				if isLeft := random.IntN(5) == 0; !isLeft {
					kit.Equal(t, "the echo of "+id, bytes.Equal(kit.Must(io.ReadAll(reply.Body)), body), true)
				}
				kit.Equal(t, "the header", reply.Header.Get("Id"), id)
				kit.Check(reply.Body.Close())
			}
		})
	}
	clients.Wait()
	kit.Eventually(t, func() error {
		transport.CloseIdleConnections()
		return kit.Differ("bytes charged", s.held(), 0)
	})
}
