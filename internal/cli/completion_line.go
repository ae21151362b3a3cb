package cli

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// typedLine is a shell command line that stops anywhere, even inside quotes,
// which the libraries that split lines refuse.
type typedLine struct {
	// before holds the finished words and current the one at the cursor, without their quoting.
	before  []string
	current string
	// quote is the quotation mark that is still open, if any.
	quote rune
	// escaping is set if the line ends in a backslash that quotes nothing yet.
	escaping bool
}

func splitLine(text string) (l typedLine) {
	inWord := false
	for _, r := range text {
		switch {
		case l.escaping:
			if l.quote == '"' && !strings.ContainsRune("\"\\$`", r) {
				l.current += `\`
			}
			l.current, l.escaping = l.current+string(r), false
		case r == '\\' && l.quote != '\'':
			l.escaping = true
		case l.quote != 0 && r == l.quote:
			l.quote = 0
		case l.quote == 0 && (r == '"' || r == '\''):
			l.quote = r
		case l.quote == 0 && strings.ContainsRune(" \t\n", r):
			if inWord {
				l.before, l.current, inWord = append(l.before, l.current), "", false
			}
			continue
		default:
			l.current += string(r)
		}
		inWord = true
	}
	return l
}

// extendForBash adds rest to piece, the end of the line, quoted so that it stays
// text: bash inserts a candidate just as it is. It fails if an open quote cannot hold rest.
func (l typedLine) extendForBash(piece, rest string) (string, bool) {
	if l.escaping {
		piece = strings.TrimSuffix(piece, `\`)
	}
	switch l.quote {
	case '\'':
		return piece + rest, !strings.Contains(rest, "'")
	case '"':
		return piece + rest, !strings.ContainsAny(rest, "\"\\$`!")
	}
	for _, r := range rest {
		if r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:,+@", r) {
			piece += `\`
		}
		piece += string(r)
	}
	return piece, true
}
