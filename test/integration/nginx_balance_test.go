package integration

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// pods returns a Service with so many Echo pods, and their addresses.
func pods(t *testing.T, name string, count int) (addresses []string) {
	for i := range count {
		addresses = append(addresses, backend(t, kit.Echo(fmt.Sprint(name, i))))
	}
	return addresses
}

// spread counts which backends answer so many requests.
func (s *stack) spread(count int, address string, headers ...string) map[string]int {
	b, seen := s.through(s.browser()), map[string]int{}
	b.Client.Jar = nil
	for range count {
		seen[b.Get(s.url(address), headers...).Seen().Backend]++
	}
	return seen
}

func TestNginxCanaries(t *testing.T) {
	t.Parallel()
	pair := func(name string, primary []string, canary ...string) string {
		return ing(t, name, name+".test", "/", primary...) +
			ing(t, name+"-canary", name+".test", "/", append(canary, "canary: true")...)
	}
	s := moved(t, pair("a", nil, "canary-by-header: X-C", "canary-by-cookie: c", "canary-weight: 100")+
		pair("b", nil, "canary-by-header: X-C", "canary-by-header-value: yes", "canary-by-header-pattern: .")+
		pair("c", nil, "canary-by-header: X-C", "canary-by-header-pattern: e.$")+
		pair("d", nil, "canary-weight: 250", "canary-weight-total: 1000")+
		ing(t, "d-later", "d.test", "/", "canary: true", "canary-weight: 100")+
		pair("e", []string{"whitelist-source-range: 192.0.2.1"}, "canary-weight: 100")+
		pair("f", []string{"affinity: cookie"}, "canary-weight: 50", "whitelist-source-range: 192.0.2.1")+
		ing(t, "g", "g.test", "/")+kit.Service("empty")+
		kit.NginxIngress("empty", "g.test", "/", "canary: true", "canary-weight: 100")+
		ing(t, "other/thief", "g.test", "/", "canary: true", "canary-weight: 100")+
		ing(t, "alone", "h.test", "/", "canary: true"))
	for _, c := range [][]string{
		{"a", "a.test/", "X-C: never", "Cookie: c=always"}, {"a-canary", "a.test/", "X-C: always", "Cookie: c=never"},
		{"a", "a.test/", "X-C: other", "Cookie: c=never"}, {"a-canary", "a.test/"},
		{"b-canary", "b.test/", "X-C: yes"}, {"b", "b.test/", "X-C: always"},
		{"c-canary", "c.test/", "X-C: yes"}, {"c", "c.test/", "X-C: YES"},
	} {
		kit.Equal(t, fmt.Sprint(c), s.get(c[1], c[2:]...).Seen().Backend, c[0])
	}
	shares := s.spread(400, "d.test/")
	kit.Between(t, "the canary's share", shares["d-canary"], 50, 150)
	kit.Equal(t, "a later canary's", shares["d-later"], 0)
	s.lands("e.test/ 403", "g.test/ g", "h.test/ 404")
	for range 6 {
		first := s.get("f.test/")
		cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
		kit.Equal(t, "on its side", s.spread(10, "f.test/", "Cookie: "+cookie)[first.Seen().Backend], 10)
	}
	s.log.Await(t, "Ingress other/thief", "gets no traffic")
}

