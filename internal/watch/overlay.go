package watch

import (
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/internal/watch/store"
)

// This file has the objects in some files take the place of those that were read, as if they had been applied.

// LayOver puts the files' objects in the store, and leaves the others as they are. The cluster is not told.
func (s *Sources) LayOver(files []*manifest.File) {
	s.inheritAges(files)
	for _, file := range files {
		for _, item := range s.packFile(file).items {
			s.source("").Store.Pin(item)
		}
	}
	s.Changed.Send()
}

// ReplaceFiles puts the files' objects in the store, and deletes those of the earlier files that they lack.
func (s *Sources) ReplaceFiles(files []*manifest.File) error {
	s.inheritAges(files)
	return s.SetFiles(files)
}

func (s *Sources) inheritAges(files []*manifest.File) {
	s.source("").Store.Read(func(view store.View) {
		for _, file := range files {
			for _, object := range file.Objects {
				inheritAge(object, view)
			}
		}
	})
}

// inheritAge gives an object the creation time and UID of the one that it replaces, or else makes it the newest.
func inheritAge(object metav1.Object, view store.View) {
	live := reflect.New(reflect.TypeOf(object).Elem()).Interface().(metav1.Object)
	live.SetNamespace(object.GetNamespace())
	live.SetName(object.GetName())
	if !view.Load(live) {
		live.SetCreationTimestamp(metav1.NewTime(time.Now().Add(time.Hour))) // whatever the API server's clock says
	}
	object.SetCreationTimestamp(live.GetCreationTimestamp())
	object.SetUID(live.GetUID())
}
