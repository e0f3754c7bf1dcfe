//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func installWithGatewayAPI(t *testing.T, c *rig.Cluster, values string, replicas int) []*rig.Gateway {
	return c.InstallChart("url="+home+",oidc.issuer="+newProvider(t).Issuer+",oidc.clientID=gateway,allow.anyone=true,"+
		"drain.delaySeconds=1,gatewayAPI.enabled=true"+values, replicas)
}

// awaitObject waits until the API's JSON for a manifest has the parts.
func awaitObject(t *testing.T, c *rig.Cluster, manifest string, parts ...string) {
	t.Helper()
	kit.Eventually(t, func() error { return kit.Lacks(c.Get(rig.Objects(manifest)[0].Path()), parts...) })
}

// addressOf waits until a Gateway is programmed.
func addressOf(t *testing.T, c *rig.Cluster, manifest string) (address string) {
	t.Helper()
	kit.Eventually(t, func() error {
		status := kit.Must(rig.Read[gatewayv1.Gateway](c, rig.Objects(manifest)[0].Path())).Status
		if !meta.IsStatusConditionTrue(status.Conditions, "Programmed") {
			return fmt.Errorf("the conditions are %+v", status.Conditions)
		}
		address = status.Addresses[0].Value
		return nil
	})
	return address
}

// writes counts all that the API server has been asked to write of what the gateway may.
func writes(c *rig.Cluster) (sum float64) {
	isWrite := regexp.MustCompile(
		`^apiserver_request_total.*(gateway.networking|"(services|configmaps|endpointslices)").*` +
			`verb="(PUT|PATCH|APPLY|POST|DELETE)"`,
	)
	for line := range strings.Lines(c.Get("/metrics")) {
		if isWrite.MatchString(line) {
			sum += kit.Metric(line, "apiserver_request_total")
		}
	}
	return sum
}

func TestGatewayAPIsDefinitionsMayComeAfterTheGateway(t *testing.T) {
	c := rig.NewCluster(t)
	c.Apply(rig.Namespace("gateway") + app(t, "site", "prefix: /site", "auth: none"))
	g := serve(t, nil, "--kubeconfig", c.Kubeconfig, "--gateway-api", "--publish-address", "lb.example.com")
	b := kit.NewBrowser(t)
	b.Get(home + "/site").Want(http.StatusOK)
	g.Log.Await(t, "apply its CustomResourceDefinition", "kind=HTTPRoute")

	shared := kit.SharedGateway(kit.Listener("http", "HTTP", "80"))
	own := kit.Gateway("own", kit.Listener("http", "HTTP", "80"))
	c.WithGatewayAPI("standard").Apply(kit.GatewayClass + shared + own +
		kit.HTTPRoute("site", "apps.example.com", kit.Rule("/route", "site"), "auth: none"))
	b.Await(home+"/route", http.StatusOK)
	kit.Equal(t, "address", addressOf(t, c, shared), "lb.example.com")
	awaitObject(t, c, own, "start the gateway with --publish-service")
	kit.Omits(t, g.Log.String(), "level=ERROR")
}