func TestAffinityHoldsAcrossReplicasAndScaling(t *testing.T) {
	t.Parallel()
	addresses := pods(t, "pod", 6)
	manifests := func(addresses []string) string {
		all := kit.Service("ours", "host: ours.test", "auth: none", "affinity: cookie") + kit.Endpoints("ours", addresses...)
		for name, mode := range map[string]string{"kept": "persistent", "balanced": "balanced"} {
			all += kit.Service(name) + kit.Endpoints(name, addresses...) +
				kit.NginxIngress(name, name+".test", "/", "affinity: cookie", "affinity-mode: "+mode, "upstream-hash-by: x")
		}
		return all
	}
	s := moved(t, manifests(addresses[:3]))
	other := s.replica(asNginx...)
	type visitor struct{ address, cookie, pod string }
	var visitors []visitor
	for i := range 120 {
		address := []string{"ours.test/", "kept.test/", "balanced.test/"}[i%3]
		first := s.get(address)
		cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
		v := visitor{address, "Cookie: " + cookie, first.Seen().Backend}
		kit.Equal(t, "at the other replica", other.get(address, v.cookie).Has("Set-Cookie:").Seen().Backend, v.pod)
		visitors = append(visitors, v)
	}
	s.apply(manifests(addresses[1:]))
	kit.Eventually(t, func() error { return kit.Differ("pods", len(s.spread(50, "kept.test/")), 5) })
	movedOn := map[string]int{}
	for _, v := range visitors {
		reply := s.get(v.address, v.cookie)
		if v.pod == "pod0" && v.address != "balanced.test/" {
			kit.Contains(t, reply.Header.Get("Set-Cookie"), "HttpOnly")
		} else if v.pod != "pod0" && reply.Seen().Backend != v.pod {
			movedOn[v.address]++
		}
	}
	kit.Equal(t, "moved from a pod that is still there", movedOn["ours.test/"]+movedOn["kept.test/"], 0)
	kit.Between(t, "rebalanced", movedOn["balanced.test/"], 1, 39)
}

func TestNginxAffinityCookieAndHashing(t *testing.T) {
	t.Parallel()
	addresses := pods(t, "pod", 6)
	hashed := func(name string, keys ...string) string {
		return kit.Service(name) + kit.Endpoints(name, addresses...) + kit.NginxIngress(name, name+".test", "/", keys...)
	}
	s := moved(t, ing(t, "usual", "a.test", "/app", "affinity: cookie")+
		ing(t, "set", "b.test", "/", "affinity: cookie", "session-cookie-name: route", "session-cookie-path: /p",
			"session-cookie-secure: true", "session-cookie-max-age: 60", "session-cookie-expires: 60",
			"session-cookie-domain: b.test", "session-cookie-samesite: None")+
		hashed("one", "upstream-hash-by: $http_x_key-x")+
		hashed("few", "upstream-hash-by: $http_x_key", "upstream-hash-by-subset: true", "upstream-hash-by-subset-size: 2"))
	usual := s.get("a.test/app/x").Header.Get("Set-Cookie")
	kit.Contains(t, usual, "INGRESSCOOKIE=", "; Path=/app; HttpOnly")
	kit.Omits(t, usual, "Secure", "SameSite", "Max-Age", "127.0.0.1")
	kit.Contains(t, s.get("b.test/").Header.Get("Set-Cookie"),
		"route=", "Path=/p; Domain=b.test; Expires=", "Max-Age=60; HttpOnly; Secure; SameSite=None")
	all := map[string]int{}
	for key := range 20 {
		seen := s.spread(3, "one.test/", fmt.Sprint("X-Key: ", key))
		kit.Equal(t, "pods for one key", len(seen), 1)
		maps.Copy(all, seen)
	}
	kit.Between(t, "pods for all keys", len(all), 3, 6)
	kit.Equal(t, "pods in a subset", len(s.spread(40, "few.test/", "X-Key: a")), 2)
}

func TestNginxLimits(t *testing.T) {
	t.Parallel()
	s := moved(t, ing(t, "rate", "a.test", "/a /b", "limit-rpm: 1", "limit-rps: 100", "limit-whitelist: 192.0.2.9")+
		ing(t, "burst", "b.test", "/", "limit-rpm: 1", "limit-burst-multiplier: 1")+
		ing(t, "open", "c.test", "/", "limit-connections: 1"), "--trusted-proxies", "127.0.0.1")
	for i := range 6 {
		s.get([]string{"a.test/a", "a.test/b"}[i%2]).Want(http.StatusOK)
	}
	s.lands("a.test/a 503", "b.test/ burst", "b.test/ burst", "b.test/ 503")
	s.get("a.test/a", "X-Forwarded-For: 192.0.2.1").Want(http.StatusOK)
	kit.Equal(t, "an exempt address", s.spread(20, "a.test/a", "X-Forwarded-For: 192.0.2.9")["rate"], 20)
	socket := s.browser().Socket(s.url("c.test/ws"))
	s.lands("c.test/ 503")
	s.get("c.test/", "X-Forwarded-For: 192.0.2.1").Want(http.StatusOK)
	_ = socket.CloseNow()
	s.browser().Await(s.url("c.test/"), http.StatusOK)
}
