package provider

import "testing"

func FuzzClaims(f *testing.F) {
	for _, seed := range []string{
		`{"name": "a", "email": "a@b", "email_verified": "true", "realm": {"roles": ["x", 1, null, ["y"], {}]}}`,
		`{"name": ["a"], "email": 5, "realm.roles": {"x": true, "y": false}}`,
		`{"name": {}, "_claim_names": []}`,
		`[]`,
		`null`,
	} {
		f.Add([]byte(seed))
	}
	mapping := Mapping{User: "name", Groups: []string{"realm.roles"}}
	f.Fuzz(func(t *testing.T, token []byte) {
		c := object(token)
		id, err := mapping.identity(c)
		if err == nil && (id.User == "" || id.EmailVerified && c["email_verified"] == nil) {
			t.Errorf("%s gives %+v", token, id)
		}
	})
}
