package docs_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

const driversPage = "docs/drivers.md"

func TestThePageForDriverAuthors(t *testing.T) {
	t.Parallel()
	r := open(t, driversPage)

	binary, err := toolbox.Path("sample-driver")
	must(t, err)
	driver, err := sampledriver.Start(t.Context(), sampledriver.Options{Binary: binary})
	must(t, err)
	t.Cleanup(func() { must(t, driver.Close()) })
	r.rename("/tmp/csi.sock", driver.Socket())
	// csi-sanity makes its mount folders under TMPDIR.
	r.env = append(r.env, "TMPDIR="+r.dir)
	r.run("go run").asShown()

	// An overlay adds the page's row and its cases to the package, and leaves the checkout as it is.
	overlay := map[string]string{}
	insert := func(file, after, lines string) {
		path, err := filepath.Abs(filepath.Join(root, "pkg", "classpolicy", file))
		must(t, err)
		head, tail, found := strings.Cut(readFile(t, path), after)
		if !found {
			t.Fatalf("%s no longer has %q, after which the page's example goes", file, after)
		}
		r.write(file, head+after+lines+tail)
		overlay[path] = filepath.Join(r.dir, file)
	}
	insert("drivers.go", "var drivers = []row{\n", r.take("go", "{name:").text)
	insert("classpolicy_test.go", "parameters, cause string }{\n", r.take("go", `{"`).text)
	encoded, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	must(t, err)
	r.write("overlay.json", string(encoded))
	// Vetting would first compile every dependency again.
	r.rename("go test", "go test -vet=off -v -overlay "+filepath.Join(r.dir, "overlay.json"))
	r.run("go test").prints("--- PASS: TestParameters")
}
