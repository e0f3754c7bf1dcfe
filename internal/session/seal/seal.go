// Package seal encrypts and authenticates what the gateway hands to browsers
// and stores: cookies, hand-offs and session records.
package seal

import (
	"bytes"
	"compress/flate"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/go-jose/go-jose/v4"

	"github.com/gorilla/securecookie"
)

// A sealed value starts with its format version, then says how the JSON that
// follows is packed. Every later release must open every earlier version.
const (
	version1 = 1
	// version2 is laid out like the first. It marks what a release that knows only one provider would misread.
	version2 = 2

	packedPlain   = 'j'
	packedDeflate = 'z'

	// Short values gain nothing from compression; long group lists gain much.
	deflateFrom = 512
)

// ErrInvalid means that no current secret sealed the value for this purpose.
var ErrInvalid = errors.New("the value was not sealed by a current cookie secret")

// A Keyring seals with its first secret and opens with any. It never changes.
type Keyring struct {
	codecs      []securecookie.Codec
	signingKeys []jose.JSONWebKey
}

// NewKeyring derives keys from the secrets, newest first.
func NewKeyring(secrets ...string) (*Keyring, error) {
	if len(secrets) == 0 {
		return nil, errors.New("no secret")
	}
	ring := &Keyring{}
	for _, secret := range secrets {
		keys, err := hkdf.Key(sha256.New, []byte(secret), nil, "gateway seal v1", 64)
		if err != nil {
			return nil, fmt.Errorf("deriving keys: %w", err)
		}
		// Values carry their own expiry, and callers know their own size limit.
		codec := securecookie.New(keys[:32], keys[32:]).MaxAge(0).MaxLength(0).SetSerializer(securecookie.NopEncoder{})
		ring.codecs = append(ring.codecs, codec)

		signingKey, err := deriveSigningKey(secret)
		if err != nil {
			return nil, fmt.Errorf("deriving a signing key: %w", err)
		}
		ring.signingKeys = append(ring.signingKeys, signingKey)
	}
	return ring, nil
}

// Keys holds the Keyring in force, which rotation replaces.
type Keys = atomic.Pointer[Keyring]

// A compressor holds most of a megabyte, so they are reused.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.DefaultCompression) // fails only for a bad level
	return w
}}

// A Versioned value says which format version it needs. Any other gets the first.
type Versioned interface{ FormatVersion() byte }

// VersionFor returns the format version of a value that is about someone of a provider, which is "" for
// that of the flags.
func VersionFor(provider string) byte {
	if provider != "" {
		return version2
	}
	return version1
}

// Seal returns URL-safe text that opens only for the same purpose.
func Seal[T any](ring *Keyring, purpose string, value *T) (string, error) {
	version := byte(version1)
	if versioned, is := any(value).(Versioned); is {
		version = versioned.FormatVersion()
	}
	plain := bytes.NewBuffer([]byte{version, packedPlain})
	encoder := json.NewEncoder(plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	if plain.Len() >= deflateFrom {
		packed := bytes.NewBuffer([]byte{version, packedDeflate})
		w := compressors.Get().(*flate.Writer)
		defer compressors.Put(w)
		w.Reset(packed)
		_, writeErr := w.Write(plain.Bytes()[2:])
		closeErr := w.Close()
		if err := errors.Join(writeErr, closeErr); err != nil {
			return "", err
		}
		plain = packed
	}
	return ring.codecs[0].Encode(purpose, plain.Bytes())
}

// Open reverses Seal.
func Open[T any](ring *Keyring, purpose, sealed string) (*T, error) {
	var plain []byte
	if securecookie.DecodeMulti(purpose, sealed, &plain, ring.codecs...) != nil || len(plain) < 2 {
		return nil, ErrInvalid
	}
	if plain[0] != version1 && plain[0] != version2 {
		return nil, fmt.Errorf("the value has format version %d, from a later release", plain[0])
	}
	var content io.Reader = bytes.NewReader(plain[2:])
	if plain[1] == packedDeflate {
		content = flate.NewReader(content)
	}
	value := new(T)
	if err := json.NewDecoder(content).Decode(value); err != nil {
		return nil, err
	}
	return value, nil
}
