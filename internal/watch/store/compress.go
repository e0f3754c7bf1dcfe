package store

import (
	"encoding/json"
	"sync"

	"github.com/klauspost/compress/s2"
)

// typical is what the JSON of most custom resources is made of. With it, an HTTPRoute takes far less room.
const typical = `{"metadata":{"name":"","namespace":"default","uid":"","resourceVersion":"","generation":1,` +
	`"creationTimestamp":"","labels":{"app.kubernetes.io/":""},"annotations":{"gateway/allow-groups":""}},` +
	`"spec":{"parentRefs":[{"group":"gateway.networking.k8s.io","kind":"Gateway","name":"","sectionName":"https"}],` +
	`"hostnames":[""],"rules":[{"matches":[{"path":{"type":"PathPrefix","value":"/"}}],` +
	`"backendRefs":[{"group":"","kind":"Service","name":"","port":80,"weight":1}]}]},` +
	`"status":{"parents":[{"parentRef":{"group":"gateway.networking.k8s.io","kind":"Gateway","name":""},` +
	`"controllerName":"gateway.internal/gateway","conditions":[{"type":"Accepted","status":"True",` +
	`"observedGeneration":1,"lastTransitionTime":"Z","reason":"Accepted","message":""},{"type":"ResolvedRefs",` +
	`"status":"True","observedGeneration":1,"lastTransitionTime":"Z","reason":"ResolvedRefs","message":""}]}]}}`

var dictionary = sync.OnceValue(func() *s2.Dict { return s2.MakeDict([]byte(typical), nil) })

func compress[T any](object T) ([]byte, error) {
	text, err := json.Marshal(object)
	return dictionary().Encode(nil, text), err
}

func decompress[T any](data []byte, object T) error {
	text, err := dictionary().Decode(nil, data)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, object)
}
