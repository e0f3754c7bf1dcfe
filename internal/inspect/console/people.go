package console

import (
	"cmp"
	"html/template"
	"slices"

	"github.com/gateway/gateway/internal/session"
)

type sessionRow struct {
	*session.Record
	Session *session.Session // nil if it can no longer be used
}

func (c *Console) sessions(v *visit) template.HTML {
	roster, isShared := c.Flows.Store.(session.Roster)
	if !isShared {
		return render("note", "Sessions are kept in people's cookies, so who is signed in is not known. "+
			"With --session-store kubernetes or valkey, they are listed here.")
	}
	s := v.search("Search by user")
	all, err := roster.Sessions(v.ctx, func(user string) bool { return s.finds(user) })
	notes := outageNotes(cmp.Or(err, roster.Outage()))
	if len(all) >= session.MaxListed {
		notes = append(notes, "There are more sessions than this list takes. Search for a user to see the others.")
	}
	records, p := pageOf(v, "page", "Sessions", all, pageSize)
	rows := make([]sessionRow, len(records))
	for i, record := range records {
		rows[i] = sessionRow{record, roster.Peek(v.ctx, record)}
	}
	return render("sessions", listing[sessionRow]{s, p, rows, notes})
}

func (c *Console) blocks(v *visit) template.HTML {
	roster, isShared := c.Flows.Store.(session.Roster)
	if !isShared {
		return render("note", "Sessions are kept in cookies, and that store cannot block anyone. "+
			"With --session-store kubernetes or valkey, blocks are listed here.")
	}
	s := v.search("Search by name or reason")
	found := slices.DeleteFunc(roster.Blocked(), func(p *session.Person) bool { return !s.finds(p.Name, p.Block.Reason) })
	rows, p := pageOf(v, "page", "Blocks", found, pageSize)
	return render("blocks", listing[*session.Person]{s, p, rows, outageNotes(roster.Outage())})
}

func outageNotes(err error) []string {
	if err != nil {
		return []string{"The store cannot be read, so this list may be out of date: " + err.Error()}
	}
	return nil
}
