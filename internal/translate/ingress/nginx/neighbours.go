package nginx

import (
	"fmt"
	"net/http"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// In ingress-nginx a server snippet or a rule on client certificates is for the whole host. Where namespaces
// share a host, another's is stacked on the route as a policy of its own, so that it can only refuse.

func (h *Host) stackNeighbours() {
	for _, setter := range h.foreignSetters("auth-tls-secret") {
		certificate, _ := setter.readClientCertificate()
		h.takeFaultsOf(setter)
		// Its CA vouches for no one to this backend, and nor may the client.
		h.unset = unsetCertificateHeaders
		if certificate != nil {
			certificate.ErrorPage = ""
			h.stack(setter, &guard.Certificate{Rule: certificate})
		}
	}
	for _, setter := range h.foreignSetters(serverSnippet) {
		server := setter.readServer()
		h.takeFaultsOf(setter)
		if server.addresses != nil {
			h.stack(setter, &guard.Addresses{Rules: server.addresses, Stage: guard.BeforeAnswers})
		}
		h.reader.Budget().Spend(translate.TrafficCost(&routes.Traffic{Answers: server.answers}))
		if deny := guard.DenyFor(h.asRefusals(server.answers)); deny != nil {
			h.stack(setter, deny)
		}
	}
}

// asRefusals keeps only the statuses of a neighbour's answers. In ingress-nginx
// any answer keeps a request from the backend. Here it may not steer the visitor too.
func (h *Host) asRefusals(answers []routes.Answer) (refusals []routes.Answer) {
	for _, answer := range answers {
		if answer.Status >= http.StatusBadRequest {
			refusals = append(refusals, routes.Answer{If: answer.If, Status: answer.Status})
		} else if h.reader.opts.NginxDialect {
			refusals = append(refusals, routes.Answer{If: answer.If, Status: http.StatusForbidden})
		}
	}
	return refusals
}

var unsetCertificateHeaders = sets(
	"Ssl-Client-Verify:", "Ssl-Client-Subject-Dn:", "Ssl-Client-Issuer-Dn:", "Ssl-Client-Cert:")

func (h *Host) stack(setter *Reader, g routes.Guard) {
	policy := &routes.Policy{Auth: routes.AuthNone, Guards: []routes.Guard{g}}
	h.Stacked = append(h.Stacked, routes.Stack(setter.source, policy))
}

// foreignSetters returns, for each other namespace, its oldest Ingress with a key. All of them count, or a newcomer
// could displace one that guards. One that is newer than this namespace's own does not, as in ingress-nginx.
func (h *Host) foreignSetters(key string) (setters []*Reader) {
	own := h.oldestOwn(key)
	for n := range h.foreignWith(translate.Trait(key)) {
		if own != nil && own.source.Precedence(&n.Source) < 0 {
			break
		}
		if len(setters) == translate.MaxStacked {
			h.Faults = append(h.Faults, fmt.Sprintf("more than %d other namespaces guard all of %s with %s; "+
				"have them guard their own paths, or use another host", translate.MaxStacked, h.name, key))
			break
		}
		setters = append(setters, h.reader.readerOf(n))
	}
	return setters
}
