package translate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
)

// The keys that this file reads.
var (
	PortKey           = Define("port")
	stripPrefixKey    = Define("strip-prefix")
	timeoutKey        = Define("timeout")
	connectTimeoutKey = Define("connect-timeout")
	idleTimeoutKey    = Define("idle-timeout")
	totalTimeoutKey   = Define("total-timeout")
	maxBodyKey        = Define("max-body")
	maxRequestsKey    = Define("max-requests")
)

// DefaultTimeouts hold where nothing else is said.
var DefaultTimeouts = routes.Timeouts{
	Connect:    5 * time.Second,
	Response:   time.Minute,
	Idle:       5 * time.Minute,
	StreamIdle: time.Hour,
}

// ReadForwarding reads how a route's requests are passed on. What the action
// holds already is the default.
func ReadForwarding(r *Reader, action *routes.Action) {
	action.Rewrite = ReadStripPrefix(r)
	action.MaxBody = Value(r, maxBodyKey, action.MaxBody, ParseSize)
	action.Timeouts = routes.Timeouts{
		Connect:      Value(r, connectTimeoutKey, action.Timeouts.Connect, ParseDuration),
		Response:     Value(r, timeoutKey, action.Timeouts.Response, ParseDuration),
		GRPCResponse: Value(r, timeoutKey, action.Timeouts.GRPCResponse, ParseDuration),
		Idle:         Value(r, idleTimeoutKey, action.Timeouts.Idle, ParseDuration),
		StreamIdle:   Value(r, idleTimeoutKey, action.Timeouts.StreamIdle, ParseDuration),
		Total:        Value(r, totalTimeoutKey, 0, ParseDuration),
	}
}

// ReadStripPrefix returns nil unless the app is to get the path less its prefix.
func ReadStripPrefix(r *Reader) *routes.Rewrite {
	if Value(r, stripPrefixKey, false, ParseBool) {
		return routes.StripPrefix
	}
	return nil
}

// ReadMaxRequests reads the bound on a backend's requests under way.
func ReadMaxRequests(r *Reader, backend *routes.Backend) {
	backend.MaxRequests = Value(r, maxRequestsKey, 0, func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < 0 {
			return 0, errors.New("write a whole number such as 200, or 0 for no limit")
		}
		return cmp.Or(n, math.MaxInt64), nil
	})
}

// BackendOf resolves a port of a Service, given by name or number, or chosen
// if the choice is clear and none is given.
func BackendOf(service *corev1.Service, wanted string, opts Options) (routes.Backend, error) {
	name := routes.Object{Namespace: service.Namespace, Name: service.Name}
	backend := routes.Backend{Cluster: opts.Cluster, Service: name}
	external := service.Spec.Type == corev1.ServiceTypeExternalName
	if external && !opts.AllowExternalName {
		return backend, errors.New("an ExternalName Service can point anywhere, " +
			"so it is routed only with --allow-external-name")
	}
	port, err := choosePort(service, wanted)
	if err != nil {
		return backend, err
	}
	backend.PortName = port.Name
	backend.ClusterIPs = strings.Join(service.Spec.ClusterIPs, ",")
	switch strings.ToLower(ptr.Deref(port.AppProtocol, "")) {
	case "https", "grpcs", "kubernetes.io/wss":
		backend.Protocol = routes.HTTPS
	case "h2c", "grpc", "kubernetes.io/h2c":
		backend.Protocol = routes.H2C
	}
	if external {
		backend.External = net.JoinHostPort(service.Spec.ExternalName, strconv.Itoa(int(port.Port)))
	}
	return backend, nil
}

// maxNamedPorts bounds those that an error lists.
const maxNamedPorts = 20

func choosePort(service *corev1.Service, wanted string) (corev1.ServicePort, error) {
	number, _ := strconv.Atoi(wanted) // no port has the number zero
	var ports []corev1.ServicePort
	for _, port := range service.Spec.Ports {
		switch {
		case port.Protocol != "" && port.Protocol != corev1.ProtocolTCP:
		case wanted == "" && port.Name == "http",
			wanted != "" && strings.EqualFold(port.Name, wanted),
			int(port.Port) == number && strconv.Itoa(number) == wanted:
			return port, nil
		case len(ports) < maxNamedPorts:
			ports = append(ports, port)
		}
	}
	if wanted == "" && len(ports) == 1 {
		return ports[0], nil
	}

	var offered []string
	for _, port := range ports {
		offered = append(offered, strings.TrimPrefix(fmt.Sprintf("%s:%d", port.Name, port.Port), ":"))
	}
	var err error
	switch offers := strings.Join(offered, ", "); {
	case len(ports) == 0:
		err = errors.New("the Service has no TCP port; add one to spec.ports")
	case wanted == "":
		err = fmt.Errorf("the Service has several ports and none named http; "+
			"set gateway/port to the name or number of one of %s", offers)
	default:
		err = fmt.Errorf("the Service has no such TCP port; it offers %s", offers)
	}
	return corev1.ServicePort{}, err
}
