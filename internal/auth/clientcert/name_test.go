package clientcert

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// The texts are as "openssl x509 -nameopt RFC2253" has them.
func TestANameIsWrittenAsOpenSSLDoes(t *testing.T) {
	part := func(value string, id ...int) pkix.RelativeDistinguishedNameSET {
		return pkix.RelativeDistinguishedNameSET{{Type: id, Value: value}}
	}
	domain := func(label string) pkix.RelativeDistinguishedNameSET {
		return part(label, 0, 9, 2342, 19200300, 100, 1, 25)
	}
	for want, name := range map[string]pkix.RDNSequence{
		`emailAddress=zoe@corp.test,UID=zoe+CN=Zo\C3\AB,OU=\ x\ ,O=A\, B \<c\>,street=1 Main,DC=corp,DC=test`: {
			domain("test"), domain("corp"), part("1 Main", 2, 5, 4, 9), part("A, B <c>", 2, 5, 4, 10), part(" x ", 2, 5, 4, 11),
			append(part("Zoë", 2, 5, 4, 3), part("zoe", 0, 9, 2342, 19200300, 100, 1, 1)...),
			part("zoe@corp.test", 1, 2, 840, 113549, 1, 9, 1),
		},
		`CN=\#a\0Ab\,CN=boss`: {part("#a\nb,CN=boss", 2, 5, 4, 3)},
		"1.2.3.4=#13026F6B":   {part("ok", 1, 2, 3, 4)},
	} {
		kit.Equal(t, "the name", nameText(kit.Must(asn1.Marshal(name))), want)
	}
}
