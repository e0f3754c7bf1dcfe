package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const annotationPrefix = "gateway/"

// definedKeys grows as Define is called.
var definedKeys []string

// Define makes gateway/<key> a known annotation, and returns the key. It is
// called for a variable of this package, beside the code that reads the key.
func Define(key string) string {
	definedKeys = append(definedKeys, key)
	return key
}

// Keys returns the keys of all known annotations.
func Keys() []string { return slices.Clone(definedKeys) }

// StrayPaths stands for the unknown keys whose values look like paths. No annotation has this name.
const StrayPaths = "?"

// Annotations are the gateway/ annotations of one object, and what is wrong with them.
type Annotations struct {
	values settings
	// ObjectFaults break every route of the object, because it cannot be told
	// which route the mistake was meant for.
	ObjectFaults []string
	// Warnings are about settings that the routes work without.
	Warnings []string
	// Notes need nothing done about them.
	Notes []string
	// Strange says that some key is like none of ours, and so may have been meant as a host or a path.
	Strange bool
	// AccessUnclear says that a mistake is in, or may be meant as, a rule on who may pass.
	AccessUnclear bool
	// hasStrayRule says that some annotation which was not read may have been meant to ask for sign-in.
	hasStrayRule bool
	// harmless has the faults that are surely about something else.
	harmless map[string]bool
	budget   *Budget
}

// Budget returns the object's.
func (a *Annotations) Budget() *Budget {
	if a.budget == nil {
		a.budget = &Budget{}
	}
	return a.budget
}

// Apart returns empty annotations that report to no one, and are read at this object's cost.
func (a *Annotations) Apart() *Annotations { return &Annotations{budget: a.Budget()} }

// addMessage pays for a message. An object that cannot is closed, and needs no more than one.
func (a *Annotations) addMessage(messages *[]string, format string, values ...any) {
	if len(*messages) == 0 || !a.Budget().IsSpent() {
		message := fmt.Sprintf(format, values...)
		a.Budget().Spend(len(message))
		*messages = append(*messages, message)
	}
}

// FailObject notes a mistake that breaks every route of the object.
func (a *Annotations) FailObject(format string, values ...any) {
	a.addMessage(&a.ObjectFaults, format, values...)
}

// classify notes which key a fault is about.
func (a *Annotations) classify(fault, key string) {
	if slices.Contains(accessKeys, key) {
		return
	}
	if a.harmless == nil {
		a.harmless = map[string]bool{}
	}
	a.harmless[fault] = true
}

// isAccessClear reports whether the object's mistakes leave no doubt of who was meant to pass.
func (a *Annotations) isAccessClear() bool {
	return !a.AccessUnclear && !slices.ContainsFunc(a.ObjectFaults, func(fault string) bool { return !a.harmless[fault] })
}

// Warn notes a setting that has no effect.
func (a *Annotations) Warn(format string, values ...any) {
	a.addMessage(&a.Warnings, format, values...)
}

// Note adds to the notes.
func (a *Annotations) Note(format string, values ...any) {
	a.addMessage(&a.Notes, format, values...)
}

// Settings lists those that the object has, by name.
func (a *Annotations) Settings() []Setting {
	var all []Setting
	for _, v := range a.values {
		all = append(all, v.Setting)
	}
	slices.SortFunc(all, func(a, b Setting) int { return strings.Compare(a.String(), b.String()) })
	return all
}

// Text returns the value of a setting as it was written, or "".
func (a *Annotations) Text(s Setting) string {
	text, _ := a.values.get(s)
	return text
}

// Reads reports whether ReadAnnotations looks at an annotation or label with this name.
func Reads(name string) bool { return isOurs(name) || strayRule(name) != "" || isStrayMatchKey(name) }

// IsAccessRule reports whether the name of an annotation or label is, or is nearly, that of a rule on who may pass.
func IsAccessRule(name string) bool { return strayRule(name) != "" || name == annotationPrefix+AuthKey }

// ReadAnnotations reads an object's annotations, and reports those that are misspelt or misplaced.
func ReadAnnotations(meta *metav1.ObjectMeta) *Annotations {
	a, all := &Annotations{}, meta.Annotations
	for _, name := range slices.Sorted(maps.Keys(meta.Labels)) {
		if isOurs(name) && strayRule(name) != "" {
			a.ObjectFaults = append(a.ObjectFaults, name+" is a label, where it restricts nothing; move it to annotations")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !isOurs(name) {
			if meant := strayRule(name); meant != "" {
				a.ObjectFaults = append(a.ObjectFaults, unknownAnnotation(name, meant))
			}
			continue
		}
		s := settingOf(name)
		if !slices.Contains(definedKeys, s.Key) || s.String() != name {
			a.readMisspelt(name, all)
			continue
		}
		a.values = a.values.with(s, strings.TrimSpace(all[name]))
	}
	// With our other annotations and no host or path, such a key under a misspelt prefix was meant for us.
	if len(a.values) > 0 && len(a.RouteNames()) == 0 {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if isStrayMatchKey(name) {
				a.readMisspelt(name, all)
			}
		}
	}
	a.hasStrayRule = !a.isAccessClear()
	return a
}

func isOurs(name string) bool {
	return len(name) >= len(annotationPrefix) && strings.EqualFold(name[:len(annotationPrefix)], annotationPrefix)
}

// RouteNames lists the routes that the annotations make, the unnamed one as "".
func (a *Annotations) RouteNames() []string {
	var names []string
	for _, s := range a.values {
		if s.Key == StrayPaths || slices.Contains(matchKeys, s.Key) || s.Key == SNIKey && !a.hasListener(s.Route) {
			names = append(names, s.Route)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// hasListener reports whether a route has one. Given "", it reports whether any has,
// since the plain gateway/sni is then their default and makes no route of its own.
func (a *Annotations) hasListener(route string) bool {
	first, isPlain := a.values.find(Setting{Key: ListenerKey})
	_, isOwn := a.values.find(Setting{ListenerKey, route})
	return isPlain || isOwn || route == "" && first < len(a.values) && a.values[first].Key == ListenerKey
}

// CheckSuffixes finds settings for a route that does not exist, given the result of RouteNames.
func (a *Annotations) CheckSuffixes(names []string) {
	var faults []string
	for _, s := range a.values {
		if _, found := slices.BinarySearch(names, s.Route); s.Route == "" || found {
			continue
		}
		message := fmt.Sprintf("%s is for a route named %q, and there is none; correct the name, or add %s",
			s.Setting, s.Route, Setting{Key: PrefixKey, Route: s.Route})
		if slices.Contains(cardKeys, s.Key) {
			a.Warn("%s", message)
		} else {
			faults = append(faults, message)
		}
	}
	slices.Sort(faults)
	a.hasStrayRule = a.hasStrayRule || len(faults) > 0
	a.ObjectFaults = append(a.ObjectFaults, faults...)
}
