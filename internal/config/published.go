package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// SettingsLabel is on each ConfigMap of published settings.
	SettingsLabel = "gateway.internal/settings"
	settingsKey   = "settings.json"
)

// SettingsName names the ConfigMap in which the server of a class publishes its settings.
func SettingsName(class string) string { return "gateway-settings-" + class }

// Published are the settings that the tools need of a server. None is a secret.
type Published struct {
	// Flags has the values of publishedFlags by their names. Each has its flag's type.
	Flags map[string]json.RawMessage `json:"flags"`
	Facts Facts                      `json:"server"`
}

// publishedFlags are the only ones that are published, and the only ones that a ConfigMap can set in a tool.
type publishedFlags struct {
	Routing
	Members
	Namespaces       []string
	SessionNamespace string
}

func (p *publishedFlags) all() []*kong.Flag {
	isLocal := func(flag *kong.Flag) bool { return flag.Name == "providers" } // a file's name
	return slices.DeleteFunc(kong.Must(p, kong.NoDefaultHelp()).Model.Flags, isLocal)
}

// Publish returns the server's settings.
func (s *Serve) Publish(facts Facts) *Published {
	published := &Published{Flags: map[string]json.RawMessage{}, Facts: facts}
	flags := &publishedFlags{s.Routing, s.Members, s.Namespaces, cmp.Or(s.SessionNamespace, facts.Namespace)}
	for _, flag := range flags.all() {
		published.Flags[flag.Name], _ = json.Marshal(flag.Target.Interface()) // texts, lists of them, and switches
	}
	return published
}

// ConfigMap returns the object that holds the settings.
func (p *Published) ConfigMap(class string) *corev1.ConfigMap {
	text, _ := json.MarshalIndent(p, "", "  ") // as above
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.Facts.Namespace,
			Name:      SettingsName(class),
			Labels:    map[string]string{SettingsLabel: "true"},
		},
		Data: map[string]string{settingsKey: string(text) + "\n"},
	}
}

// ParsePublished reads such an object.
func ParsePublished(object *corev1.ConfigMap) (*Published, error) {
	published := &Published{}
	err := json.Unmarshal([]byte(object.Data[settingsKey]), published)
	if err == nil && len(published.Flags) == 0 {
		err = errors.New("it has no flags")
	}
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s/%s: %s is not as the server writes it: %w",
			object.Namespace, object.Name, settingsKey, err)
	}
	return published, nil
}

// peopleFlags make one rule together, so a tool takes either all of them from the server or none.
var peopleFlags = []string{"allow-anyone", "allow-groups", "allow-users", "allow-email-domains"}

// Fill sets each flag of a command that the user has not given. It returns those that the user has given otherwise.
func (p *Published) Fill(command *kong.Context) (overridden []string, err error) {
	given := GivenFlags(command)
	hasOwnPeople := slices.ContainsFunc(given, func(name string) bool { return slices.Contains(peopleFlags, name) })
	isPublished := map[string]bool{}
	for _, flag := range new(publishedFlags).all() {
		isPublished[flag.Name] = p.Flags[flag.Name] != nil
	}
	for _, flag := range command.Flags() {
		if !isPublished[flag.Name] {
			continue
		}
		value := reflect.New(flag.Target.Type())
		if err := json.Unmarshal(p.Flags[flag.Name], value.Interface()); err != nil {
			return nil, fmt.Errorf("the server's --%s: %w", flag.Name, err)
		}
		switch isGiven := slices.Contains(given, flag.Name); {
		case isGiven && !reflect.DeepEqual(flag.Target.Interface(), value.Elem().Interface()):
			overridden = append(overridden, "--"+flag.Name)
		case !isGiven && (!hasOwnPeople || !slices.Contains(peopleFlags, flag.Name)):
			flag.Target.Set(value.Elem())
		}
	}
	return overridden, nil
}

// GivenFlags names those that are on the command line or in the environment.
func GivenFlags(command *kong.Context) (names []string) {
	for _, step := range command.Path {
		if step.Flag != nil {
			names = append(names, step.Flag.Name)
		}
	}
	for _, flag := range command.Flags() {
		if slices.ContainsFunc(flag.Envs, func(variable string) bool { return os.Getenv(variable) != "" }) {
			names = append(names, flag.Name)
		}
	}
	return names
}
