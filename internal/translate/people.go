package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// The keys that this file reads, beside the plain allow- lists.
var (
	allowProvidersKey = Define("allow-providers")
	readOnlyGroupsKey = Define("read-only-groups")
	grantsKey         = Define("grants")
	denyUsersKey      = Define("deny-users")
	denyGroupsKey     = Define("deny-groups")
	requireClaimsKey  = Define("require-claims")
	requireACRKey     = Define("require-acr")
	maxAuthAgeKey     = Define("max-auth-age")
)

// readAllow reads whom a route admits.
func readAllow(r *Reader, opts Options) routes.Allow {
	allow := routes.Allow{
		Anyone:         !slices.ContainsFunc(namingKeys, r.Has),
		Groups:         List(r, allowGroupsKey, parseName),
		Users:          List(r, allowUsersKey, parseName),
		EmailDomains:   List(r, allowEmailDomainsKey, urlpath.ParseEmailDomain),
		Machines:       List(r, allowMachinesKey, ParseMachine),
		ReadOnlyGroups: List(r, readOnlyGroupsKey, parseName),
		MayNameFurther: opts.HasFurtherProviders,
	}
	for _, name := range List(r, allowProvidersKey, parseProvider) {
		if name == routes.DefaultProvider {
			allow.Anyone = true
		} else {
			allow.Providers = append(allow.Providers, name)
		}
	}
	warnOfBarredMachines(r, allow.Machines, opts)
	warnOfUnknownProviders(r, allow.Providers, opts)
	allow.Grants = List(r, grantsKey, func(item string) (routes.Grant, error) {
		grant, err := parseGrant(item)
		mayBeFurther := strings.Contains(grant.User, ":") && (opts.HasFurtherProviders || !opts.KnowsSignIn)
		if err == nil && allow.Anyone && !mayBeFurther {
			err = errors.New("the route admits that person anyway, so the grant would never end their access; " +
				"say whom else it admits with gateway/allow-groups or gateway/allow-users")
		}
		return grant, err
	})
	return allow
}

func parseProvider(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("write the name of a provider in --providers, or oidc for that of the flags")
	}
	return text, nil
}

func parseGrant(text string) (routes.Grant, error) {
	at := strings.LastIndexByte(text, '=')
	until, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(text[at+1:])))
	user := strings.TrimSpace(text[:max(at, 0)])
	if err != nil || user == "" {
		return routes.Grant{}, errors.New("write USER=TIME, with the time in RFC 3339, such as ann=2030-01-31T18:00:00Z")
	}
	user, err = parseName(user)
	return routes.Grant{User: user, Until: until.UTC()}, err
}

// readCallerGuards reads what can still refuse someone whom the allow- rules admit.
func readCallerGuards(r *Reader, allow *routes.Allow, opts Options) (guards []routes.Guard) {
	users, groups := readDeniedNames(r, denyUsersKey), readDeniedNames(r, denyGroupsKey)
	warnOfMisspeltPrefixes(r, denyUsersKey, users, opts)
	warnOfMisspeltPrefixes(r, denyGroupsKey, groups, opts)
	if len(users)+len(groups) > 0 {
		guards = append(guards, &guard.Denied{Users: users, Groups: groups})
	}
	for _, claim := range List(r, requireClaimsKey,
		func(item string) (*guard.Claim, error) { return parseClaim(item, opts) }) {
		guards = append(guards, claim)
	}
	demand := session.Demand{ACR: List(r, requireACRKey, parseACR), MaxAge: Value(r, maxAuthAgeKey, 0, parseAuthAge)}
	if len(demand.ACR) > maxACRValues {
		s, text, _ := r.Lookup(requireACRKey)
		r.Fail(s, text, fmt.Errorf("name at most %d values", maxACRValues))
	}
	if len(demand.ACR) > 0 || demand.MaxAge > 0 {
		guards = append(guards, &guard.StepUp{Demand: demand, Machines: allow.Machines})
	}
	return guards
}

// readDeniedNames refuses a pattern, and names that a slip has run together. Each would be taken as
// one name, and so deny no one. In a JSON array, it is clear where a name ends.
func readDeniedNames(r *Reader, key string) []string {
	_, text, _ := r.Lookup(key)
	isArray := strings.HasPrefix(text, "[")
	isSeparator := func(c rune) bool { return unicode.IsSpace(c) || c == ';' || c == '|' }
	isQuote := func(c rune) bool { return unicode.Is(unicode.Quotation_Mark, c) }

	return List(r, key, func(name string) (string, error) {
		switch {
		case strings.HasPrefix(name, "*") || strings.HasSuffix(name, "*"):
			return "", errors.New("there are no wildcards; write each name in full")
		case !isArray && (strings.ContainsFunc(name, isSeparator) || strings.TrimFunc(name, isQuote) != name):
			return "", errors.New("write the names with commas between, and no quotes or dashes; " +
				`if one has a space, a semicolon or a bar, write a JSON array such as ["Temp Staff", "interns"]`)
		}
		return parseName(name)
	})
}

func parseClaim(text string, opts Options) (*guard.Claim, error) {
	name, values, _ := strings.Cut(text, "=")
	claim := &guard.Claim{Name: strings.TrimSpace(name)}
	for value := range strings.SplitSeq(values, "|") {
		claim.Values = append(claim.Values, strings.TrimSpace(value))
	}
	if claim.Name == "" || slices.Contains(claim.Values, "") || strings.HasSuffix(claim.Name, "!") || values[0] == '=' {
		return nil, errors.New("write NAME=VALUE, with | between the values that will do, such as department=finance|audit")
	}
	return claim, opts.checkKept(claim.Name)
}

// checkKept refuses a claim that surely no session has. A further provider may keep claims of its own.
func (o Options) checkKept(claim string) error {
	if o.KnowsSignIn && !o.HasFurtherProviders && !slices.Contains(o.KeptClaims, claim) {
		return fmt.Errorf("sessions do not keep the claim %.100q; add it to --keep-claims", claim)
	}
	return nil
}

// These keep a step-up within the length of a provider's URL.
const maxACRValues, maxACRBytes = 6, 100

func parseACR(text string) (string, error) {
	isUnfit := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"\|`, c) }
	if strings.ContainsFunc(text, isUnfit) || len(text) > maxACRBytes {
		return "", fmt.Errorf("write the provider's acr values with commas between, each of at most %d characters",
			maxACRBytes)
	}
	return text, nil
}

func parseAuthAge(text string) (time.Duration, error) {
	age, err := ParseDuration(text)
	if err != nil || age < time.Second {
		return 0, errors.New("write a duration of 1s or more, such as 15m or 8h; the largest unit is h, so a week is 168h")
	}
	return age, nil
}
