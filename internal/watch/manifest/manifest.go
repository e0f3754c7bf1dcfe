// Package manifest reads Kubernetes objects from YAML and JSON, as people and
// tools write them.
package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/watch/store"
)

// MaxBytes bounds one file.
const MaxBytes = 16 << 20

// A File is the objects in one file that the gateway has a use for.
type File struct {
	Path    string
	Objects []metav1.Object
	// Documents counts objects of every kind.
	Documents int
	// NeedsGatewayAPI says that objects of that API were skipped.
	NeedsGatewayAPI bool
	// Strays are the objects of other kinds that have a gateway/ annotation, each as its kind and name.
	Strays []string
	// ForeignRoutes are the objects of other kinds that route or guard, in the same form.
	ForeignRoutes []string
	// Policies are those of other implementations.
	Policies []ForeignPolicy

	namespace string // of the objects that name none
}

// A Reader reads files.
type Reader struct {
	// GatewayAPI has the objects of that API read too.
	GatewayAPI bool
	// Namespace is given to the objects that name none. If it is empty, they are in "default".
	Namespace string
}

// List returns the manifests in a folder, or the file itself.
func List(path string) ([]string, error) {
	files, err := livefile.List(path)
	return slices.DeleteFunc(files, func(file string) bool { return file != path && !isManifest(file) }), err
}

func isManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// Read reads one file.
func (r Reader) Read(path string) (*File, error) {
	text, err := livefile.ReadText(path, MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r.Parse(path, text)
}

// Parse reads documents and lists. It skips kinds that the gateway does not use, and fails as a
// whole on the first mistake, naming the file and line.
func (r Reader) Parse(path, text string) (*File, error) {
	file := &File{Path: path, namespace: cmp.Or(r.Namespace, metav1.NamespaceDefault)}
	limits := bounds{sizes: map[*yaml.Node]int{}}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return file, nil
		}
		if err == nil {
			_, err = limits.prepare(&document)
		}
		if err == nil {
			err = r.add(file, document.Content[0], "")
		}
		if err != nil {
			message := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
			return nil, fmt.Errorf("%s: %s%s", path, message, cmp.Or(fenceAdvice(text), tabAdvice(message, text)))
		}
	}
}

// header is what is read of a document before its kind is known.
type header struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Items      yaml.Node
}

// kinds gives the one API version of each kind that is read.
var kinds = map[string]struct {
	version string
	empty   func() metav1.Object
}{
	"Service":       {"v1", func() metav1.Object { return &corev1.Service{} }},
	"Secret":        {"v1", func() metav1.Object { return &corev1.Secret{} }},
	"ConfigMap":     {"v1", func() metav1.Object { return &corev1.ConfigMap{} }},
	"EndpointSlice": {"discovery.k8s.io/v1", func() metav1.Object { return &discoveryv1.EndpointSlice{} }},
	"Ingress":       {"networking.k8s.io/v1", func() metav1.Object { return &networkingv1.Ingress{} }},
	"IngressClass":  {"networking.k8s.io/v1", func() metav1.Object { return &networkingv1.IngressClass{} }},
	"Namespace":     {"v1", func() metav1.Object { return &corev1.Namespace{} }},

	"GatewayClass":     {gatewayAPI, func() metav1.Object { return &gatewayv1.GatewayClass{} }},
	"Gateway":          {gatewayAPI, func() metav1.Object { return &gatewayv1.Gateway{} }},
	"ListenerSet":      {gatewayAPI, func() metav1.Object { return &gatewayv1.ListenerSet{} }},
	"HTTPRoute":        {gatewayAPI, func() metav1.Object { return &gatewayv1.HTTPRoute{} }},
	"GRPCRoute":        {gatewayAPI, func() metav1.Object { return &gatewayv1.GRPCRoute{} }},
	"TLSRoute":         {gatewayAPI, func() metav1.Object { return &gatewayv1.TLSRoute{} }},
	"TCPRoute":         {gatewayAPI, func() metav1.Object { return &gatewayv1.TCPRoute{} }},
	"ReferenceGrant":   {gatewayAPI, func() metav1.Object { return &gatewayv1.ReferenceGrant{} }},
	"BackendTLSPolicy": {gatewayAPI, func() metav1.Object { return &gatewayv1.BackendTLSPolicy{} }},
}

const gatewayAPI = gatewayv1.GroupName + "/v1"

// IsOfGatewayAPI reports whether a kind is one of that API's that are read.
func IsOfGatewayAPI(kind string) bool { return kinds[kind].version == gatewayAPI }