func TestStatusTellsOfMistakesAndIsWrittenOnlyWhenItDiffers(t *testing.T) {
	c := rig.NewCluster(t).WithGatewayAPI("standard").WithLoadBalancer()
	replicas := installWithGatewayAPI(t, c, "", 2)
	route := func(name string, annotations ...string) string {
		return kit.HTTPRoute(name, "apps.example.com", kit.Rule("/"+name, "site"), annotations...)
	}
	foreign := kit.Route("HTTPRoute", "foreign", "theirs", "", kit.Rule("/", "site"))
	c.Apply(app(t, "site") + foreign + route("good", "auth: none") + route("typo", "alow-groups: ops") +
		route("advised", "icon: none"))
	shared := kit.SharedGateway()
	address := addressOf(t, c, shared)
	awaitObject(t, c, route("good"), `"reason":"Accepted","status":"True"`)
	kit.NewBrowser(t).Via("80", address+":80").Await(home+"/good", http.StatusOK)
	awaitObject(t, c, route("typo"), "gateway/allow-groups", `"status":"False","type":"Accepted"`)
	awaitObject(t, c, route("advised"), "gateway/icon", `"type":"gateway.internal/Problems"`,
		`"status":"True","type":"Accepted"`)
	awaitObject(t, c, shared, `"attachedRoutes":2`)
	awaitEvents(t, c, "HTTPRoute default/typo")
	kit.Omits(t, c.Get(rig.Objects(foreign)[0].Path()), `"status":{`)

	// Another controller's entry stays when ours changes, and when it goes.
	const theirs = `{"parentRef": {"name": "theirs"}, "controllerName": "other.example/theirs", "conditions": [
		{"type": "Accepted", "status": "True", "reason": "Theirs", "message": "",
		"lastTransitionTime": "2020-01-01T00:00:00Z"}]}`
	c.Call("PATCH", rig.Objects(route("typo"))[0].Path()+"/status", `{"status": {"parents": [`+theirs+`]}}`).
		Want(http.StatusOK)
	awaitObject(t, c, route("typo"), `"reason":"Theirs"`, "gateway.internal/gateway")
	c.Apply(kit.Route("HTTPRoute", "typo", "theirs", "", kit.Rule("/", "site")))
	kit.Eventually(t, func() error {
		parents := kit.Must(rig.Read[gatewayv1.HTTPRoute](c, rig.Objects(route("typo"))[0].Path())).Status.Parents
		return kit.Differ("entries", fmt.Sprint(len(parents), parents[0].ControllerName), "1other.example/theirs")
	})

	// A new replica finds nothing to write. The one route that is then added shows that it has looked.
	for _, g := range replicas {
		kit.Equal(t, "exit status", g.Stop(), 0)
	}
	c.Call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/gateway/leases", "").Want(http.StatusOK)
	before := writes(c)
	c.RunChart(t, "gateway", replicas[0].Rendered, rig.PodIP())
	c.Apply(route("last"))
	awaitObject(t, c, route("last"), `"reason":"Accepted"`)
	awaitObject(t, c, shared, `"attachedRoutes":3`)
	kit.Equal(t, "writes: the route, its status and the Gateway's", writes(c)-before, 3)
}

func TestWithoutTheOptInAGatewayOfItsOwnSaysWhatIsMissing(t *testing.T) {
	c := rig.NewCluster(t).WithGatewayAPI("standard")
	g := installWithGatewayAPI(t, c, "", 1)[0]
	g.MayLackRights = true
	own := kit.Gateway("own", kit.Listener("http", "HTTP", "80"))
	c.Apply(own)
	awaitObject(t, c, own, `"reason":"NoResources"`, "gatewayAPI.manageServices")
}

func servicesOf(c *rig.Cluster, gateway string) []corev1.Service {
	path := "/api/v1/services?labelSelector=" + gatewayv1.GatewayNameLabelKey + "=" + gateway
	return kit.Must(rig.Read[corev1.ServiceList](c, path)).Items
}

