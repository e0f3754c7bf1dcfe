package manifest

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/gateway/gateway/internal/watch/store"
)

// Overlay returns the files of both, as if the later were applied to a cluster that has the earlier.
// An object that is in both is left only in its later file, with the earlier one's creation time and UID.
// One that is twice on one side stays so, for the caller to refuse. The arguments are not changed.
func Overlay(earlier, later []*File) []*File {
	before, after := byKey(earlier), byKey(later)
	var all []*File
	for _, file := range earlier {
		kept := *file
		kept.Objects = nil
		for _, object := range file.Objects {
			if key := store.KeyOf(object); len(after[key]) == 0 || len(before[key]) > 1 {
				kept.Objects = append(kept.Objects, object)
			}
		}
		all = append(all, &kept)
	}
	for _, file := range later {
		applied := *file
		applied.Objects = nil
		for _, object := range file.Objects {
			if replaced := before[store.KeyOf(object)]; len(replaced) > 0 {
				object = withIdentityOf(replaced[0], object)
			}
			applied.Objects = append(applied.Objects, object)
		}
		all = append(all, &applied)
	}
	return all
}

func byKey(files []*File) map[store.Key][]metav1.Object {
	objects := map[store.Key][]metav1.Object{}
	for _, file := range files {
		for _, object := range file.Objects {
			key := store.KeyOf(object)
			objects[key] = append(objects[key], object)
		}
	}
	return objects
}

// withIdentityOf returns a copy of the object, with the creation time and the UID of the replaced one if that has them.
func withIdentityOf(replaced, object metav1.Object) metav1.Object {
	applied := object.(runtime.Object).DeepCopyObject().(metav1.Object)
	applied.SetUID(cmp.Or(replaced.GetUID(), object.GetUID()))
	if created := replaced.GetCreationTimestamp(); !created.IsZero() {
		applied.SetCreationTimestamp(created)
	}
	return applied
}
