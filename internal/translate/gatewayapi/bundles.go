package gatewayapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// maxJoinedBytes bounds several bundles of CAs together. Each listener could have another choice of them.
const maxJoinedBytes = 512 << 10

// A joinedBundle is the PEM of several objects.
type joinedBundle struct {
	parts []string
	pem   string
}

// readCAs returns the PEM of those that can be used, and why the first of the others cannot.
func (r reader) readCAs(refs []v1.ObjectReference, wrongKind string) (pem string, first *refusal) {
	var parts, names []string
	size := 0
	for _, ref := range refs {
		text, refused := r.readCA(ref, wrongKind)
		if first = cmp.Or(first, refused); refused == nil {
			parts, size = append(parts, text), size+len(text)
			names = append(names, r.named(ref.Namespace, ref.Name).String())
		}
	}
	switch {
	case len(parts) <= 1:
		return strings.Join(parts, ""), first // which is no copy
	case size > maxJoinedBytes:
		return "", refuse(v1.ListenerReasonInvalidCACertificateRef,
			"the CAs %s are larger than %d KiB together; put them in one object", names, maxJoinedBytes>>10)
	}
	// All who name the same objects share one text. It is kept with the first, and the others may have changed since.
	kind, name := string(refs[0].Kind), r.named(refs[0].Namespace, refs[0].Name)
	empty := func() *joinedBundle { return &joinedBundle{} }
	joined := translate.Remember(r.opts.Memo, kind, name, fmt.Sprint(names), empty)
	if !slices.Equal(joined.parts, parts) {
		joined.parts, joined.pem = parts, strings.Join(parts, "\n")
	}
	return joined.pem, first
}

func (r reader) readCA(ref v1.ObjectReference, wrongKind string) (string, *refusal) {
	const invalid = v1.ListenerReasonInvalidCACertificateRef
	name, kind := r.named(ref.Namespace, ref.Name), string(ref.Kind)
	if ref.Group != "" || kind != kindConfigMap && kind != kindSecret {
		return "", refuse(wrongKind, "the CA %s is of kind %q in group %q; name a ConfigMap or a Secret", name, kind,
			ref.Group)
	}
	if refused := r.permit(kind, name); refused != nil {
		return "", refused
	}
	text, found, err := r.caText(kind, name)
	switch {
	case !found && r.opts.SecretsUnknown:
		return translate.UnreadCA(kind, name), nil
	case !found:
		return "", refuse(invalid, "there is no %s %s; create it, and let the gateway read it", kind, name)
	case err != nil:
		return "", refuse(invalid, "%s %s has no PEM certificate under %s; put one there", kind, name, translate.CAKey)
	}
	return text, nil
}

func (r reader) caText(kind string, name routes.Object) (text string, found bool, err error) {
	if kind == kindSecret {
		if secret := r.others.Secret(name); secret != nil {
			text, err = translate.SecretCA(secret, r.opts)
			return text, true, err
		}
	} else if configMap := r.others.ConfigMap(name); configMap != nil {
		text, err = translate.ConfigMapCA(configMap, r.opts)
		return text, true, err
	}
	return "", false, nil
}
