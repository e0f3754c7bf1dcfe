package translate

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/routes"
)

const (
	defaultConnectTimeout    = 5 * time.Second
	defaultResponseTimeout   = time.Minute
	defaultIdleTimeout       = 5 * time.Minute
	defaultStreamIdleTimeout = time.Hour
)

// readForwarding reads how a route's requests are passed on.
func readForwarding(r *reader, spec *routes.Spec) {
	spec.StripPrefix = value(r, "strip-prefix", false, parseBool)
	spec.MaxBody = value(r, "max-body", 0, parseSize)
	spec.Timeouts = routes.Timeouts{
		Connect:      value(r, "connect-timeout", defaultConnectTimeout, parseDuration),
		Response:     value(r, "timeout", defaultResponseTimeout, parseDuration),
		GRPCResponse: value(r, "timeout", 0, parseDuration),
		Idle:         value(r, "idle-timeout", defaultIdleTimeout, parseDuration),
		StreamIdle:   value(r, "idle-timeout", defaultStreamIdleTimeout, parseDuration),
		Total:        value(r, "total-timeout", 0, parseDuration),
	}
}

// backendOf resolves a port of a Service, given by name or number, or chosen
// if the choice is clear and none is given.
func backendOf(service *corev1.Service, wanted string, opts Options) (routes.Backend, error) {
	backend := routes.Backend{Service: routes.Object{Namespace: service.Namespace, Name: service.Name}}
	external := service.Spec.Type == corev1.ServiceTypeExternalName
	if external && !opts.AllowExternalName {
		return backend, errors.New("an ExternalName Service can point anywhere, so it is routed only with --allow-external-name")
	}
	port, err := choosePort(service, wanted)
	if err != nil {
		return backend, err
	}
	backend.PortName = port.Name
	if external {
		backend.External = net.JoinHostPort(service.Spec.ExternalName, strconv.Itoa(int(port.Port)))
	}
	return backend, nil
}

func choosePort(service *corev1.Service, wanted string) (corev1.ServicePort, error) {
	var ports []corev1.ServicePort
	var offered []string
	for _, port := range service.Spec.Ports {
		if port.Protocol == "" || port.Protocol == corev1.ProtocolTCP {
			ports = append(ports, port)
			offered = append(offered, strings.TrimPrefix(fmt.Sprintf("%s:%d", port.Name, port.Port), ":"))
		}
	}
	if wanted == "" && len(ports) == 1 {
		return ports[0], nil
	}
	for _, port := range ports {
		if wanted == "" && port.Name == "http" ||
			wanted != "" && (strings.EqualFold(port.Name, wanted) || strconv.Itoa(int(port.Port)) == wanted) {
			return port, nil
		}
	}
	var err error
	switch offers := strings.Join(offered, ", "); {
	case len(ports) == 0:
		err = errors.New("the Service has no TCP port; add one to spec.ports")
	case wanted == "":
		err = fmt.Errorf("the Service has several ports and none named http; set gateway/port to the name or number of one of %s", offers)
	default:
		err = fmt.Errorf("the Service has no such TCP port; it offers %s", offers)
	}
	return corev1.ServicePort{}, err
}
