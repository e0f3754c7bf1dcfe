package clientcert

import (
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// attributeNames are OpenSSL's short names. Package pkix knows only some, and spells others differently.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.9": "street", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title", "2.5.4.13": "description",
	"2.5.4.15": "businessCategory", "2.5.4.16": "postalAddress", "2.5.4.17": "postalCode", "2.5.4.18": "postOfficeBox",
	"2.5.4.20": "telephoneNumber", "2.5.4.41": "name", "2.5.4.42": "GN", "2.5.4.43": "initials",
	"2.5.4.44": "generationQualifier", "2.5.4.45": "x500UniqueIdentifier", "2.5.4.46": "dnQualifier",
	"2.5.4.65": "pseudonym", "2.5.4.72": "role", "2.5.4.97": "organizationIdentifier",

	"0.9.2342.19200300.100.1.1":  "UID",
	"0.9.2342.19200300.100.1.3":  "mail",
	"0.9.2342.19200300.100.1.25": "DC",
	"1.2.840.113549.1.9.1":       "emailAddress",
	"1.2.840.113549.1.9.2":       "unstructuredName",
	"1.2.840.113549.1.9.8":       "unstructuredAddress",
	"1.3.6.1.4.1.311.60.2.1.1":   "jurisdictionL",
	"1.3.6.1.4.1.311.60.2.1.2":   "jurisdictionST",
	"1.3.6.1.4.1.311.60.2.1.3":   "jurisdictionC",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is one part of a name. Package asn1 takes it for a SET by the end of its name.
type attributeSET []attribute

// nameText writes a name as nginx does, which is OpenSSL's form of RFC 2253: the last attribute comes first.
func nameText(raw []byte) string {
	var name []attributeSET
	_, _ = asn1.Unmarshal(raw, &name) // crypto/x509 has parsed it
	var parts []string
	for _, set := range slices.Backward(name) {
		var texts []string
		for _, a := range slices.Backward(set) {
			texts = append(texts, a.String())
		}
		parts = append(parts, strings.Join(texts, "+"))
	}
	return strings.Join(parts, ",")
}

func (a attribute) String() string {
	name, isKnown := attributeNames[a.Type.String()]
	if !isKnown {
		return fmt.Sprintf("%s=#%X", a.Type, a.Value.FullBytes)
	}
	var value string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &value); err != nil {
		return fmt.Sprintf("%s=#%X", name, a.Value.FullBytes)
	}
	return name + "=" + escapeValue(value)
}

// escapeValue keeps a value from passing for further attributes, and leaves only printable ASCII.
func escapeValue(value string) string {
	var text strings.Builder
	for i, c := range []byte(value) {
		switch {
		case c < ' ' || c > '~':
			fmt.Fprintf(&text, `\%02X`, c)
		case strings.IndexByte(`,+"\<>;`, c) >= 0, i == 0 && (c == '#' || c == ' '), i == len(value)-1 && c == ' ':
			text.WriteString(`\` + string(rune(c)))
		default:
			text.WriteByte(c)
		}
	}
	return text.String()
}
