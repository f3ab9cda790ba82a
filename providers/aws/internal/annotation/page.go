package annotation

import (
	"cmp"
	"fmt"
	"strings"
)

const introduction = `<!-- Generated from providers/aws/internal/annotation: go test ./providers/aws/internal/annotation -update -->

# AWS Service annotations

These annotations shape the load balancer of a Service on [AWS](aws.md). Each key starts with
` + "`" + Prefix + "`" + `:

` + "```yaml" + `
metadata:
  annotations:
    ` + Prefix + `type: nlb
    ` + Prefix + `cross-zone-load-balancing-enabled: "true"
` + "```" + `

A bad value stops its own Service before any write, with an Event that says what is allowed. A misspelt key
gets a warning. An empty value counts as absent, and spaces around a list's items are ignored. An annotation for
one kind is ignored on the other, unless it is marked "only": then it is an error there.
`

// Page gives the reference page, in Markdown.
func Page() string {
	var page strings.Builder
	page.WriteString(introduction)
	values := Values{Kind: Classic}
	for _, section := range []struct {
		title        string
		declarations []declaration
	}{
		{"Kind and placement", values.placement()},
		{"Listeners", values.listeners()},
		{"Attributes", values.attributes()},
		{"Health checks", values.healthChecks()},
	} {
		fmt.Fprintf(&page, "\n## %s\n\n| Annotation | Kind | Value | Default | Meaning |\n|---|---|---|---|---|\n", section.title)
		for _, d := range section.declarations {
			kind := cmp.Or(string(d.only), "both")
			if d.exclusive {
				kind += " only"
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n", d.name, kind, d.syntax.allowed, cmp.Or(d.byDefault, "none"), d.meaning)
		}
	}
	page.WriteString("\nThe defaults for each traffic policy are under [Health checks](aws.md#health-checks).\n")
	return page.String()
}
