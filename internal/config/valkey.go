package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/session/valkeystore"
)

// Valkey says how to reach Valkey or Redis. The URL may hold a password, so no error quotes it.
type Valkey struct {
	ValkeyURL          string `name:"valkey-url" placeholder:"URL" help:"Valkey or Redis, as valkey://USER@HOST:PORT/DATABASE, or valkeys:// for TLS. Rate limits then hold across replicas."`
	ValkeyPasswordFile string `placeholder:"FILE" help:"A file with its password, read again on change."`
	ValkeyCAFile       string `name:"valkey-ca-file" placeholder:"FILE" help:"PEM certificates to trust for it, beside the system's."`
}

// HasValkey reports whether there is a URL.
func (v *Valkey) HasValkey() bool { return strings.TrimSpace(v.ValkeyURL) != "" }

func (v *Valkey) parseURL() (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(v.ValkeyURL))
	if err != nil || u.Hostname() == "" || u.RawQuery+u.Fragment != "" || strings.Contains(u.Host, ",") {
		return nil, errors.New("--valkey-url is not of the form valkey://USER@HOST:PORT/DATABASE; name one host, " +
			"and give the password in --valkey-password-file")
	}
	return u, nil
}

// ValkeyServer returns the server, with its password as it is now.
func (v *Valkey) ValkeyServer() (server valkeystore.Server, err error) {
	u, err := v.parseURL()
	if err != nil {
		return server, err
	}
	switch u.Scheme {
	case "valkey", "redis":
	case "valkeys", "rediss":
		server.UsesTLS = true
	default:
		return server, errors.New("--valkey-url must start with valkey:// or redis://, or for TLS valkeys:// or rediss://")
	}
	server.Database, err = strconv.Atoi(cmp.Or(strings.Trim(u.Path, "/"), "0"))
	if err != nil || server.Database < 0 {
		return server, errors.New("--valkey-url has a path that is no database; write a number such as /1, or none")
	}
	server.Address, server.Username = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), u.User.Username()
	password, err := v.ValkeyPassword()
	server.Password = func() string { return password }
	switch {
	case err != nil:
	case server.Username != "" && password == "":
		err = errors.New("--valkey-url has a user and no password; add --valkey-password-file")
	case v.ValkeyCAFile != "" && !server.UsesTLS:
		err = errors.New("--valkey-ca-file is set, and --valkey-url asks for no TLS; start that with valkeys://")
	case v.ValkeyCAFile != "":
		server.Roots, err = systemRootsWith("--valkey-ca-file", v.ValkeyCAFile)
	}
	return server, err
}

// ValkeyPassword returns the password as it is now, or "" for none.
func (v *Valkey) ValkeyPassword() (string, error) {
	u, err := v.parseURL()
	if err != nil {
		return "", err
	}
	password, _ := u.User.Password()
	if v.ValkeyPasswordFile == "" {
		return password, nil
	}
	if password != "" {
		return "", errors.New("--valkey-url has a password, and --valkey-password-file is set; remove one")
	}
	return readSecret("--valkey-password-file", v.ValkeyPasswordFile)
}

// CheckStores finds what is wrong with --session-store and --move-sessions-from, beside these flags.
func (v *Valkey) CheckStores(store, movesFrom string) error {
	isMove := store == ValkeyStore && movesFrom == KubernetesStore || store == KubernetesStore && movesFrom == ValkeyStore
	switch {
	case movesFrom != "" && !isMove:
		return fmt.Errorf("--move-sessions-from is %q and --session-store is %q: "+
			"write kubernetes in one and valkey in the other", movesFrom, store)
	case v.HasValkey():
	case store == ValkeyStore || movesFrom == ValkeyStore:
		return errors.New("the gateway keeps sessions in Valkey; give its address in --valkey-url")
	case v.ValkeyPasswordFile+v.ValkeyCAFile != "":
		return errors.New("--valkey-password-file and --valkey-ca-file have no effect alone; add --valkey-url")
	}
	return nil
}
