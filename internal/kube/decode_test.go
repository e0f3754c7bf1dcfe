package kube

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/gateway/gateway/test/kit"
)

var forms = []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON}

// encode writes an object as the API server does.
func encode(form string, object runtime.Object) []byte {
	scheme := runtime.NewScheme()
	kit.Check(corev1.AddToScheme(scheme))
	codecs := serializer.NewCodecFactory(scheme)
	info, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), form)
	return kit.Must(runtime.Encode(codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), object))
}

// secrets returns a list of those with the numbers from first up to end.
func secrets(first, end int) *corev1.SecretList {
	all := &corev1.SecretList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	for i := first; i < end; i++ {
		name := fmt.Sprint("secret-", i)
		all.Items = append(all.Items, corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"items": name}},
			Data:       map[string][]byte{"key": []byte(name)},
		})
	}
	return all
}

func decodeSecrets(answer []byte) (*corev1.SecretList, error) {
	var all corev1.SecretList
	var err error
	body := iotest.HalfReader(bytes.NewReader(answer))
	all.ListMeta, err = decodeList(body, func(s *corev1.Secret) { all.Items = append(all.Items, *s) })
	return &all, err
}

func TestAListIsDecodedAsTheLibraryWroteIt(t *testing.T) {
	large := secrets(0, 3)
	large.Items[1].Data["key"] = bytes.Repeat([]byte("large"), readSize)
	page := secrets(0, 1)
	page.Continue = "next"
	for _, form := range forms {
		for name, want := range map[string]*corev1.SecretList{
			"empty": secrets(0, 0), "long": secrets(0, 2000), "with a large object": large, "a page": page,
		} {
			got, err := decodeSecrets(encode(form, want))
			kit.Equal(t, form+", "+name+": error", err, nil)
			kit.Equal(t, form+", "+name+": the same", reflect.DeepEqual(got, want), true)
		}
	}
}

func TestACustomResourcesListHasItsMetadataLast(t *testing.T) {
	got, err := decodeSecrets([]byte(`{"apiVersion": "v1", "items": [{"metadata": {"name": "a", "Name": "b"}}],
		"kind": "List", "unknown": {"items": [{}]}, "metadata": {"resourceVersion": "7"}}`))
	kit.Equal(t, "error", err, nil)
	kit.Equal(t, "list", fmt.Sprintln(len(got.Items), got.Items[0].Name, got.ResourceVersion), "1 a 7\n")
}

func TestAnAnswerThatIsCutShortNeverLosesAnObject(t *testing.T) {
	want := secrets(0, 3)
	for _, form := range forms {
		whole := encode(form, want)
		for length := range len(whole) {
			got, err := decodeSecrets(whole[:length])
			if err == nil && !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %d bytes of %d pass for a list of %d", form, length, len(whole), len(got.Items))
			}
			for i, secret := range got.Items {
				kit.Equal(t, form+": an object that is given is whole", reflect.DeepEqual(secret, want.Items[i]), true)
			}
		}
	}
}

func TestWhatIsNoListIsNotTakenForAnEmptyOne(t *testing.T) {
	status := &metav1.Status{Status: metav1.StatusFailure, Message: "no", Code: 500}
	single := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "a", ResourceVersion: "7"}}
	for _, answer := range []string{
		"", "null", "{}", "[]", "<html>Sign in</html>", `{"kind": "SecretList"}`,
		`{"kind": "SecretList", "metadata": {"resourceVersion": "7"}, "items": {}}`,
		string(encode(runtime.ContentTypeJSON, single)),
		string(encode(runtime.ContentTypeProtobuf, single)),
		string(encode(runtime.ContentTypeJSON, status)),
		string(encode(runtime.ContentTypeProtobuf, status)),
		protobufPrefix + "\x12" + strings.Repeat("\xff", 9) + "\x01", // the greatest length
	} {
		_, err := decodeSecrets([]byte(answer))
		kit.Contains(t, fmt.Sprintf("%q: %v", answer, err), "not a whole list")
	}
}
