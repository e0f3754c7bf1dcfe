package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/translate"
)

// Machines says whose tokens stand for machines.
type Machines struct {
	ServiceAccounts bool     `help:"Accept tokens of the own cluster's ServiceAccounts, as kubernetes:NAMESPACE/NAME."`
	MachineIssuer   []string `placeholder:"NAME=URL" help:"Accept JWTs of another issuer, such as a CI system, as NAME:SUB. Repeatable."`
}

func parseMachine(text string) (string, error) {
	if strings.HasPrefix(text, provider.OwnIssuer+":") && strings.HasSuffix(text, "*") {
		return "", errors.New("name each of the provider's machines in full, since only that tells it from a person")
	}
	return translate.ParseMachine(text)
}

// Audiences returns --oidc-audiences.
func (s *Serve) Audiences() []string { return tidy(s.OIDCAudiences) }

// ProviderMachines returns the subjects of the provider's tokens that are machines.
func (s *Serve) ProviderMachines() (subjects []string) {
	for _, name := range tidy(s.AllowMachines) {
		if subject, found := strings.CutPrefix(name, provider.OwnIssuer+":"); found {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// Issuers returns --machine-issuer, and checks that --allow-machines names no other.
func (s *Serve) Issuers(roots *x509.CertPool) ([]*provider.Issuer, error) {
	names := []string{provider.OwnIssuer, provider.ClusterIssuer}
	urls := []string{strings.TrimSpace(s.OIDCIssuer)}
	issuers, err := parseAll("--machine-issuer", s.MachineIssuer, func(item string) (*provider.Issuer, error) {
		name, address, _ := strings.Cut(item, "=")
		name, address = strings.TrimSpace(name), strings.TrimSpace(address)
		_, err := ParseHTTPURL("", address)
		switch {
		case err != nil || len(validation.IsDNS1123Label(name)) > 0:
			return nil, errors.New("write NAME=URL, such as github=https://token.actions.githubusercontent.com")
		case slices.Contains(names, name):
			return nil, errors.New("that name is reserved or taken; choose another")
		case slices.Contains(urls, address):
			return nil, errors.New("that issuer has a name already; the provider's own is oidc")
		}
		names = append(names, name)
		urls = append(urls, address)
		return provider.NewIssuer(name, address, roots), nil
	})
	if err != nil {
		return nil, err
	}
	for _, pattern := range tidy(s.AllowMachines) {
		switch name, _, found := strings.Cut(pattern, ":"); {
		case name == provider.ClusterIssuer && !s.ServiceAccounts:
			return nil, fmt.Errorf("--allow-machines has %q: add --service-accounts", pattern)
		case found && !slices.Contains(names, name):
			return nil, fmt.Errorf("--allow-machines has %q: add --machine-issuer %s=URL, or correct the name", pattern, name)
		}
	}
	return issuers, nil
}

// TakenByIssuers returns the names and the URLs that no further provider may have.
func (s *Serve) TakenByIssuers() (names, urls []string) {
	urls = []string{strings.TrimSpace(s.OIDCIssuer)}
	for _, item := range s.MachineIssuer {
		name, address, _ := strings.Cut(item, "=")
		names, urls = append(names, strings.TrimSpace(name)), append(urls, strings.TrimSpace(address))
	}
	return names, urls
}
