package budget

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// inFakeTime gives a test a budget with 8 MiB for those not let in, and 12.8 MiB for the rest.
func inFakeTime(t *testing.T, test func(*testing.T, *Budget)) {
	synctest.Test(t, func(t *testing.T) { test(t, newBudget(Limits{Memory: 64 << 20})) })
}

func fillAdmitted(b *Budget, signedIn bool) (admitted int) {
	for {
		c := connect(b)
		if !c.ask(signedIn) {
			c.Account.Close()
			return admitted
		}
		admitted++
	}
}

// crowdOut has newcomers wait for some time. Each of them then waits for us, and has to be moved or closed.
func crowdOut(b *Budget, lasting time.Duration) {
	for end := time.Now().Add(lasting); time.Now().Before(end); time.Sleep(roomWait) {
		for b.hasRoom() {
			connect(b).begin(0)
		}
	}
}

func (c *client) begin(cookieBytes int) (size HeaderSize, charge Charge, isLast bool) {
	size = SizeOf("", http.Header{"Cookie": {strings.Repeat("x", cookieBytes)}})
	c.SetState(http.StateActive)
	return size, ChargeOf(size), c.Begin(ChargeOf(size))
}

func TestOnlyAReaderThatHasStoppedMakesWay(t *testing.T) {
	inFakeTime(t, func(t *testing.T, b *Budget) {
		slow, stopped, waiting := connect(b), connect(b), connect(b)
		kit.Equal(t, "all are admitted", slow.ask(false) && stopped.ask(false) && waiting.ask(false), true)
		slow.isMoving = true
		slow.Hold(Unread)
		stopped.Hold(Unread)
		kit.Between(t, "strangers admitted", fillAdmitted(b, false), 50, 1000)
		kit.Equal(t, "closed within its grace", stopped.isClosed, false)
		time.Sleep(stallGrace)
		fillAdmitted(b, false)
		fillAdmitted(b, true)
		kit.Equal(t, "closed: slow, stopped, waiting for its backend",
			[...]bool{slow.isClosed, stopped.isClosed, waiting.isClosed}, [...]bool{false, true, false})
	})
}

func TestSomeoneSignedInTakesThePlaceOfAStillStreamAndNotTheReverse(t *testing.T) {
	inFakeTime(t, func(t *testing.T, b *Budget) {
		member, busy, still := connect(b), connect(b), connect(b)
		kit.Equal(t, "all are admitted", member.ask(true) && busy.ask(false) && still.ask(false), true)
		busy.isMoving = true
		for _, c := range []*client{member, busy, still} {
			c.Hold(Stream)
		}
		time.Sleep(time.Minute)
		fillAdmitted(b, false)
		kit.Equal(t, "a stranger has closed another", still.isClosed, false)
		kit.Between(t, "members admitted after the last stranger", fillAdmitted(b, true), 20, 30)
		kit.Between(t, "bytes held", b.admitted.held, 0, b.admitted.limit)
		kit.Equal(t, "closed: the member, the busy stream, the still one",
			[...]bool{member.isClosed, busy.isClosed, still.isClosed}, [...]bool{false, false, true})
	})
}

func TestProgressRenewsAClientsGraceForAsLongAsAHeaderMayTake(t *testing.T) {
	inFakeTime(t, func(t *testing.T, b *Budget) {
		mute, dripping, slow := connect(b), connect(b), connect(b)
		closedAfter := func(seconds int) [3]bool {
			for range seconds / 2 {
				dripping.Received(10)
				slow.Received(100)
				crowdOut(b, 2*time.Second)
			}
			return [...]bool{mute.isClosed, dripping.isClosed, slow.isClosed}
		}
		kit.Equal(t, "closed after 2 s: mute, dripping, slow", closedAfter(2), [...]bool{false, false, false})
		kit.Equal(t, "after 8 s", closedAfter(6), [...]bool{true, true, false})
		kit.Equal(t, "after 10 s", closedAfter(2), [...]bool{true, true, true})
	})
}

func TestWhoWaitsForUsIsSparedAndWhoDoesNotReadOurAnswerIsNot(t *testing.T) {
	inFakeTime(t, func(t *testing.T, b *Budget) {
		waiting, deaf := connect(b), connect(b)
		waiting.begin(0)
		deaf.begin(0)
		deaf.Hold(Unread)
		crowdOut(b, 20*time.Second)
		kit.Equal(t, "closed: waiting, deaf", [...]bool{waiting.isClosed, deaf.isClosed}, [...]bool{false, true})
		kit.Between(t, "bytes admitted", b.admitted.held, b.admitted.limit/2, b.admitted.limit)
		kit.Between(t, "bytes not admitted", b.unadmitted.held, 0, b.unadmitted.limit)
	})
}

func TestAClientThatIsRefusedAgainAndAgainIsSentAwayOnlyInACrowd(t *testing.T) {
	inFakeTime(t, func(t *testing.T, b *Budget) {
		c := connect(b)
		isSentAway := func() bool {
			_, charge, isLast := c.begin(0)
			c.Answered(charge)
			c.SetState(http.StateIdle)
			return isLast
		}
		isSentAway()
		time.Sleep(time.Minute)
		kit.Equal(t, "while there is room", isSentAway(), false)
		crowdOut(b, roomWait)
		kit.Equal(t, "in a crowd", isSentAway(), true)
	})
}

func TestHeadersThatDoNotFitTogetherAreFinishedInTurn(t *testing.T) {
	inFakeTime(t, func(t *testing.T, b *Budget) {
		var crowd []*client
		for b.hasRoom() {
			crowd = append(crowd, connect(b))
		}
		var sending sync.WaitGroup
		for _, c := range crowd {
			sending.Go(func() {
				for range 7 {
					c.Received(4 << 10)
					time.Sleep(30 * time.Millisecond)
				}
				c.Account.Close()
			})
		}
		sending.Wait()
		kit.Equal(t, "one was closed", slices.ContainsFunc(crowd, func(c *client) bool { return c.isClosed }), false)
	})
}

func TestOutsizeHeadersAreRefusedAtTheStartOrKeptToTheEnd(t *testing.T) {
	inFakeTime(t, func(t *testing.T, b *Budget) {
		var admitted []*client
		for {
			c := connect(b)
			size, _, _ := c.begin(58_000)
			if _, isAdmitted := c.Admit(size, Charge{}, false); !isAdmitted {
				break
			}
			admitted = append(admitted, c)
		}
		kit.Between(t, "admitted in 4 MiB", len(admitted), 20, 30)
		crowdOut(b, 20*time.Second)
		for _, c := range admitted {
			kit.Equal(t, "closed", c.isClosed, false)
		}
	})
}

func TestOurOwnSlownessDoesNotCountAgainstAHandshake(t *testing.T) {
	inFakeTime(t, func(t *testing.T, b *Budget) {
		unread, answeredLate, stalled := connect(b), connect(b), connect(b)
		unread.isUnread = true
		answeredLate.Received(500)
		stalled.Received(500)
		crowdOut(b, 2*time.Second)
		answeredLate.Sent()
		crowdOut(b, 2*time.Second)
		kit.Equal(t, "closed: unread, answered late, stalled",
			[...]bool{unread.isClosed, answeredLate.isClosed, stalled.isClosed}, [...]bool{false, false, true})
	})
}
