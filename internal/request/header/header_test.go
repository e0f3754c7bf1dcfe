package header

import "testing"

func FuzzFoldsToAgreesWithFold(f *testing.F) {
	for _, name := range []string{"X_FORWARDED.user", "X-Forwarded-Users", "Forwarded-User", "A-X-Forwarded-User", "-"} {
		f.Add(name, "X-Forwarded-User")
	}
	f.Fuzz(func(t *testing.T, name, other string) {
		if got, want := FoldsTo(name, AppendFolded(nil, other)), Fold(name) == Fold(other); got != want {
			t.Errorf("%q folds like %q: %t, want %t", name, other, got, want)
		}
	})
}
