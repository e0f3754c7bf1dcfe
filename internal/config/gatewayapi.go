package config

import (
	"fmt"
	"net"
	"regexp"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/wire/listen"
)

// controllerName is the API's own pattern, less the odd characters that it allows in the path.
var controllerName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[-A-Za-z0-9/._~]+$`)

// gatewayAPI returns the settings of that API. It takes both main listeners to be on, until AddFacts corrects that.
func (r *Routing) gatewayAPI(named []listen.Listener) (settings translate.GatewayAPI, err error) {
	if !r.GatewayAPI {
		return settings, nil
	}
	if !controllerName.MatchString(r.GatewayControllerName) {
		return settings, fmt.Errorf("--gateway-controller-name is %q: write DOMAIN/PATH, such as example.com/gateway",
			r.GatewayControllerName)
	}
	settings = translate.GatewayAPI{
		Controller: r.GatewayControllerName,
		Named:      map[string]routes.PortProtocol{},
		HasHTTP:    true,
		HasHTTPS:   true,
	}
	for _, l := range named {
		settings.Named[l.Name] = routes.PortProtocol(l.Protocol)
	}
	settings.Auth, err = translate.ParseAuth(r.GatewayAuth)
	if err != nil {
		return settings, fmt.Errorf("--gateway-auth is %q: %w", r.GatewayAuth, err)
	}
	settings.Owners, err = parseAll("--gateway-namespaces", r.GatewayNamespaces, parseNamespace)
	if err != nil || r.PublishService == "" {
		return settings, err
	}
	settings.Service, err = parseObject("--publish-service", r.PublishService)
	return settings, err
}

// AddListeners tells the settings of Gateway API where this server opens ports.
func (s *Serve) AddListeners(settings *translate.GatewayAPI) {
	settings.OwnPorts = s.ReadsFiles()
	// Gateways listen on no more interfaces than the main listeners do.
	main := s.Listen
	if main == Off {
		main = s.TLSListen
	}
	settings.Host, _, _ = net.SplitHostPort(main) // if it is no address, that is reported when it is opened
}
