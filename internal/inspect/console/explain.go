package console

import (
	"cmp"
	"fmt"
	"html/template"
	"net/http"
	"net/netip"
	"slices"

	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/internal/session"
)

type explainView struct {
	URL, User, Groups, Email, Method, From string
	Mistake                                string
	Answer                                 inspect.Explanation
	Rows                                   [][]string
}

func (c *Console) explain(v *visit) template.HTML {
	view := explainView{
		URL: v.field("url"), User: v.field("user"), Groups: v.field("groups"), Email: v.field("email"),
		Method: cmp.Or(v.field("method"), http.MethodGet), From: v.field("from"),
	}
	if view.URL != "" {
		if err := c.answer(v, &view); err != nil {
			view.Mistake = err.Error()
		}
	}
	return render("explain", view)
}

func (c *Console) answer(v *visit, view *explainView) error {
	client, err := netip.ParseAddr(view.From)
	if err != nil && view.From != "" {
		return fmt.Errorf("the client's address is %q: write one such as 192.0.2.7, or leave it out", view.From)
	}
	home := c.Flows.Conventions.Home.String()
	r, err := inspect.NewRequest(view.Method, view.URL, home, client.Unmap().WithZone(""))
	if err != nil {
		return err
	}
	who := inspect.Description{User: view.User, Email: view.Email, Groups: v.list("groups")}
	var note string
	if view.User != "" {
		who.Latest, note = c.latestSession(v, view.User)
	}
	explainer := inspect.Explainer{Flows: c.Flows, Live: c.Live}
	view.Answer, _ = explainer.Explain(v.ctx, r, who.Suppose(c.Flows.Decider.Providers))
	view.Answer.Notes = []string{note}
	isInHeading := func(row []string) bool { return row[0] == "Verdict:" || row[0] == "Why:" }
	view.Rows = slices.DeleteFunc(view.Answer.Rows(home), isInHeading)
	return nil
}

// latestSession returns the one that the provider has vouched for last, or nil, and says which that is.
func (c *Console) latestSession(v *visit, user string) (latest *session.Session, note string) {
	const from = "What the form leaves out is from %s, which has the groups %q."
	roster, isShared := c.Flows.Store.(session.Roster)
	switch {
	case user == v.viewer.User:
		return v.viewer, fmt.Sprintf(from, "your own session", v.viewer.Groups)
	case !isShared:
		return nil, "Sessions are kept in cookies, so only what the form says is known of this person."
	}
	records, err := roster.SessionsOf(v.ctx, user)
	if err != nil {
		return nil, "The store cannot be read, so only what the form says is known of this person: " + err.Error()
	}
	for _, record := range records {
		if s := roster.Peek(v.ctx, record); s != nil && (latest == nil || s.Checked.After(latest.Checked)) {
			latest = s
		}
	}
	if latest == nil {
		return nil, "No one of that name has a session, so only what the form says is known of them."
	}
	return latest, fmt.Sprintf(from, "the session "+latest.ID, latest.Groups)
}
