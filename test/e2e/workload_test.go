//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// This suite follows the phases of the test of Sidero Omni's workload proxy, but
// gives each request one attempt.

const (
	omni             = "omni-kube-service-exposer.sidero.dev/"
	parallelRequests = 128
	parallelRoutes   = 8
	iconSVG          = `<svg xmlns="http://www.w3.org/2000/svg"/>`
)

// A workload is a Deployment: four pod addresses on which nginx serves its name.
type workload struct {
	cluster *rig.Cluster
	name    string
	ips     []string
	pods    string // the manifests of those that exist
}

func (w *workload) scale(replicas int) {
	w.cluster.Delete(w.pods)
	w.pods = ""
	for _, ip := range w.ips[:replicas] {
		w.pods += w.cluster.Pod(w.name, ip)
	}
}

// An exposed Service has one route or two.
type exposed struct {
	*workload
	service  string
	ports    []int
	explicit bool
	hosts    []string // by port, as the portal gives them
}

func (e *exposed) title(port int) string { return fmt.Sprint(e.service, "-", port) }

// annotations returns those that make its routes, and the rest.
func (e *exposed) annotations(useOmni bool) (making, rest []string) {
	var icon bytes.Buffer
	zip := gzip.NewWriter(&icon)
	kit.Must(zip.Write([]byte(iconSVG)))
	kit.Check(zip.Close())
	encoded := base64.StdEncoding.EncodeToString(icon.Bytes())
	if !useOmni {
		for _, port := range e.ports {
			alias := fmt.Sprintf("{name}-%d", port)
			if e.explicit {
				alias = "named-" + e.service
			}
			making = append(making,
				fmt.Sprintf("subdomain.p%d: %s", port, alias),
				fmt.Sprintf("title.p%d: %s", port, e.title(port)))
		}
		return making, []string{"icon: " + encoded}
	}
	for _, port := range e.ports {
		rest = append(rest, fmt.Sprintf("%slabel-%d: %s", omni, port, e.title(port)))
	}
	rest = append(rest, omni+"icon: "+encoded)
	if e.explicit {
		rest = append(rest, omni+"prefix: Named-"+e.service)
	}
	return []string{omni + "port: " + strings.ReplaceAll(strings.Trim(fmt.Sprint(e.ports), "[]"), " ", ":http,")}, rest
}

type workloadSuite struct {
	t        *testing.T
	useOmni  bool
	services []*exposed
	admin    string
	browser  *kit.Browser
	cookies  map[string]string // by host
}

func (s *workloadSuite) expose(services []*exposed, on bool) {
	for _, e := range services {
		making, rest := e.annotations(s.useOmni)
		if on {
			rest = append(rest, making...)
		}
		e.cluster.Apply(rig.Service(e.service, e.name, rest...))
	}
}

// awaitTable waits until the gateway shows so many routes, with so many endpoints between them.
func (s *workloadSuite) awaitTable(routes, endpoints int) {
	s.t.Helper()
	kit.Eventually(s.t, func() error {
		var dump struct {
			Routes   []struct{ Endpoints int }
			Problems []struct{ Message string }
		}
		kit.Check(json.Unmarshal([]byte(s.browser.Get(s.admin+"/debug/routes").Body), &dump))
		sum := 0
		for _, route := range dump.Routes {
			sum += route.Endpoints
		}
		return kit.Differ("routes, endpoints and problems",
			fmt.Sprint(len(dump.Routes), sum, dump.Problems), fmt.Sprint(routes, endpoints, " []"))
	})
}

// readPortal learns each route's host, and checks its label and icon.
func (s *workloadSuite) readPortal() {
	page := s.browser.Visit(home + "/").Want(http.StatusOK).Body
	icon := base64.StdEncoding.EncodeToString([]byte(iconSVG))
	kit.Equal(s.t, "icons", strings.Count(strings.ReplaceAll(page, "&#43;", "+"), icon), 120)
	hosts := map[string]string{}
	for _, card := range regexp.MustCompile(`(.*) http://(.*?)/`).FindAllStringSubmatch(kit.Cards(page), -1) {
		hosts[card[1]] = card[2]
	}
	for _, e := range s.services {
		for i, port := range e.ports {
			host := hosts[e.title(port)]
			if len(e.hosts) == i {
				e.hosts = append(e.hosts, host)
				s.browser.Visit("http://" + host + "/").Want(http.StatusOK)
				s.cookies[host] = s.browser.Cookies("http://" + host)
			}
			kit.Equal(s.t, "the host of "+e.title(port), host, e.hosts[i])
			kit.Equal(s.t, host+" is as asked", host == "named-"+e.service+".apps.example.com", e.explicit)
		}
	}
}

func (s *workloadSuite) probe(services []*exposed, status int) {
	s.t.Helper()
	client := kit.NewBrowser(s.t)
	client.Client.Jar = nil
	defer client.Client.CloseIdleConnections()
	var routes errgroup.Group
	routes.SetLimit(parallelRoutes)
	for _, e := range services {
		for _, host := range e.hosts {
			routes.Go(func() error {
				var requests errgroup.Group
				requests.Go(func() error { return client.Get(home+"/", "Host: "+host).Unless(http.StatusSeeOther) })
				body := map[int]string{http.StatusOK: "I am " + e.name + "."}[status]
				for range parallelRequests {
					requests.Go(func() error { return client.Get(home+"/", "Host: "+host, s.cookies[host]).Unless(status, body) })
				}
				return requests.Wait()
			})
		}
	}
	if err := routes.Wait(); err != nil {
		s.t.Fatal(err)
	}
}

