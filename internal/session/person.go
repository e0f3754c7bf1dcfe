package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"
)

// The reasons for which a person's record refuses.
var (
	ErrBlocked   = errors.New("an operator has blocked this caller")
	ErrNameTaken = errors.New("the user name belongs to another account at the provider")
	ErrRevoked   = errors.New("the token was issued before its person's sessions were revoked")
)

const (
	// PersonRetention is how long a record stays after the last sign-in or revocation, unless it blocks.
	PersonRetention = 180 * 24 * time.Hour
	// A person's ID has the form of a token's, so that no release lists it as a session or ends it with one.
	personPrefix = "person."
	maxEditTries = 10
)

// A Person is the record of a person, or of a machine that is blocked. It is not sealed, so that
// an operator needs no cookie secret to edit it. Its JSON is a stored format.
//
// A record with no Name holds the revocation of a Subject. With neither, it is Everyone's.
type Person struct {
	Name     string `json:"name,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Subject is the only account that may sign in under the name. It is empty while the name is free.
	Subject string `json:"sub,omitempty"`
	// SignedIn is the last sign-in. In Everyone's record, it is when a gateway last said that it uses this store.
	SignedIn time.Time `json:"signedIn,omitzero"`
	// Revoked ends the JWTs that were issued until then.
	Revoked time.Time `json:"revoked,omitzero"`
	Block   *Block    `json:"block,omitempty"`
}

// Everyone picks the record that holds for all people.
var Everyone = Person{}

// A Block refuses a name, and the account that had that name, whatever it is called later.
type Block struct {
	Subject string    `json:"sub,omitempty"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"` // zero for no end
	Reason  string    `json:"reason,omitempty"`
	By      string    `json:"by,omitempty"` // the operator, by their own word
}

// Holds reports whether there is a block, and it has not run out.
func (b *Block) Holds() bool { return b != nil && (b.Until.IsZero() || time.Now().Before(b.Until)) }

// IsRestricted reports whether the record can refuse a request, so that each replica must have it. Everyone's counts.
func (p *Person) IsRestricted() bool { return p.Block != nil || !p.Revoked.IsZero() || p.Name == "" }

// ID returns that of the record.
func (p *Person) ID() string {
	key := "name " + p.Name
	if p.Name == "" {
		key = "subject " + p.Subject
	}
	sum := sha256.Sum256([]byte(key))
	return personPrefix + hex.EncodeToString(sum[:16])
}

// IsPersonID reports whether an ID is that of a person's record.
func IsPersonID(id string) bool { return strings.HasPrefix(id, personPrefix) }

// never stands for no expiry, which a record must have.
var never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

func (p *Person) expires() time.Time {
	times := []time.Time{p.SignedIn, p.Revoked}
	if p.Block != nil {
		if p.Block.Until.IsZero() {
			return never
		}
		times = append(times, p.Block.Until)
	}
	return slices.MaxFunc(times, time.Time.Compare).Add(PersonRetention)
}

// errUnchanged is for an edit that finds nothing to write.
var errUnchanged = errors.New("the record stays as it is")

// EditPerson reads the record that who picks, or begins with who if there is none, and
// writes what edit makes of it. After a conflict it calls edit again.
func EditPerson(ctx context.Context, records Records, who Person, edit func(*Person) error) (*Record, error) {
	for range maxEditTries {
		person, put := who, records.Create
		next := &Record{ID: who.ID(), User: who.ID(), Person: &person}
		current, err := records.Get(ctx, next.ID)
		if err != nil && !errors.Is(err, ErrEnded) {
			return nil, err
		}
		if err == nil {
			next.Version, put = current.Version, records.Update
			if current.Person != nil { // else it has been spoilt by hand
				person = *current.Person
			}
		}
		if err := edit(&person); err != nil {
			return nil, err
		}
		next.Expires = person.expires()
		written, err := put(ctx, next)
		if !errors.Is(err, ErrConflict) && !errors.Is(err, ErrEnded) {
			return written, err
		}
	}
	return nil, ErrConflict
}

// RevokeAt returns an edit that ends the JWTs issued until a time.
func RevokeAt(at time.Time) func(*Person) error {
	return func(p *Person) error {
		if at.After(p.Revoked) {
			p.Revoked = at.UTC()
		}
		return nil
	}
}
