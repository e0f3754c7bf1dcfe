package kube

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// This file reaches the kinds of Gateway API that a cluster with older CRDs does not have at v1.

// olderVersions gives, by resource, the version that has the fields of v1 and their meaning.
// Every release since v1.2 that lacks the resource at v1 serves it at that version, or not at all.
var olderVersions = map[string]string{
	"referencegrants":    "v1beta1",
	"backendtlspolicies": "v1alpha3",
	"tlsroutes":          "v1alpha2",
	"tcproutes":          "v1alpha2",
}

// withOlderVersion returns the client for a resource of Gateway API.
func withOlderVersion(client *http.Client, plural string) *http.Client {
	version, found := olderVersions[plural]
	if !found {
		return client
	}
	own := *client
	own.Transport = versionFallback{client.Transport, gatewayv1.GroupName + "/" + version}
	return &own
}

// A versionFallback repeats at an older version each call that is not found at v1. It remembers nothing,
// so a watch goes on across an upgrade of the CRDs, and the kind never seems to be absent meanwhile.
type versionFallback struct {
	next       http.RoundTripper
	apiVersion string
}

func (f versionFallback) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusNotFound {
		return response, err
	}
	_ = response.Body.Close()

	older := request.Clone(request.Context())
	older.URL.Path = strings.Replace(older.URL.Path, gatewayv1.GroupVersion.String(), f.apiVersion, 1)
	if request.ContentLength > 0 {
		body, err := f.bodyOf(request)
		if err != nil {
			return nil, err
		}
		older.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		older.Body, older.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return f.next.RoundTrip(older)
}

// bodyOf returns the object that a request sends, at the older version.
func (f versionFallback) bodyOf(request *http.Request) ([]byte, error) {
	body, err := request.GetBody()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var members map[string]json.RawMessage
	if err := json.NewDecoder(body).Decode(&members); err != nil {
		return nil, err
	}
	members["apiVersion"] = json.RawMessage(`"` + f.apiVersion + `"`)
	return json.Marshal(members)
}