func TestWorkloadProxyAcrossTwoClusters(t *testing.T) {
	clusters := map[string]*rig.Cluster{
		"east": rig.NewCluster(t).WithControllers(),
		"west": rig.NewCluster(t).WithControllers(),
	}
	var workloads []*workload
	var servers string
	for _, cluster := range []string{"east", "west"} {
		for i := range 5 {
			w := &workload{
				cluster: clusters[cluster],
				name:    fmt.Sprint(cluster, i),
				ips:     []string{rig.PodIP(), rig.PodIP(), rig.PodIP(), rig.PodIP()},
			}
			servers += fmt.Sprintf("server { listen %s:8080 backlog=4096; return 200 'I am %s.'; }\n",
				strings.Join(w.ips, ":8080 backlog=4096; listen "), w.name)
			workloads = append(workloads, w)
		}
	}
	rig.Start(t, rig.Nginx(t, servers)...).AwaitPort(workloads[9].ips[3] + ":8080")
	p := newProvider(t)
	for name, useOmni := range map[string]bool{"gateway annotations": false, "Omni's annotations": true} {
		t.Run(name, func(t *testing.T) { runWorkloadPhases(t, clusters, workloads, p, useOmni) })
	}
}

func runWorkloadPhases(
	t *testing.T, clusters map[string]*rig.Cluster, workloads []*workload, p *rig.Provider, useOmni bool,
) {
	s := &workloadSuite{t: t, useOmni: useOmni, admin: "http://127.0.0.1:9090", cookies: map[string]string{}}
	var scaled, half []*exposed
	for i, w := range workloads {
		w.scale(4)
		for j := range 11 {
			e := &exposed{
				workload: w,
				service:  fmt.Sprint(w.name, "-", j),
				ports:    []int{12345 + i*10 + j},
				explicit: j%2 == 0 && j < 10,
			}
			if j == 10 {
				e.ports = []int{20000 + 2*i, 20001 + 2*i}
			}
			s.services = append(s.services, e)
			if i%5%2 == 0 {
				scaled = append(scaled, e)
			}
			if j < 6 {
				half = append(half, e)
			}
		}
	}
	s.expose(s.services, true)
	folder := t.TempDir()
	turnOn := func(name string) { kit.WriteFile(folder, name+".yaml", kit.ReadFile(clusters[name].Kubeconfig)) }
	turnOn("east")
	turnOn("west")
	command := []string{
		binary, "serve", "--url", home, "--listen", "127.0.0.1:80", "--cookie-secret", rig.CookieSecret,
		"--no-cluster", "--clusters", folder, "--omni-annotations=" + fmt.Sprint(useOmni),
	}
	rig.Start(t, slices.Concat(command, p.Flags())...).AwaitStatus(s.admin+"/readyz", http.StatusOK)
	s.browser = signedIn(t, "admin")

	s.awaitTable(120, 480)
	s.readPortal()
	s.probe(s.services, http.StatusOK)
	kit.Contains(t, s.browser.Get(s.admin+"/metrics").Body,
		`gateway_routes{cluster="west"} 60`, `route="east:default/east0-0.`)

	scale := func(replicas int) {
		for i, w := range workloads {
			if i%5%2 == 0 {
				w.scale(replicas)
			}
		}
		s.awaitTable(120, 48*4+72*replicas)
	}
	scale(0)
	s.probe(scaled, map[bool]int{true: http.StatusBadGateway, false: http.StatusServiceUnavailable}[useOmni])
	scale(1)
	s.probe(s.services, http.StatusOK)

	kit.Check(os.Remove(folder + "/east.yaml"))
	s.awaitTable(60, 132)
	s.probe(s.services[:4], http.StatusNotFound)
	s.probe(s.services[55:59], http.StatusOK)
	turnOn("east")
	s.awaitTable(120, 264)
	s.probe(s.services[:4], http.StatusOK)

	s.expose(half, false)
	s.awaitTable(60, 132)
	s.probe(half, http.StatusNotFound)
	s.expose(half, true)
	s.awaitTable(120, 264)
	s.readPortal()
	s.probe(half, http.StatusOK)
}

func TestADeadClusterHoldsUpNothing(t *testing.T) {
	alive, dead, p, folder := rig.NewCluster(t), rig.NewCluster(t), newProvider(t), t.TempDir()
	alive.Apply(app(t, "here", "prefix: /here"))
	dead.Apply(app(t, "there", "prefix: /there") + kit.Service("typo", "prefx: /typo"))
	dead.Server.Kill()
	kit.WriteFile(folder, "far.kubeconfig", kit.ReadFile(dead.Kubeconfig))
	kit.WriteFile(folder, "notes", "not a kubeconfig")
	g := serve(t, p, "--kubeconfig", alive.Kubeconfig, "--clusters", folder)
	b := signedIn(t, "admin")
	b.Get(home + "/here").Want(http.StatusOK)
	b.Get(home+"/there").Want(http.StatusServiceUnavailable, "not known yet")
	kit.NewBrowser(t).Get(home + "/there").Want(http.StatusSeeOther)
	kit.Contains(t, b.Get(g.Admin+"/metrics").Body, `gateway_watch_up{cluster="far",source="routes"} 0`)

	dead.StartServer()
	b.Await(home+"/there", http.StatusOK)
	b.Get(home + "/nothing").Want(http.StatusNotFound)
	awaitEvents(t, dead, "default/typo")
	g.AwaitMetric(`gateway_route_problems{cluster="far"`, 1)
	g.Log.Await(t, "Service default/typo in cluster far", "/notes")
}
