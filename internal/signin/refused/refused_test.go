package refused

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAFloodPushesOutOnlyItsOwnKind(t *testing.T) {
	var m Memory
	m.Add(Member, Refusal{RequestID: "first", Caller: "Ann", Detail: strings.Repeat("é", 5000)})
	m.Add(Anonymous, Refusal{RequestID: "early", Client: "192.0.2.1"})
	for i := range 2 * maxOfClass {
		m.Add(Anonymous, Refusal{RequestID: fmt.Sprint("a", i), Client: fmt.Sprint("client", i)})
		m.Add(Outsider, Refusal{Caller: fmt.Sprint("outsider", i)})
		m.Add(Member, Refusal{Caller: "bob"})
	}
	kit.Equal(t, "ann's", len(m.Find("ann")), 1)
	kit.Between(t, "its detail", len(m.Find("first")[0].Detail), 700, 800)
	kit.Equal(t, "an early anonymous one", len(m.Find("early")), 0)
	kit.Equal(t, "the last", len(m.Find(fmt.Sprint("a", 2*maxOfClass-1))), 1)
	kit.Equal(t, "bob's in one answer", len(m.Find("bob")), MaxFound)
	kit.Equal(t, "members' kept", m.classes[Member].all.Len(), maxOfCaller+1)
	kit.Equal(t, "addresses kept", len(m.classes[Anonymous].byCaller), maxOfClass)
}
