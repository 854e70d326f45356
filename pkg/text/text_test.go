package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

func TestLine(t *testing.T) {
	for _, tc := range []struct {
		in    string
		limit int
		want  string
	}{
		{"fits", 4, "fits"},
		{"one\ntwo\x1b[2J", 20, "one two [2J"},
		{"too long by far", 8, "too l..."},
		{"ééééé", 8, "éé..."},
		{"bad \xff byte", 20, "bad \uFFFD byte"},
		{"abc", 2, ".."},
	} {
		if got := text.Line(tc.in, tc.limit); got != tc.want {
			t.Errorf("Line(%q, %d) = %q, want %q", tc.in, tc.limit, got, tc.want)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\u202eb\xff\n", uint8(5))
	f.Fuzz(func(t *testing.T, in string, limit uint8) {
		got := text.Line(in, int(limit))
		if len(got) > int(limit) || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("Line(%q, %d) = %q", in, limit, got)
		}
	})
}
