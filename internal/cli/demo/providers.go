package demo

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/gateway/gateway/internal/cli/devidp"
)

func account(name, domain, about string, groups ...string) devidp.Account {
	return devidp.Account{Name: name, About: about, Claims: devidp.Claims{
		"preferred_username": name,
		"email":              name + "@" + domain,
		"email_verified":     true,
		"groups":             groups,
	}}
}

var staff = []devidp.Account{
	account("admin", "example.com", "In the groups ops and staff. May open every app.", "ops", "staff"),
	account("viewer", "example.com", "In the group staff. Is refused at /admin.", "staff"),
}

var casey = account("casey", "example.org",
	"In a group ops of this provider, which is not the staff's. May open /designs.", "ops")

func (d *demo) startProvider(accounts ...devidp.Account) (issuer string, err error) {
	_, err = d.start(func(port int) http.Handler {
		issuer = fmt.Sprintf("http://127.0.0.1:%d", port)
		return devidp.New(issuer, accounts...)
	})
	return issuer, err
}

const providersYAML = `- name: contractors
  title: Contractors
  issuer: %s
  clientID: %s
  clientSecret: %s
  allow: {emailDomains: [example.org]}
`

// startContractors returns the path of a providers file. Its name keeps it from being read as a manifest.
func (d *demo) startContractors(folder string) (path string, err error) {
	issuer, err := d.startProvider(casey)
	if err != nil {
		return "", err
	}
	path = filepath.Join(folder, "providers")
	return path, os.WriteFile(path, fmt.Appendf(nil, providersYAML, issuer, devidp.ClientID, devidp.ClientSecret), 0o600)
}
