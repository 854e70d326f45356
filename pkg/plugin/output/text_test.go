package output

import (
	"strings"
	"testing"
)

func TestSuggestedCommandsQuoteWhatTheShellWouldRead(t *testing.T) {
	for word, want := range map[string]string{"arn:aws:eks:eu/prod": "arn:aws:eks:eu/prod", "my cluster": "'my cluster'", "it's": `'it'\''s'`} {
		if got := ShellQuote(word); got != want {
			t.Errorf("shellWord(%q) = %s, want %s", word, got, want)
		}
	}
}

func TestATableEscapesItsCellsAndHidesWideColumns(t *testing.T) {
	for wide, want := range map[bool]string{false: "NAME    ID\na b c   -\n", true: "NAME    CLASS   ID\na b c   fast    -\n"} {
		table := NewTable("NAME", "CLASS", "ID")
		table.OnlyIfWide(wide, "CLASS")
		table.Add("a\tb\u202ec", "fast", "")
		var out strings.Builder
		if table.Print(&out); out.String() != want {
			t.Errorf("wide is %t: got %q, want %q", wide, &out, want)
		}
	}
}