func TestAGatewaysServiceFollowsItAndGoesWithIt(t *testing.T) {
	c := rig.NewCluster(t).WithGatewayAPI("standard").WithLoadBalancer()
	replicas := installWithGatewayAPI(t, c, ",gatewayAPI.manageServices=true,gatewayAPI.auth=none", 2)
	web, more := kit.Listener("web", "HTTP", "80"), kit.Listener("more", "HTTP", "81")
	own := func(infrastructure string, listeners ...string) string {
		return strings.Replace(kit.Gateway("team/own", listeners...), "spec: {",
			"spec: {infrastructure: {"+infrastructure+"}, ", 1)
	}
	site := app(t, "team/site") + kit.Route("HTTPRoute", "team/site", "team/own", "", kit.Rule("/", "site"))
	c.Apply(rig.Namespace("team") + site + own(`annotations: {gateway/prefix: /loop, lb.example/size: big}`, web, more))
	address, b := addressOf(t, c, own("")), kit.NewBrowser(t)
	b.Get("http://" + address + ":81/").Want(http.StatusOK)
	service := servicesOf(c, "own")[0]
	kit.Equal(t, "namespace and selector", fmt.Sprint(service.Namespace, service.Spec.Selector), "teammap[]")
	kit.Equal(t, "annotations", service.Annotations["lb.example/size"]+service.Annotations["gateway/prefix"], "big")
	for _, g := range replicas {
		b.Await(fmt.Sprint("http://", g.IP(), ":", service.Spec.Ports[1].TargetPort.IntVal), http.StatusOK)
	}

	c.Apply(kit.Gateway("team/own", web))
	kit.Eventually(t, func() error {
		now := servicesOf(c, "own")[0]
		return kit.Differ("ports and size", fmt.Sprint(len(now.Spec.Ports), now.Annotations["lb.example/size"]), "1")
	})
	kit.Equal(t, "address", addressOf(t, c, own("")), address)

	c.Call("DELETE", "/api/v1/namespaces/team/services/"+service.Name, "").Want(http.StatusOK)
	kit.Eventually(t, func() error {
		return kit.Differ("it is made again", len(servicesOf(c, "own")), 1)
	})

	// With no class, it keeps its Service, which still follows the replicas.
	set := kit.OfGatewayAPI("ListenerSet", "team/set", "parentRef: {name: own}, listeners: ["+more+"]")
	c.Apply(kit.WithListenerSets(kit.Gateway("team/own", web)) + set)
	awaitObject(t, c, set, "accepted by gateway.internal/gateway")
	c.Delete(kit.GatewayClass)
	awaitObject(t, c, set, "ParentNotAccepted")
	c.SetReplicas(replicas[1])
	kit.Eventually(t, func() error {
		slice := c.Get("/apis/discovery.k8s.io/v1/namespaces/team/endpointslices/" + service.Name + "-ipv4")
		return kit.Differ("the former replica is listed", strings.Contains(slice, `"`+replicas[0].IP()+`"`), false)
	})

	// No garbage collector runs here.
	c.Delete(own(""))
	kit.Eventually(t, func() error {
		left := c.Get("/api/v1/namespaces/team/services") +
			c.Get("/apis/discovery.k8s.io/v1/namespaces/team/endpointslices") +
			c.Get("/api/v1/namespaces/gateway/configmaps")
		isLeft := strings.Contains(left, service.Name) || strings.Contains(left, "team/own")
		return kit.Differ("something is left", isLeft, false)
	})
}

// A crowd sends signed-in requests, each with one attempt, and counts which backend answers.
type crowd struct {
	answers sync.Map // an *atomic.Int64 by backend
	stopped atomic.Bool
	running sync.WaitGroup
}

func (c *crowd) count(backend string) *atomic.Int64 {
	count, _ := c.answers.LoadOrStore(backend, &atomic.Int64{})
	return count.(*atomic.Int64)
}

func (c *crowd) join(t *testing.T, address, cookies string) {
	b := kit.NewBrowser(t).Via("80", address+":80")
	c.running.Go(func() {
		for n := 0; !c.stopped.Load(); n++ {
			reply := b.Do(http.MethodPost, home+"/shop", strings.NewReader("order"), cookies)
			if err := reply.Unless(http.StatusOK); err != nil {
				t.Error(err)
				return
			}
			c.count(reply.Seen().Backend).Add(1)
			if n%20 == 0 { // so that the load balancer picks a replica again
				b.Client.CloseIdleConnections()
			}
		}
	})
}

// awaitShare waits for a run of requests in which the new backend has about so many in a hundred.
func (c *crowd) awaitShare(t *testing.T, percent int64) {
	t.Helper()
	const run = 400
	kit.Eventually(t, func() error {
		oldBefore, newBefore := c.count("old").Load(), c.count("new").Load()
		var all, got int64
		kit.Eventually(t, func() error {
			got = c.count("new").Load() - newBefore
			all = c.count("old").Load() - oldBefore + got
			return kit.Differ("enough requests", all >= run, true)
		})
		off, allowed := 100*got-percent*all, min(percent, 100-percent, 5)*all
		return kit.Differ(fmt.Sprintf("%d in %d is near %d%%", got, all, percent), max(off, -off) <= allowed, true)
	})
}

