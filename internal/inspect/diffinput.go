package inspect

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/internal/watch/store"
)

// An input is one side of a diff.
type input []*manifest.File

func readInputs(paths []string, reader manifest.Reader, in io.Reader) ([]input, error) {
	inputs := make([]input, len(paths))
	var all errgroup.Group
	for i, path := range paths {
		all.Go(func() (err error) {
			inputs[i], err = readInput(path, reader, in)
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	// With nothing in it, NEW would pass for a change in which no one gains.
	path := paths[len(paths)-1]
	hasDocuments := slices.ContainsFunc(inputs[len(paths)-1], func(file *manifest.File) bool { return file.Documents > 0 })
	if info, err := os.Stat(path); !hasDocuments && (err != nil || info.Mode()&os.ModeNamedPipe != 0) {
		return nil, fmt.Errorf("there is no Kubernetes object in %s; has the program that writes it failed?", path)
	}
	return inputs, nil
}

// readInput reads all that is below a folder too, since a file that is passed over could hold a gain.
func readInput(path string, reader manifest.Reader, in io.Reader) (files input, err error) {
	if found, failure := manifest.List(path); failure != nil || len(found) > 0 {
		var failures []error
		files, failures = readPath(reader, path, in)
		err = errors.Join(failures...)
	}
	for _, folder := range manifest.UnreadFolders([]string{path}) {
		below, failure := readInput(folder, reader, in)
		files, err = append(files, below...), errors.Join(err, failure)
	}
	return files, err
}

func (files input) objects(yield func(metav1.Object) bool) {
	for _, file := range files {
		for _, object := range file.Objects {
			if !yield(object) {
				return
			}
		}
	}
}

func (files input) byKey() map[store.Key]metav1.Object {
	all := map[store.Key]metav1.Object{}
	for object := range files.objects {
		all[store.KeyOf(object)] = object
	}
	return all
}

func (files input) hasKind(is func(kind string) bool) bool {
	for object := range files.objects {
		if is(store.KeyOf(object).Kind) {
			return true
		}
	}
	return false
}

func (files input) hasGatewayAPI() bool { return files.hasKind(manifest.IsOfGatewayAPI) }

func (files input) hasIngressClass() bool {
	return files.hasKind(func(kind string) bool { return kind == routes.KindIngressClass })
}

// defaultClass returns a file in which an Ingress that names no class is ours.
func defaultClass(name string) *manifest.File {
	annotations := map[string]string{networkingv1.AnnotationIsDefaultIngressClass: "true"}
	class := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
	return &manifest.File{Objects: []metav1.Object{class}}
}

// stamp gives a creation time to each object that has none, so that it is older than any that a change adds.
func (files input) stamp() {
	now := metav1.Now()
	for object := range files.objects {
		if object.GetCreationTimestamp().Time.IsZero() {
			object.SetCreationTimestamp(now)
		}
	}
}

func (files input) copy() (copied input) {
	for _, file := range files {
		own := &manifest.File{Path: file.Path}
		for _, object := range file.Objects {
			own.Objects = append(own.Objects, object.(runtime.Object).DeepCopyObject().(metav1.Object))
		}
		copied = append(copied, own)
	}
	return copied
}

func (files input) servicesNotIn(other input) map[string]bool {
	kept, gone := other.byKey(), map[string]bool{}
	for object := range files.objects {
		if _, is := object.(*corev1.Service); is && kept[store.KeyOf(object)] == nil {
			gone[store.KeyOf(object).String()] = true
		}
	}
	return gone
}

func (files input) unread() (notes []string) {
	for _, file := range files {
		for _, note := range file.Unread() {
			notes = append(notes, file.Path+": "+note)
		}
	}
	return notes
}
