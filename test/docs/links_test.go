package docs_test

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestRelativeLinksAndAnchorsResolve(t *testing.T) {
	pages := map[string]*page{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			pages[path] = parsePage(readFile(t, path))
		}
	}
	for path, p := range pages {
		for _, link := range p.links {
			address, err := url.Parse(link)
			must(t, err)
			if address.IsAbs() {
				continue
			}
			target := path
			if address.Path != "" {
				target = filepath.Join(filepath.Dir(path), address.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, link)
			} else if address.Fragment != "" && (pages[target] == nil || !slices.Contains(pages[target].anchors, address.Fragment)) {
				t.Errorf("%s links to %s, which is not a heading there", path, link)
			}
		}
	}
}
