package provider

// AdmittingAll returns a copy in which each further provider's rules admit all of its people.
func (d *Directory) AdmittingAll() *Directory {
	if d == nil {
		return nil
	}
	var all []*Further
	for _, p := range d.Further() {
		open := *p
		open.Members.Providers = []string{p.Name}
		all = append(all, &open)
	}
	copied := &Directory{own: d.own, ownDomains: d.ownDomains, site: d.site}
	copied.SetFurther(all)
	return copied
}