func (r Reader) add(f *File, node *yaml.Node, listKind string) error {
	if node.Tag == "!!null" {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: this is not a Kubernetes object; it needs apiVersion, kind and metadata", node.Line)
	}
	var h header
	if err := node.Decode(&h); err != nil {
		return err
	}
	h.Kind = cmp.Or(h.Kind, listKind) // the API server leaves it out of a list's items
	f.Documents++
	group := groupOf(h.APIVersion)
	if itemKind, isList := strings.CutSuffix(h.Kind, "List"); isList && !isCustom(group) {
		if h.Items.Kind != yaml.SequenceNode && h.Items.Tag != "!!null" {
			return fmt.Errorf("line %d: the %s has no list of items; is the file complete?", node.Line, h.Kind)
		}
		for _, item := range h.Items.Content {
			if err := r.add(f, item, itemKind); err != nil {
				return err
			}
		}
		return nil
	}
	if h.Kind == "" && !isCustom(group) {
		return fmt.Errorf("line %d: the object has no kind; is the file complete?", node.Line)
	}
	name := meantKind(group, h.Kind)
	switch {
	case name == "":
		f.noteIfRouting(group, h.Kind, node)
		f.noteIfStray(h.Kind, node)
		f.noteIfPolicy(h.Kind, node)
		return nil
	case !r.GatewayAPI && IsOfGatewayAPI(name):
		f.NeedsGatewayAPI = f.NeedsGatewayAPI || group == gatewayv1.GroupName
		return nil
	}
	kind := kinds[name]
	// That API's older versions have the same fields.
	isVersion := h.APIVersion == kind.version || IsOfGatewayAPI(name) && group == gatewayv1.GroupName
	if name != h.Kind || !isVersion && listKind == "" {
		return fmt.Errorf("line %d: apiVersion is %q and kind is %q; write %s and %s",
			node.Line, h.APIVersion, h.Kind, kind.version, name)
	}
	object := kind.empty()
	if err := decode(node, object, f.namespace); err != nil {
		return fmt.Errorf("%s at line %d: %w", strings.TrimSpace(name+" "+f.nameOf(node)), node.Line, err)
	}
	f.Objects = append(f.Objects, object)
	return nil
}

func (f *File) nameOf(node *yaml.Node) string {
	var named struct {
		Metadata struct{ Namespace, Name string }
	}
	if node.Decode(&named) != nil || named.Metadata.Name == "" {
		return ""
	}
	return cmp.Or(named.Metadata.Namespace, f.namespace) + "/" + named.Metadata.Name
}

func decode(node *yaml.Node, object metav1.Object, namespace string) error {
	if err := checkQuotes(node); err != nil {
		return err
	}
	var tree map[string]any // only on its way to JSON, which the API types are written for
	if err := node.Decode(&tree); err != nil {
		return err
	}
	data, err := json.Marshal(tree)
	if err != nil {
		return errors.New("a key is not text; quote it, and any value that starts with a brace")
	}
	// Strict, as kubectl is: a misspelt or misplaced "annotations" would drop a rule.
	unknown, err := strictjson.UnmarshalStrict(data, object, strictjson.DisallowUnknownFields)
	if err != nil {
		return err
	}
	isOfGatewayAPI, hasNewField := IsOfGatewayAPI(store.KeyOf(object).Kind), false
	for _, failure := range unknown {
		field, _ := errors.AsType[strictjson.FieldError](failure) // the library promises one
		switch path := field.FieldPath(); {
		case strings.HasPrefix(path, "status."):
		case isOfGatewayAPI && mayBeOfNewerAPI(path):
			hasNewField = true
		default:
			return fmt.Errorf("%w; check its spelling and indentation", failure)
		}
	}
	if err := complete(object, namespace); err != nil || !hasNewField {
		return err
	}
	return kube.NoteUnread(object, data)
}

// placeFields say what an object of Gateway API applies to. With one of them lost, the wrong URLs would be closed.
var placeFields = []string{
	"parentRefs", "sectionName", "hostnames", "rules", "matches", "path", "value", "method", "service",
	"listeners", "targetRefs", "name", "namespace", "port",
}

// mayBeOfNewerAPI reports whether an unknown field is in the spec, and is no misspelt or misplaced one of placeFields.
func mayBeOfNewerAPI(path string) bool {
	name := path[strings.LastIndexByte(path, '.')+1:]
	isMeant := func(field string) bool { return levenshtein.ComputeDistance(name, field) <= maxTypos }
	return strings.HasPrefix(path, "spec.") && !slices.ContainsFunc(placeFields, isMeant)
}
