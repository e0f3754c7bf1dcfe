package config

import "github.com/alecthomas/kong"

// ParseServe reads the server's flags from arguments alone, with no regard to
// the environment.
func ParseServe(args ...string) (*Serve, error) {
	flags := &Serve{}
	parser, err := kong.New(flags)
	if err == nil {
		_, err = parser.Parse(args)
	}
	return flags, err
}
