package inventory

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// The limits of one file.
const (
	// MaxFileBytes is checked by the caller, which can tell a file's size without reading it.
	MaxFileBytes = 1 << 30
	maxObjects   = 1_000_000
)

var (
	errEmpty   = errors.New("it is empty or null, so the command that wrote it may have failed")
	errNotList = errors.New("it is no list of objects in JSON or YAML, but perhaps a table, text, or the result of a query")
)

// fileError keeps the cause, which may quote the file, to one line.
func fileError(name string, cause error, advice string) error {
	return fmt.Errorf("%s: %s\n%s", name, text.Line(cause.Error(), 1000), advice)
}

// decodeText reads UTF-8, and UTF-16 as PowerShell writes it. It drops every byte order mark, since concatenated
// files have one each.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), runes.Remove(runes.Predicate(func(r rune) bool { return r == '\ufeff' }))))
}

// object is a JSON object, whose fields are not decoded yet.
type object struct {
	fields map[string]jsontext.Value
	whole  jsontext.Value
}

func (o object) has(field string) bool { return o.fields[field] != nil }

func (o object) kind() string { return strings.Trim(string(o.fields["kind"]), `"`) }

// spacedTimes reads a time that has a space for its T, as YAML allows and Python prints it.
var spacedTimes = json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(readTime[*time.Time]), json.UnmarshalFunc(readTime[*metav1.Time])))

func readTime[Time json.Unmarshaler](value []byte, into Time) error {
	return into.UnmarshalJSON(bytes.Replace(value, []byte(" "), []byte("T"), 1))
}

// decode names the field that has a wrong value, where the library would name Go's types.
func (o object) decode(into any) error {
	err := json.Unmarshal(o.whole, into, spacedTimes)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		err = fmt.Errorf("the value of %s cannot be read", wrong.JSONPointer)
		if wrong.Err != nil {
			err = fmt.Errorf("%w: %w", err, wrong.Err)
		}
	}
	return err
}

func (o object) fieldNames() string {
	return fmt.Sprintf("%.200s", strings.Join(slices.Sorted(maps.Keys(o.fields)), ", "))
}

// listFields are the fields in which the backends' APIs return the objects of a page.
var listFields = []string{"Volumes", "items", "volumes", "value"}

// page is what surrounds a list of objects.
type page struct {
	object
	listField string
	// fromYAML means that a truncated file would not have caused a syntax error.
	fromYAML bool
}

// nextPageFields are the fields by which the backends' APIs say that another page follows.
var nextPageFields = []string{"NextToken", "nextPageToken", "nextLink", "metadata.continue", "links.pages.next", "meta.pagination.next_page"}

// continued returns an error that names the field by which a page says that more follow.
func (p page) continued() error {
	for _, field := range nextPageFields {
		if !slices.Contains([]string{"", `""`, "null"}, p.lookUp(field)) {
			return fmt.Errorf("it is incomplete: a page has %s, and the next page does not follow it", field)
		}
	}
	return nil
}

// lookUp returns the JSON at a path with dots, or nothing.
func (o object) lookUp(path string) string {
	field, rest, nested := strings.Cut(path, ".")
	if !nested {
		return string(o.fields[field])
	}
	var inner object
	_ = json.Unmarshal(o.fields[field], &inner.fields) // A value that is not an object has no fields.
	return inner.lookUp(rest)
}

// visitor is given each object of a file, and each page after the page's objects.
type visitor interface {
	object(object) error
	page(page) error
}

// walk reads any number of JSON or YAML documents, each an object, a page or a list of either. For JSON, it keeps
// only one object in memory at a time.
func walk(r io.Reader, v visitor) error {
	content := bufio.NewReaderSize(decodeText(r), 64<<10)
	start, err := content.Peek(content.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	w := walker{visitor: v}
	start = bytes.TrimSpace(start)
	if len(start) == 0 || start[0] == '{' || start[0] == '[' {
		return w.documents(content)
	}
	converted, err := yamlToJSON(content)
	if err != nil {
		return err
	}
	w.fromYAML = true
	return w.documents(converted)
}

type walker struct {
	visitor
	decoder  *jsontext.Decoder
	objects  int
	fromYAML bool
	// begun is false until a value other than null has been read.
	begun bool
}

func (w *walker) documents(r io.Reader) (err error) {
	for w.decoder = jsontext.NewDecoder(r); err == nil; {
		err = w.value()
	}
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, io.EOF) && !w.begun:
		return errEmpty
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is incomplete: it ends in the middle of its JSON")
	case isSyntax:
		return fmt.Errorf("it is not valid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	default:
		return err
	}
}

func (w *walker) value() error {
	token, err := w.decoder.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	w.begun = true
	switch {
	case token.Kind() == '{':
		return w.objectOrPage()
	case token.Kind() != '[':
		return errNotList
	}
	for err == nil && w.decoder.PeekKind() != ']' {
		err = w.value()
	}
	if err == nil {
		_, err = w.decoder.ReadToken()
	}
	return err
}

func (w *walker) objectOrPage() error {
	p := page{object: object{fields: map[string]jsontext.Value{}, whole: []byte("{")}, fromYAML: w.fromYAML}
	for w.decoder.PeekKind() != '}' {
		token, err := w.decoder.ReadToken()
		if err != nil {
			return err
		}
		if name := token.String(); slices.Contains(listFields, name) && w.decoder.PeekKind() == '[' {
			p.listField, err = name, w.value()
		} else {
			err = p.readField(w.decoder, name)
		}
		if err != nil {
			return err
		}
	}
	if _, err := w.decoder.ReadToken(); err != nil {
		return err
	}
	p.whole = append(p.whole, '}')
	if p.listField != "" {
		return w.page(p)
	}
	w.objects++
	if w.objects > maxObjects {
		return fmt.Errorf("it has more than %d objects, which is the limit for one file", maxObjects)
	}
	return w.object(p.object)
}

func (o *object) readField(decoder *jsontext.Decoder, name string) error {
	value, err := decoder.ReadValue()
	if len(o.fields) > 0 {
		o.whole = append(o.whole, ',')
	}
	o.whole, _ = jsontext.AppendQuote(o.whole, name) // The decoder has checked the name.
	o.whole = append(append(o.whole, ':'), value...)
	o.fields[name] = o.whole[len(o.whole)-len(value):]
	return err
}
