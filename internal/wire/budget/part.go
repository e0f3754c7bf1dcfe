package budget

// A part is one of the two into which the memory for clients is divided.
type part struct{ held, limit int64 }

// A share is a level in a part, in sixteenths of its limit. Past it, more of one kind is not taken on,
// which leaves the rest for what matters more, and for what has been taken on to grow.
type share int64

const wholeShare share = 16

// In the unadmitted part.
const (
	sparedShare    share = 8  // outsize headers that are forwarded for someone who is not signed in
	newcomersShare share = 12 // new connections
	unparsedShare  share = 14 // unfinished headers
	finishingShare share = 15 // unfinished headers that get all they can need at once
)

// In the admitted part.
const (
	detachingShare share = 6 // more accounts that keep their own books
	detachedShare  share = 7 // any such
	borrowedShare  share = 8
	anonymousShare share = 14
	signedInShare  share = 15
)

func (p *part) bytesOf(s share) int64 { return p.limit / int64(wholeShare) * int64(s) }

func (p *part) isPast(s share) bool { return p.held > p.bytesOf(s) }
