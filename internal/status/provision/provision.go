// Package provision gives each Gateway that is not shared a way in: a Service in its own namespace,
// whose EndpointSlices lead to ports that the gateway's pods have opened for it.
package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate/gatewayapi"
)

// installLabel marks what one controller has made.
const installLabel = "gateway.internal/install"

// ErrWaiting means that a step has been taken, or something is yet to be read. Changed is called once there is news.
var ErrWaiting = errors.New("its Service is being set up")

// Config configures a Provisioner.
type Config struct {
	Client *kube.Client
	// Install is the name that the replicas share.
	Install string
	// Main is the Service that selects the gateway's pods.
	Main routes.Object
	// Namespaces, if any, are the only ones with Gateways.
	Namespaces []string
	// MayWrite is asked before each write.
	MayWrite func(context.Context) error
	// Changed is called when a Gateway may need another Provide.
	Changed func()
	Log     *slog.Logger
}

// A Provisioner compares with what it has seen of the cluster, so it makes no call while all is well.
type Provisioner struct {
	Config
	main       *seen[*corev1.Service]
	mainSlices *seen[*discoveryv1.EndpointSlice]
	targets    *seen[*corev1.ConfigMap]
	services   *seen[*corev1.Service]
	slices     *seen[*discoveryv1.EndpointSlice]
}

// Start follows the cluster until ctx ends. The group waits for that.
func Start(ctx context.Context, running *sync.WaitGroup, c Config) *Provisioner {
	f := following{ctx, running, c.Log, c.Changed}
	home, ours := []string{c.Main.Namespace}, installLabel+"="+c.Install
	namespaces := c.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	return &Provisioner{
		Config:     c,
		main:       follow(f, c.Client.Services, home, c.Main.Name, ""),
		mainSlices: follow(f, c.Client.EndpointSlices, home, "", discoveryv1.LabelServiceName+"="+c.Main.Name),
		targets:    follow(f, c.Client.ConfigMaps, home, c.Install, ""),
		services:   follow(f, c.Client.Services, namespaces, "", ours),
		slices:     follow(f, c.Client.EndpointSlices, namespaces, "", ours),
	}
}

// MainService returns the Service that selects the gateway's pods, or nil. It fails until that has been read.
func (p *Provisioner) MainService() (*corev1.Service, error) {
	return p.main.get(p.Main), p.main.unread()
}

// Provided lists the Gateways that have something, which may have gone while no replica ran.
func (p *Provisioner) Provided() []routes.Object {
	gateways := p.gatewaysWithPorts()
	for _, service := range p.services.all() {
		gateways = append(gateways, gatewayOf(service))
	}
	for _, slice := range p.slices.all() {
		gateways = append(gateways, gatewayOf(slice))
	}
	return slices.DeleteFunc(gateways, func(name routes.Object) bool { return name.Name == "" })
}

// gatewayOf returns the Gateway that owns an object. The name is empty if none does.
func gatewayOf(object metav1.Object) routes.Object {
	name := routes.Object{Namespace: object.GetNamespace()}
	if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == routes.KindGateway {
		name.Name = owner.Name
	}
	return name
}

func (p *Provisioner) unread() error {
	return cmp.Or(p.main.unread(), p.mainSlices.unread(), p.targets.unread(), p.services.unread(), p.slices.unread())
}

// Provide brings a Gateway's objects in line with its needs. It returns the Service as it is, if there is one,
// even with an error. A Gateway with no needs or no usable port keeps its Service, and so its address.
func (p *Provisioner) Provide(
	ctx context.Context, gateway *gatewayv1.Gateway, needs *gatewayapi.Needs,
) (*corev1.Service, error) {
	name := routes.Object{Namespace: gateway.Namespace, Name: gateway.Name}
	current := p.services.get(routes.Object{Namespace: name.Namespace, Name: serviceName(gateway)})
	if err := p.unread(); err != nil {
		return current, err
	}
	if needs == nil || len(needs.Ports) == 0 {
		return current, p.keepUp(ctx, current)
	}
	main := p.main.get(p.Main)
	if main == nil {
		return current, fmt.Errorf("the Service %s is missing; correct --publish-service", p.Main)
	}
	targets, err := p.assignPorts(ctx, name, needs.Ports)
	if err != nil {
		return current, err
	}
	service := p.serviceFor(gateway, needs, targets, main)
	// The slices come first, so that an address never leads nowhere.
	if err := p.writeSlices(ctx, service); err != nil {
		return current, err
	}
	if err := p.writeService(ctx, service, current); err != nil {
		return current, err
	}
	return current, p.freePortsBut(ctx, name, needs.Ports)
}

// keepUp leaves a Service as it is, but for its endpoints, whose former addresses other pods may get.
func (p *Provisioner) keepUp(ctx context.Context, service *corev1.Service) error {
	if service == nil {
		return nil
	}
	return p.writeSlices(ctx, service)
}

// Withdraw removes all that a Gateway has.
func (p *Provisioner) Withdraw(ctx context.Context, gateway routes.Object) error {
	if err := p.deleteAll(ctx, gateway); err != nil {
		return err
	}
	return p.freePortsBut(ctx, gateway, nil)
}

func (p *Provisioner) deleteAll(ctx context.Context, gateway routes.Object) error {
	for _, s := range p.services.all() {
		if gatewayOf(s) != gateway || s.DeletionTimestamp != nil {
			continue
		}
		if err := p.write(ctx, func() error { return p.Client.Services.Delete(ctx, s.Namespace, s.Name) }); err != nil {
			return err
		}
	}
	for _, s := range p.slices.all() {
		if gatewayOf(s) != gateway || s.DeletionTimestamp != nil {
			continue
		}
		err := p.write(ctx, func() error { return p.Client.EndpointSlices.Delete(ctx, s.Namespace, s.Name) })
		if err != nil {
			return err
		}
	}
	return nil
}

// write makes one call. It then waits to see the change, so that it is not made twice.
func (p *Provisioner) write(ctx context.Context, call func() error) error {
	if err := p.MayWrite(ctx); err != nil {
		return err
	}
	switch err := call(); {
	case err == nil, apierrors.IsConflict(err), kube.IsNamespaceDeleted(err): // in the last, the Gateway is going too
		return ErrWaiting
	case apierrors.IsForbidden(err):
		return fmt.Errorf("attach its routes to a shared Gateway, or let the gateway write Services, "+
			"as the chart's gatewayAPI.manageServices does: %w", err)
	default:
		return err
	}
}
