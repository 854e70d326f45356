package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

func FuzzOutputForScriptsIsPrintableAndExact(f *testing.F) {
	for _, seed := range []string{
		"plain", "", "no", "1e3", "<<", "~", "a: b # c", `\u202e`, "é日本😀", " two\nlines\t", "\x00\x1b\x7f", "\u0085\u009b", "\u00a0\ufeff",
		"\\\u202e", "\u2066\u2069\u200f\u061c", "\u2028\u2029", "\U000e0041", strings.Repeat("long \u202e ", 100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) {
			t.Skip("the API server stores no such string")
		}
		want := map[string]string{s: s, "other": s}
		for format, decode := range map[Format]func([]byte, any) error{JSON: json.Unmarshal, YAML: yaml.Unmarshal} {
			var out strings.Builder
			if err := format.Print(&out, stringsResult(want)); err != nil {
				t.Fatal(err)
			}
			var got map[string]string
			if err := decode([]byte(out.String()), &got); err != nil || !maps.Equal(got, want) {
				t.Errorf("%s %q decodes to %q, %v; want %q", format, out.String(), got, err, want)
			}
			if strings.ContainsFunc(strings.ReplaceAll(out.String(), "\n", ""), text.Unprintable) {
				t.Errorf("%s %q is not printable", format, out.String())
			}
		}
	})
}

type stringsResult map[string]string

func (stringsResult) WriteText(io.Writer) {}

func TestYAMLInPartsIsWhatOneEncoderWrites(t *testing.T) {
	var items []map[string][]int
	for i := range 25 {
		items = append(items, map[string][]int{"a": {i}, "b": {}})
	}
	value := map[string]any{"after": "text", "empty": []int{}, "items": items, "none": nil, "words": []string{"a", "b: c"}}
	want, wantErr := encodeYAMLWhole(value)
	got, err := EncodeYAML(value)
	if err := errors.Join(err, wantErr); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, got, want)
	}
}
