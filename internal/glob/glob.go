// Package glob matches lock names against shell patterns.
package glob

import (
	"fmt"
	"path"
	"strings"
)

// Check reports a malformed pattern.
func Check(pattern string) error {
	if _, err := path.Match(flatten(pattern), ""); err != nil {
		return fmt.Errorf(`malformed pattern %q: close each [, and put \ before a literal [, *, ? or \`, pattern)
	}
	return nil
}

// Match reports whether name fits pattern. A malformed pattern matches nothing.
func Match(pattern, name string) bool {
	ok, _ := path.Match(flatten(pattern), flatten(name))
	return ok
}

// flatten lets * and ? match a slash, as in /dev/sda. No name contains NUL.
func flatten(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

var quoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Quote returns the pattern that matches only name.
func Quote(name string) string { return quoter.Replace(name) }

// Specificity ranks patterns that match the same name: more literal characters
// come first, and then fewer stars.
func Specificity(pattern string) int {
	literals, stars, inClass := 0, 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
			if !inClass {
				literals++
			}
		case inClass:
			inClass = c != ']'
		case c == '[':
			inClass = true
		case c == '*':
			stars++
		case c != '?':
			literals++
		}
	}
	return literals<<10 - stars
}
