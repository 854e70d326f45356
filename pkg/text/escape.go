package text

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Unprintable reports whether a character could control a terminal, reorder or break
// a line, or hide in one.
func Unprintable(r rune) bool { return !unicode.IsPrint(r) }

// Escape spells out the unprintable characters of encoded text, as \u202e. Newlines
// and tabs stay, since they are the encoder's layout. JSON keeps its meaning: it can
// have the others only inside strings.
func Escape(encoded []byte) []byte {
	escaped := bytes.NewBuffer(make([]byte, 0, len(encoded)))
	for len(encoded) > 0 {
		r, size := utf8.DecodeRune(encoded)
		switch {
		case r == utf8.RuneError && size == 1:
			// To some terminals such a byte is a control character.
			fmt.Fprintf(escaped, `\u%04x`, r)
		case r == '\n' || r == '\t' || !Unprintable(r):
			escaped.Write(encoded[:size])
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(escaped, `\u%04x`, unit)
			}
		}
		encoded = encoded[size:]
	}
	return escaped.Bytes()
}
