package docs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// The languages of the blocks that have commands, and of those that show their output.
const (
	commandLanguage = "sh"
	outputLanguage  = "text"
)

// snippet is one command, or a whole block of any other language.
type snippet struct {
	language, text string
	// skipped means that a comment before the block says why no test runs it.
	skipped bool
	used    bool
}

// page is what the tests need of a Markdown file.
type page struct {
	snippets []*snippet
	anchors  []string
	links    []string
}

var (
	notRun      = regexp.MustCompile(`^<!-- not run: \S.* -->\s*$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func parsePage(markdown string) *page {
	source, p := []byte(markdown), &page{}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // The callback never fails.
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			heading := strings.ToLower(string(node.Lines().Value(source)))
			p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(heading, ""), " ", "-"))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.FencedCodeBlock:
			comment, hasComment := node.PreviousSibling().(*ast.HTMLBlock)
			p.addBlock(string(node.Language(source)), string(node.Lines().Value(source)), hasComment && notRun.Match(comment.Lines().Value(source)))
		case *ast.CodeBlock:
			p.addBlock("", string(node.Lines().Value(source)), false)
		}
		return ast.WalkContinue, nil
	})
	return p
}

func (p *page) addBlock(language, content string, skipped bool) {
	parts := []string{content}
	if language == commandLanguage {
		parts = strings.Split(strings.TrimSpace(strings.ReplaceAll(content, "\\\n", "")), "\n")
	}
	for _, part := range parts {
		p.snippets = append(p.snippets, &snippet{language: language, text: part, skipped: skipped})
	}
}

// find returns the first snippet that starts with the prefix, and prefers one that has not been used.
func (p *page) find(language, prefix string) (found *snippet) {
	for _, s := range p.snippets {
		if s.language == language && !s.skipped && strings.HasPrefix(s.text, prefix) && (found == nil || found.used && !s.used) {
			found = s
		}
	}
	return found
}

// outputOf returns the first unused output after a command, or nil if there is none.
func (p *page) outputOf(command *snippet) *snippet {
	for _, s := range p.snippets[slices.Index(p.snippets, command):] {
		if s.language == outputLanguage && !s.used {
			return s
		}
	}
	return nil
}

func (p *page) unused() (texts []string) {
	for _, s := range p.snippets {
		if !s.used && !s.skipped {
			texts = append(texts, s.text)
		}
	}
	return texts
}

// varying matches what differs from run to run: UIDs, volume IDs, times and ages.
var varying = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\bvol-[0-9a-f]{8,16}\b|\d{4}-?\d\d-?\d\dT[\d:]+Z|\b(\d+[ydhms])+\b`)

// shows reports whether the output has the text that a page shows, where "..." at the end of a line stands for any text.
// It ignores spacing, because the width of a column varies with its content.
func shows(output, shown string) bool {
	plain := func(s string) string { return strings.Join(strings.Fields(varying.ReplaceAllString(s, "_")), " ") }
	rest := plain(output)
	for part := range strings.SplitSeq(shown, "...\n") {
		var found bool
		if _, rest, found = strings.Cut(rest, plain(part)); !found {
			return false
		}
	}
	return plain(shown) != ""
}

func TestOnlyACommentWithAReasonExcusesABlock(t *testing.T) {
	block := func(command string) string { return "```sh\n" + command + "\n```\n\n" }
	p := parsePage("<!-- not run: it needs a cloud -->\n" + block("excused") + block("one \\\n  line\ntwo\nthree") +
		"<!-- not run: -->\n" + block("no reason") + "    indented\n")
	p.find(commandLanguage, "two").used = true
	if got, want := p.unused(), []string{"one   line", "three", "no reason", "indented\n"}; !slices.Equal(got, want) {
		t.Errorf("the unused snippets are %q, want %q", got, want)
	}
}

func TestShownOutputMustMatchButForWhatVaries(t *testing.T) {
	const output = "NAME   AGE\nvol-0123456789abcdef   5s\nDone: 2 volumes\n"
	for shown, want := range map[string]bool{
		"NAME AGE\nvol-0a1b2c3d 7d\n":      true,
		"NAME AGE\n...\nDone: 2 volumes\n": true,
		"NAME AGE\nDone: 2 volumes\n":      false,
		"Done: 2 volumes\n...\nNAME AGE\n": false,
		"Done: 3 volumes\n":                false,
		"":                                 false,
	} {
		if shows(output, shown) != want {
			t.Errorf("shows(%q) is %t", shown, !want)
		}
	}
}
