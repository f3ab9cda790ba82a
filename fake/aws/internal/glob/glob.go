// Package glob matches the patterns of EC2's filters and of IAM policies.
package glob

import (
	"regexp"
	"strings"
)

// Any returns a test for text that matches one of the patterns. In a pattern,
// "*" is any text, "?" is one character and a backslash makes either plain.
func Any(patterns ...string) func(text string) bool {
	toRegexp := strings.NewReplacer(`\\\\`, `\\`, `\\\*`, `\*`, `\\\?`, `\?`, `\*`, `.*`, `\?`, `.`)
	exact := make(map[string]bool, len(patterns))
	var wild []string
	for _, pattern := range patterns {
		if IsPattern(pattern) {
			wild = append(wild, toRegexp.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))))
		} else {
			exact[pattern] = true
		}
	}
	if len(wild) == 0 {
		return func(text string) bool { return exact[text] }
	}
	matcher := regexp.MustCompile(`(?s)^(?:` + strings.Join(wild, "|") + `)$`)
	return func(text string) bool { return exact[text] || matcher.MatchString(text) }
}

// IsPattern is false for text that matches only itself.
func IsPattern(text string) bool { return strings.ContainsAny(text, `*?\`) }
