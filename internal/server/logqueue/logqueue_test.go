package logqueue

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// A collector takes nothing until it is resumed.
type collector struct {
	resumed chan struct{}
	writes  []string
}

func (c *collector) Write(p []byte) (int, error) {
	<-c.resumed
	c.writes = append(c.writes, string(p))
	return len(p), nil
}

func TestWhatFitsIsWrittenInOrderAndVitalLinesAreDroppedLast(t *testing.T) {
	const lineBytes, usual, extra = 128, maxBytes / 128, (maxVitalBytes - maxBytes) / 128
	c := &collector{resumed: make(chan struct{})}
	q := New(c, 0)
	var want strings.Builder
	send := func(to io.Writer, fitting, more int) {
		for i := range fitting + more {
			line := fmt.Sprintf("%0*d\n", lineBytes-1, i)
			kit.Must(io.WriteString(to, line))
			if i < fitting {
				want.WriteString(line)
			}
		}
	}
	send(q, usual, 7)
	send(q.Vital(), extra, 3)
	kit.Equal(t, "dropped: usual, vital", [...]int64{q.Dropped(), q.DroppedVital()}, [...]int64{7, 3})
	q.Flush(time.Now().Add(10 * time.Millisecond)) // which must give up

	close(c.resumed)
	q.Flush(time.Now().Add(kit.Patience))
	send(q, 1, 0)
	q.Flush(time.Now().Add(kit.Patience))
	kit.Equal(t, "all that fitted was written", strings.Join(c.writes, "") == want.String(), true)
	kit.Between(t, "writes", len(c.writes), maxVitalBytes/batchBytes, maxVitalBytes/batchBytes+2)
	for _, piece := range c.writes {
		kit.Equal(t, "whole lines that a pipe takes at once", len(piece)%lineBytes == 0 && len(piece) <= 4096, true)
	}
}
