package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestALaterObjectTakesTheEarlierOnesPlaceAndIdentity(t *testing.T) {
	live := strings.Replace(clean, "metadata:", "metadata:\n  uid: one\n  creationTimestamp: 2020-06-01T00:00:00Z", 1)
	earlier := []*File{kit.Must(Reader{}.Parse("live", live+kit.Service("other")))}
	later := []*File{kit.Must(Reader{}.Parse("new", strings.Replace(clean, "/app", "/moved", 1)))}
	list := func(files []*File) (text string) {
		for _, file := range files {
			for _, o := range file.Objects {
				text += fmt.Sprintf("%s %s %q %d %q; ", file.Path, o.GetName(), o.GetUID(),
					o.GetCreationTimestamp().Year(), o.GetAnnotations()["gateway/prefix"])
			}
		}
		return text
	}
	given := list(earlier) + list(later)
	kit.Equal(t, "the objects", list(Overlay(earlier, later)), `live other "" 1 ""; new app "one" 2020 "/moved"; `)
	kit.Equal(t, "the arguments", list(earlier)+list(later), given)
}

func TestAnObjectThatNamesNoNamespaceGetsTheReaders(t *testing.T) {
	const others = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: team}}\n" +
		"---\n{apiVersion: example.test/v1, kind: Policy, metadata: {name: p, annotations: {gateway/auth: none}}, " +
		"spec: {targetRef: {kind: Service, name: app}}}\n"
	for given, want := range map[string]string{"": "default", "shop": "shop"} {
		reader := Reader{Namespace: given}
		file := kit.Must(reader.Parse("", clean+kit.Service("own/app")+others))
		kit.Equal(t, "with none", file.Objects[0].GetNamespace(), want)
		kit.Equal(t, "with its own", file.Objects[1].GetNamespace(), "own")
		kit.Equal(t, "of the cluster", file.Objects[2].GetNamespace(), "")
		kit.Equal(t, "a policy's", file.Policies[0].Namespace, want)
		kit.Equal(t, "a stray", file.Strays[0], "Policy "+want+"/p")
		_, err := reader.Parse("", strings.Replace(clean, "ports", "prots", 1))
		kit.Contains(t, fmt.Sprint(err), "Service "+want+"/app")
	}
}
