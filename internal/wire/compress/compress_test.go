package compress

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/test/kit"
)

func TestTheClientsWeightsChooseTheCoding(t *testing.T) {
	for accepted, want := range map[string]Preference{
		"":                               {Identity, false},
		"deflate":                        {Identity, false},
		"gzip, deflate, br, zstd":        {Zstd, false},
		"br, gzip":                       {Gzip, false},
		"deflate\nBR":                    {Brotli, false},
		"zstd;q=0.5, br ; Q=0.501":       {Brotli, false},
		"gzip;q=0":                       {Identity, false},
		"gzip;q=0.001":                   {Gzip, false},
		"gzip;q=0.5, identity":           {Identity, false},
		"gzip, identity":                 {Gzip, false},
		"br, identity;q=0":               {Brotli, true},
		"identity;q=0":                   {Identity, true},
		"*":                              {Gzip, false},
		"br, *":                          {Brotli, false},
		"gzip;q=0, *":                    {Zstd, false},
		"gzip;q=0.2, *;q=0.5":            {Zstd, false},
		"*;q=0":                          {Identity, true},
		"*;q=0, br":                      {Brotli, true},
		"*;q=0, identity":                {Identity, false},
		"gzip;q=NaN, br;q=2, zstd;q=-1":  {Identity, false},
		"gzip;q=, br;level=1, ,;, zstdx": {Identity, false},
	} {
		kit.Equal(t, accepted, Negotiate(strings.Split(accepted, "\n"), All), want)
	}
	kit.Equal(t, "of gzip alone", Negotiate([]string{"zstd, gzip;q=0.1"}, []Coding{Gzip}).Coding, Gzip)
}

type idleConnection struct{}

func (idleConnection) Close()                        {}
func (idleConnection) IsStillFor(time.Duration) bool { return false }
func (idleConnection) HasUnreadBytes() bool          { return false }

func unlimitedAccount() *budget.Account {
	account := budget.New(budget.Limits{}, slog.New(slog.DiscardHandler), metrics.New()).Open(false, idleConnection{})
	account.Trust()
	return account
}

type discard struct{ http.ResponseWriter }

func (discard) Write(p []byte) (int, error) { return len(p), nil }

func TestEncodersAreBoundedWithNoMemoryLimitToo(t *testing.T) {
	account := unlimitedAccount()
	var held []*Encoder
	for range 300 {
		if e := Borrow(Gzip, account, discard{}); e != nil {
			held = append(held, e)
		}
	}
	kit.Equal(t, "encoders", len(held), 256)
	for _, e := range held {
		e.Release()
	}
	Borrow(Gzip, account, discard{}).Release()
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAnEncoderTakesAboutWhatItIsCharged(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	body := make([]byte, 200<<10)
	kit.Must(random.Read(body))
	for len(body) < 600<<10 {
		body = fmt.Appendf(body, "<td>%d</td>", random.Uint64()%5000)
	}
	account := unlimitedAccount()
	for _, coding := range All {
		before := heapBytes()
		e := Borrow(coding, account, discard{})
		kit.Must(e.Write(body))
		kit.Between(t, coding.String(), heapBytes()-before, kinds[coding].bytes/2, kinds[coding].bytes)
		e.Release()
	}
	runtime.KeepAlive(body)
}
