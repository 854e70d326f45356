package toolbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func script(prints string) string { return "#!/bin/sh\necho " + prints + "\n" }

func sum(data string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }

func tarball(t *testing.T, name, content string) string {
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)
	must(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o755}))
	_, err := io.WriteString(archive, content)
	must(t, err)
	must(t, archive.Close())
	must(t, zipped.Close())
	return buffer.String()
}

// machine is a checkout, an otherwise empty PATH, and a release site that offers one tool: widget 1.2.3.
type machine struct {
	installer
	path string
	site map[string]string
}

func newMachine(t *testing.T, member string, site map[string]string) machine {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if content, found := site[r.URL.Path]; found {
			_, _ = io.WriteString(w, content)
			return
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(server.Close)
	m := machine{path: t.TempDir(), site: site, installer: installer{root: t.TempDir(), progress: io.Discard, catalog: map[string]tool{"widget": {
		version: "1.2.3", condaPackage: "widgets",
		release: release{url: server.URL + "/download", checksums: server.URL + "/sums", member: member},
	}}}}
	t.Setenv("PATH", m.bin("")+":"+m.path)
	return m
}

func (m machine) wantInstalled(t *testing.T, want string) {
	t.Helper()
	must(t, m.install(t.Context(), "widget"))
	got, err := exec.Command(m.bin("widget")).Output()
	must(t, err)
	if strings.TrimSpace(string(got)) != want {
		t.Errorf("the installed program prints %q, want %q", got, want)
	}
}

func TestReleaseDownloads(t *testing.T) {
	program := script("released")
	packed := tarball(t, "linux/widget", program)
	for name, test := range map[string]struct {
		member  string
		site    map[string]string
		wantErr string
	}{
		"bare binary and bare checksum": {site: map[string]string{"/download": program, "/sums": sum(program)}},
		"archive and list of checksums": {member: "linux/widget", site: map[string]string{"/download": packed, "/sums": sum("x") + "  other\n" + sum(packed) + "  download\n"}},
		"corrupt download":              {site: map[string]string{"/download": program + "#", "/sums": sum(program)}, wantErr: "published checksum"},
		"no checksum file":              {site: map[string]string{"/download": program}, wantErr: "404"},
		"empty checksum file":           {site: map[string]string{"/download": program, "/sums": ""}, wantErr: "no checksum"},
		"checksum of another file only": {site: map[string]string{"/download": program, "/sums": sum(program) + "  other"}, wantErr: "no checksum"},
		"no download":                   {site: map[string]string{"/sums": sum(program)}, wantErr: "404"},
		"archive without the program":   {member: "widget", site: map[string]string{"/download": packed, "/sums": sum(packed)}, wantErr: "contains no file"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, test.member, test.site)
			if test.wantErr == "" {
				m.wantInstalled(t, "released")
				return
			}
			if err := m.install(t.Context(), "widget"); err == nil || !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got %v, want an error with %q", err, test.wantErr)
			}
			if _, err := os.Lstat(m.bin("widget")); !os.IsNotExist(err) {
				t.Errorf("the failed install left a program behind: %v", err)
			}
		})
	}
}

func TestOrderOfSources(t *testing.T) {
	const conda = `#!/bin/sh
PATH=/usr/bin:/bin
[ "$9" = widgets=1.2.3 ] && mkdir -p "$5/bin" && printf '#!/bin/sh\necho conda\n' >"$5/bin/widget" && chmod +x "$5/bin/widget"
`
	for name, test := range map[string]struct {
		onPath map[string]string
		want   string
	}{
		"PATH comes first":                {map[string]string{"widget": script("v1.2.9"), "micromamba": conda}, "v1.2.9"},
		"conda comes before the download": {map[string]string{"conda": conda}, "conda"},
		"an older program is skipped":     {map[string]string{"widget": script("v1.1.3")}, "released"},
		"a later program is skipped":      {map[string]string{"widget": script("v1.20.3")}, "released"},
		"an unrelated one is skipped":     {map[string]string{"widget": script("hello")}, "released"},
		"a failing conda is skipped":      {map[string]string{"mamba": "#!/bin/sh\nexit 1\n"}, "released"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "", map[string]string{"/download": script("released"), "/sums": sum(script("released"))})
			for program, content := range test.onPath {
				must(t, os.WriteFile(filepath.Join(m.path, program), []byte(content), 0o755))
			}
			m.wantInstalled(t, test.want)
		})
	}
}

func TestOnlyANewPinFetchesAgain(t *testing.T) {
	m := newMachine(t, "", map[string]string{"/download": script("1.2.3"), "/sums": sum(script("1.2.3"))})
	m.wantInstalled(t, "1.2.3")

	m.site["/download"], m.site["/sums"] = script("1.2.4"), sum(script("1.2.4"))
	m.wantInstalled(t, "1.2.3")

	widget := m.catalog["widget"]
	widget.version = "1.2.4"
	m.catalog["widget"] = widget
	m.wantInstalled(t, "1.2.4")
}

func TestMissingProgramNamesTheFix(t *testing.T) {
	if _, err := Path("no-such-program"); err == nil || !strings.Contains(err.Error(), "make test") {
		t.Errorf("got %v, want an error that names make test", err)
	}
}
