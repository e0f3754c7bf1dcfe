// Package terminalapi is what "gateway login" and the server agree on.
package terminalapi

import (
	"regexp"
	"time"
)

// The gateway's paths for these commands, below its reserved path.
const (
	LoginPath   = "/terminal"
	ConfirmPath = "/terminal/confirm"
	DeclinePath = "/terminal/declined"
	CodePath    = "/terminal/code"
	RedeemPath  = "/terminal/token"
	LogoutPath  = "/terminal/logout"
	// UserInfoPath answers 401 to a token that no longer works.
	UserInfoPath = "/userinfo"
)

// Declined is OAuth's error for a person who said no. It goes to the terminal's port, with the challenge as its state.
const Declined = "access_denied"

// ShortCodePrefix, and 26 random characters, stand for a code that is too long to paste.
const ShortCodePrefix = "short-"

var shortCode = regexp.MustCompile("^" + ShortCodePrefix + "[A-Z2-7]{26,}$")

// IsShortCode reports whether only the replica that made a code can redeem it.
func IsShortCode(code string) bool { return shortCode.MatchString(code) }

// A Grant is what a code is redeemed for, and what is then kept.
type Grant struct {
	Token   string    `json:"token"`
	User    string    `json:"user"`
	Expires time.Time `json:"expires"`
}
