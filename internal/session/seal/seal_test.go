package seal_test

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/securecookie"

	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/test/kit"
)

func keyring(secrets ...string) *seal.Keyring { return kit.Must(seal.NewKeyring(secrets...)) }

func sealText(ring *seal.Keyring, purpose, text string) string {
	return kit.Must(seal.Seal(ring, purpose, &text))
}

func wantOpens(t *testing.T, ring *seal.Keyring, purpose, sealed, want string) {
	t.Helper()
	got, err := seal.Open[string](ring, purpose, sealed)
	if err != nil {
		t.Errorf("%.40q does not open: %v", want, err)
	} else if *got != want {
		t.Errorf("opened %.40q, want %.40q", *got, want)
	}
}

func wantInvalid(t *testing.T, ring *seal.Keyring, purpose, sealed string) {
	t.Helper()
	got, err := seal.Open[string](ring, purpose, sealed)
	if got != nil || !errors.Is(err, seal.ErrInvalid) {
		t.Errorf("%.40q for %q: opened is %t, with error %v; want ErrInvalid", sealed, purpose, got != nil, err)
	}
}

func TestValuesOfAnySizeComeBackFromURLSafeText(t *testing.T) {
	ring := keyring("secret")
	incompressible := ""
	for range 500 {
		incompressible += rand.Text()
	}
	texts := []string{"", "<é>&\x00\n", strings.Repeat("long", 100_000), incompressible}
	for size := 500; size < 520; size++ { // where compression begins
		texts = append(texts, strings.Repeat("x", size))
	}
	for _, text := range texts {
		sealed := sealText(ring, "session", text)
		wantOpens(t, ring, "session", sealed, text)
		unpadded := strings.TrimRight(sealed, "=")
		kit.Equal(t, "escaped", url.QueryEscape(unpadded), unpadded)
	}
}

func TestALongRepetitiveValueFitsInACookie(t *testing.T) {
	sealed := sealText(keyring("secret"), "session", strings.Repeat("group,", 2000))
	kit.Equal(t, "under 4 KiB", len(sealed) < 4096, true)
}

func TestAValueOpensOnlyForItsPurpose(t *testing.T) {
	ring := keyring("secret")
	sealed := sealText(ring, "session a.test", "admin")
	wantOpens(t, ring, "session a.test", sealed, "admin")
	for _, purpose := range []string{"session b.test", "login a.test", "session", ""} {
		wantInvalid(t, ring, purpose, sealed)
	}
}

func TestTheFirstSecretSealsAndAnyOpens(t *testing.T) {
	before, during, after := keyring("old"), keyring("new", "old"), keyring("new")
	early := sealText(before, "session", "early")
	wantOpens(t, during, "session", early, "early")
	wantInvalid(t, after, "session", early)
	late := sealText(during, "session", "late")
	wantOpens(t, after, "session", late, "late")
	wantInvalid(t, before, "session", late)
}

func TestAKeyringNeedsASecret(t *testing.T) {
	_, err := seal.NewKeyring()
	kit.Equal(t, "refused", err != nil, true)
}

func TestAChangedOrShortenedValueDoesNotOpen(t *testing.T) {
	ring := keyring("secret")
	raw := kit.Must(base64.URLEncoding.DecodeString(sealText(ring, "session", "admin")))
	for i := range raw {
		wantInvalid(t, ring, "session", base64.URLEncoding.EncodeToString(raw[:i]))
		raw[i] ^= 1
		wantInvalid(t, ring, "session", base64.URLEncoding.EncodeToString(raw))
		raw[i] ^= 1
	}
	wantInvalid(t, ring, "session", "not base64!")
	wantOpens(t, ring, "session", base64.URLEncoding.EncodeToString(raw), "admin")
}

func TestASealedValueHidesItsContent(t *testing.T) {
	ring := keyring("secret")
	sealed := sealText(ring, "session", "a refresh token")
	// The layout is "time|content|signature", with the content in base64 again.
	outer := string(kit.Must(base64.URLEncoding.DecodeString(sealed)))
	content := string(kit.Must(base64.URLEncoding.DecodeString(strings.Split(outer, "|")[1])))
	kit.Omits(t, outer+content, "refresh")
	kit.Equal(t, "sealing twice gives the same", sealText(ring, "session", "a refresh token") == sealed, false)
}

func TestAValueFromALaterReleaseIsNamedAndNotMisread(t *testing.T) {
	// The keys are derived here as well, since every release must derive the same.
	keys := kit.Must(hkdf.Key(sha256.New, []byte("secret"), nil, "gateway seal v1", 64))
	codec := securecookie.New(keys[:32], keys[32:]).SetSerializer(securecookie.NopEncoder{})
	encode := func(plain string) string { return kit.Must(codec.Encode("session", []byte(plain))) }
	ring := keyring("secret")
	wantOpens(t, ring, "session", encode("\x01j\"admin\""), "admin")
	wantInvalid(t, ring, "session", encode("\x01"))
	wantOpens(t, ring, "session", encode("\x02j\"admin\""), "admin")
	_, err := seal.Open[string](ring, "session", encode("\x03j\"admin\""))
	kit.Contains(t, fmt.Sprint(err), "version 3", "later release")
}

func TestValuesThatAreSealedAtOnceStayApart(t *testing.T) {
	ring := keyring("secret")
	var sealers sync.WaitGroup
	for i := range 8 {
		sealers.Go(func() {
			text := strings.Repeat(fmt.Sprint(i), 2000) // long, so that it uses a shared compressor
			for range 20 {
				sealed, err := seal.Seal(ring, "session", &text)
				kit.Equal(t, "sealing", err, nil)
				wantOpens(t, ring, "session", sealed, text)
			}
		})
	}
	sealers.Wait()
}