func TestWeightsShiftUnderLoadOnTwoReplicasAndNoRequestIsLost(t *testing.T) {
	c := rig.NewCluster(t).WithGatewayAPI("standard").WithLoadBalancer().WithControllers()
	replicas := installWithGatewayAPI(t, c, ",gatewayAPI.manageServices=true", 2)
	route := func(percent int64) string {
		return kit.OfGatewayAPI("HTTPRoute", "shop", fmt.Sprintf(`hostnames: [apps.example.com],
  parentRefs: [{namespace: gateway, name: gateway}, {name: own}],
  rules: [{matches: [{path: {value: /shop}}],
  backendRefs: [{name: old, port: 80, weight: %d}, {name: new, port: 80, weight: %d}]}]`, 100-percent, percent),
			"allow-groups: staff")
	}
	web := kit.Listener("web", "HTTP", "80")
	c.Apply(rig.Service("old", "old") + rig.Service("new", "new") + kit.Gateway("own", web) + route(0))
	oldPods := c.Pod("old", echo(t, "old")) + c.Pod("old", echo(t, "old"))
	firstNew := c.Pod("new", echo(t, "new"))
	c.Pod("new", echo(t, "new"))
	addresses := []string{addressOf(t, c, kit.SharedGateway()), addressOf(t, c, kit.Gateway("own"))}
	b := kit.NewBrowser(t).Via("80", addresses[0]+":80")
	b.SignIn(home+"/_oauth/start?rd=/_oauth/userinfo", "viewer").Want(http.StatusOK)
	for _, g := range replicas {
		g.Log.Await(t, "Gateway default/own:80")
		b.Via("80", g.IP()+":8080").Await(home+"/shop", http.StatusOK)
	}

	var load crowd
	defer load.running.Wait()
	defer load.stopped.Store(true)
	for i := range 16 {
		load.join(t, addresses[i%2], b.Cookies(home))
	}
	load.awaitShare(t, 0)
	for _, percent := range []int64{10, 50} {
		c.Apply(route(percent))
		load.awaitShare(t, percent)
	}

	// Meanwhile a pod is replaced, a listener is added, and so is a replica in place of another.
	c.Pod("new", echo(t, "new"))
	c.Delete(firstNew)
	c.Apply(kit.Gateway("own", web, kit.Listener("more", "HTTP", "81")))
	next := c.RunChart(t, "gateway", replicas[0].Rendered, rig.PodIP())
	c.SetReplicas(replicas[1], next)
	next.Await(func() error { return kit.Differ("it has traffic", next.Metric("gateway_requests_total") > 100, true) })
	kit.Eventually(t, func() error {
		slices := c.Get("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices")
		return kit.Differ("the former replica is listed", strings.Contains(slices, `"`+replicas[0].IP()+`"`), false)
	})
	kit.Equal(t, "exit status", replicas[0].Stop(), 0)

	for _, percent := range []int64{90, 100} {
		c.Apply(route(percent))
		load.awaitShare(t, percent)
	}
	c.Delete(oldPods + rig.Service("old", "old"))
	load.awaitShare(t, 100)
}

func TestANamespaceThatIsBeingDeletedIsNotTakenForMissingRights(t *testing.T) {
	c := rig.NewCluster(t).WithGatewayAPI("standard").WithLoadBalancer()
	web := kit.Listener("web", "HTTP", "80")
	c.Apply(rig.Namespace("going") + kit.Gateway("going/own", web) + kit.Service("going/typo", "prefx: /typo"))
	c.Call("DELETE", "/api/v1/namespaces/going", "").Want(http.StatusOK) // no controller finishes that here
	kit.Eventually(t, func() error {
		return c.Call("POST", "/api/v1/namespaces/going/configmaps", `{"metadata": {"generateName": "probe"}}`).
			Unless(http.StatusForbidden)
	})
	g := installWithGatewayAPI(t, c, ",gatewayAPI.manageServices=true", 1)[0]
	g.Log.Await(t, "gateway/prefx", "going/own:80")

	staying := kit.Gateway("own", web)
	c.Apply(staying + kit.Service("typo", "prefx: /other"))
	addressOf(t, c, staying)
	awaitEvents(t, c, "default/typo")
	g.Stop() // so that the log is complete
	kit.Omits(t, g.Log.String(), "forbidden", "could not be written", "cannot be brought up to date")
}
