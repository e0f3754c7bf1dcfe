package terminal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gateway/gateway/internal/signin/terminalapi"
)

var errNoToken = errors.New("there is no token")

// file returns where the site's token is kept. Each has its own, so that logins do not race.
func (s origin) file() (string, error) {
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "gateway", "tokens", url.QueryEscape(string(s))+".json"), err
}

func (s origin) save(grant *terminalapi.Grant) error {
	path, err := s.file()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".new-") // with mode 0600
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(grant), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// load fails with errNoToken if none is kept.
func (s origin) load() (*terminalapi.Grant, error) {
	path, err := s.file()
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path) //nolint:gosec // in the person's own folder
	grant := &terminalapi.Grant{}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w for %s; run: gateway login %[2]s", errNoToken, s)
	case err != nil:
		return nil, err
	case json.Unmarshal(content, grant) != nil || grant.Token == "":
		return nil, fmt.Errorf("%s is damaged; run: gateway login %s", path, s)
	}
	return grant, nil
}

// checkWait is how long a site may take to say whether a token still works.
const checkWait = 3 * time.Second

// loadLive is load, but fails for a token that has expired or that the site refuses.
// A site that cannot say does not keep the token from its owner.
func (s origin) loadLive(ctx context.Context) (*terminalapi.Grant, error) {
	grant, err := s.load()
	if err != nil {
		return nil, err
	}
	if time.Now().After(grant.Expires) {
		return nil, fmt.Errorf("the token for %s has expired; run: gateway login %[1]s", s)
	}
	ctx, cancel := context.WithTimeout(ctx, checkWait)
	defer cancel()
	_, err = s.call(ctx, http.MethodGet, terminalapi.UserInfoPath, grant.Token, nil)
	if isRefusal(err, http.StatusUnauthorized) {
		return nil, fmt.Errorf("the token for %s no longer works; run: gateway login %[1]s\n%w", s, err)
	}
	return grant, nil
}

func (s origin) forget() error {
	path, err := s.file()
	if err != nil {
		return err
	}
	return os.Remove(path)
}
