// Package text makes text from users and drivers safe to store and to show:
// valid UTF-8, on one line, with no control characters, and bounded.
package text

import (
	"strings"
	"unicode/utf8"
)

const ellipsis = "..."

// Line returns s as one printable line of at most limit bytes.
func Line(s string, limit int) string {
	var line strings.Builder
	for _, r := range s {
		if Unprintable(r) {
			r = ' '
		}
		line.WriteRune(r)
		if line.Len() > limit {
			return cut(line.String(), max(limit-len(ellipsis), 0)) + ellipsis[:min(limit, len(ellipsis))]
		}
	}
	return line.String()
}

func cut(s string, limit int) string {
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}
