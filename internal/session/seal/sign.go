package seal

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// deriveSigningKey gives every replica and every release the same key for a secret. It takes the
// first of a few candidates that is a valid private key, as in FIPS 186-5, A.2.2.
func deriveSigningKey(secret string) (jose.JSONWebKey, error) {
	const keyBytes, tries = 32, 4
	key := jose.JSONWebKey{Algorithm: string(jose.ES256), Use: "sig"}
	candidates, err := hkdf.Key(sha256.New, []byte(secret), nil, "gateway assertion v1", keyBytes*tries)
	for candidate := range slices.Chunk(candidates, keyBytes) {
		key.Key, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), candidate)
		if err == nil {
			break
		}
	}
	if err != nil {
		return key, err
	}
	thumbprint, err := key.Thumbprint(crypto.SHA256)
	key.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
	return key, err
}

// Sign returns the claims as an ES256 JWT, under the first secret's key.
func Sign[T any](ring *Keyring, claims *T) (string, error) {
	key := jose.SigningKey{Algorithm: jose.ES256, Key: ring.signingKeys[0]}
	signer, err := jose.NewSigner(key, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

// PublicKeys returns what verifies a JWT that was signed under any of the secrets.
func (r *Keyring) PublicKeys() *jose.JSONWebKeySet {
	set := &jose.JSONWebKeySet{}
	for _, key := range r.signingKeys {
		set.Keys = append(set.Keys, key.Public())
	}
	return set
}
