package kit

import (
	"html"
	"regexp"
	"strings"
)

var (
	cardPattern   = regexp.MustCompile(`(?s)<a class="choice" href="(.*?)">.*?<strong.*?>(.*?)</strong>(.*?)</a>`)
	healthPattern = regexp.MustCompile(`class="health[^"]*">([^<]*)`)
)

// Cards returns a line for each card in a portal's HTML: its title, its link and its health.
func Cards(page string) string {
	var lines strings.Builder
	for _, card := range cardPattern.FindAllStringSubmatch(page, -1) {
		health := append(healthPattern.FindStringSubmatch(card[3]), "", "")[1]
		lines.WriteString(html.UnescapeString(card[2]+" "+card[1]+" "+health) + "\n")
	}
	return lines.String()
}
