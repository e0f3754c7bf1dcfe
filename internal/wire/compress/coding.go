// Package compress chooses a content coding for a client, and lends out encoders within the memory budget.
package compress

import (
	"strconv"
	"strings"
)

// A Coding is a value of Content-Encoding.
type Coding uint8

// The codings. Of those that a client likes equally, the first here is taken. Brotli comes last, since at a speed
// fit for a proxy it takes over twice gzip's CPU, and saves only a few percent more.
const (
	Identity Coding = iota
	Zstd
	Gzip
	Brotli
)

var names = [...]string{Identity: "identity", Zstd: "zstd", Gzip: "gzip", Brotli: "br"}

func (c Coding) String() string { return names[c] }

// All are the codings that compress.
var All = []Coding{Zstd, Gzip, Brotli}

// A Preference is what a client's Accept-Encoding comes to.
type Preference struct {
	Coding Coding
	// RefusesIdentity says that the client wants no plain answer, however short.
	RefusesIdentity bool
}

// unstated is the weight of a coding that the client does not mention.
const unstated = -1

// Negotiate returns the client's choice among some codings, given its lines of Accept-Encoding (RFC 9110, 12.5.3).
func Negotiate(lines []string, offered []Coding) Preference {
	weights, wildcard := parseWeights(lines)
	best, most := Identity, 0.0
	for _, coding := range offered {
		if weights[coding] > most {
			best, most = coding, weights[coding]
		}
	}
	for _, coding := range offered {
		// A client that says only "*" is likeliest to read gzip.
		isBetter := wildcard > most || wildcard == most && coding == Gzip && best != Identity && weights[best] == unstated
		if weights[coding] == unstated && isBetter {
			best, most = coding, wildcard
		}
	}
	plain := weights[Identity]
	if plain == unstated {
		plain = wildcard
	}
	if plain > most {
		best = Identity
	}
	return Preference{Coding: best, RefusesIdentity: plain == 0}
}

func parseWeights(lines []string) (weights [len(names)]float64, wildcard float64) {
	weights, wildcard = [...]float64{unstated, unstated, unstated, unstated}, unstated
	for _, line := range lines {
		for item := range strings.SplitSeq(line, ",") {
			name, parameter, _ := strings.Cut(item, ";")
			name = strings.TrimSpace(name)
			if name == "*" {
				wildcard = parseWeight(parameter)
			}
			for coding, known := range names {
				if strings.EqualFold(name, known) {
					weights[coding] = parseWeight(parameter)
				}
			}
		}
	}
	return weights, wildcard
}

// parseWeight reads "q=0.5". What cannot be read counts as a refusal.
func parseWeight(parameter string) float64 {
	if strings.TrimSpace(parameter) == "" {
		return 1
	}
	name, value, _ := strings.Cut(parameter, "=")
	weight, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err == nil && strings.EqualFold(strings.TrimSpace(name), "q") && weight >= 0 && weight <= 1 {
		return weight
	}
	return 0
}
