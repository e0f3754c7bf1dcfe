package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/signin/refused"
	"github.com/gateway/gateway/test/kit"
)

func TestAReplicaAnswersOnlyAFreshQuestionAndForItAlone(t *testing.T) {
	ring, keys := kit.Must(seal.NewKeyring("secret")), &seal.Keys{}
	keys.Store(ring)
	replica := NewReplicas(&refused.Memory{}, keys, nil, nil)
	ask := func(q *question) *httptest.ResponseRecorder {
		reply, sealed := httptest.NewRecorder(), kit.Must(seal.Seal(ring, questionPurpose, q))
		replica.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, PeerPath, strings.NewReader(sealed)))
		return reply
	}
	kit.Equal(t, "an old one", ask(&question{At: time.Now().Add(-2 * questionLasts)}).Code, http.StatusForbidden)
	fresh := &question{Nonce: "one", At: time.Now()}
	sealed := ask(fresh).Body.String()
	kit.Must(seal.Open[answer](ring, fresh.answerPurpose(), sealed))
	_, err := seal.Open[answer](ring, (&question{Nonce: "two"}).answerPurpose(), sealed)
	kit.Equal(t, "for another question", err, seal.ErrInvalid)
}
