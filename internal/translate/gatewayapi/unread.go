package gatewayapi

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
)

// unreadFields are the fields of one object that its Go type dropped, as it does those of a newer
// version of the API. Any may be a guard, so each closes the listener, rule or object that it is in.
type unreadFields struct {
	object routes.SourceKey
	paths  []string
}

func unreadOf(kind string, meta *metav1.ObjectMeta) unreadFields {
	isHarmless := func(path string) bool { return strings.Contains(path, "].sessionPersistence.") } // all of it is ignored
	return unreadFields{
		object: routes.SourceKey{Kind: kind, Object: routes.Object{Namespace: meta.Namespace, Name: meta.Name}},
		paths:  slices.DeleteFunc(kube.UnreadFields(meta), isHarmless),
	}
}

// fault names the first of the fields. It is "" if there is none, as with the methods below.
func (u unreadFields) fault() string {
	return u.faultWhere(func(string) bool { return true })
}

// faultIn is for the fields below a path, such as "spec.rules[2]".
func (u unreadFields) faultIn(parent string) string {
	return u.faultWhere(func(path string) bool { return strings.HasPrefix(path, parent+".") })
}

// faultOutside is for the fields that are in no item of a list, such as "spec.rules".
func (u unreadFields) faultOutside(list string) string {
	return u.faultWhere(func(path string) bool { return !strings.HasPrefix(path, list+"[") })
}

func (u unreadFields) faultWhere(applies func(path string) bool) string {
	at := slices.IndexFunc(u.paths, applies)
	if at < 0 {
		return ""
	}
	path, advice := u.paths[at], "correct or remove it, or upgrade the gateway"
	if successor, found := replacedFields[path[strings.LastIndexByte(path, '.')+1:]]; found {
		advice = "with Gateway API's CRDs of v1.4 or later, write the Gateway's " + successor + " in its place"
	}
	return fmt.Sprintf("%s has the field %q, which this release cannot read and which may be a guard; %s",
		u.object, path, advice)
}

// replacedFields were in the experimental channel until v1.3.
var replacedFields = map[string]string{
	"frontendValidation": "spec.tls.frontend",
	"backendTLS":         "spec.tls.backend",
}
