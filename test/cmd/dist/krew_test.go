package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"
)

func TestTheKrewManifestHasASemanticVersionAndEachPlatformsProgram(t *testing.T) {
	for version, want := range map[string]string{"0.3.0": "v0.3.0", "v0.3.0-2-g1a2b3c4": "v0.3.0-2-g1a2b3c4", "0126700": "v0.0.0+0126700", "my_build.": "v0.0.0+my-build-"} {
		if got := newKrewManifest(version).Spec.Version; got != want {
			t.Errorf("%s becomes %s, want %s", version, got, want)
		}
	}
	m := newKrewManifest("0.3.0")
	m.add(platform{"windows", "amd64"}, "https://example.com/a.zip", nil)
	if got := m.Spec.Platforms[0]; got.Bin != "kubectl-volumeledger.exe" || got.Selector.MatchLabels["os"] != "windows" {
		t.Errorf("got %+v", got)
	}
}

func TestKrewInstallsFromTheManifest(t *testing.T) {
	krew := os.Getenv("KREW")
	if krew == "" {
		t.Skip("set KREW to the path of that program to run this test")
	}
	here := platform{runtime.GOOS, runtime.GOARCH}
	archive, _, err := pack(here, fstest.MapFS{plugin: program["program"]})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"plugin.tar.gz": {Data: archive}}))
	defer server.Close()

	for _, version := range []string{"0.3.0", "0126700-dirty"} {
		root, m := t.TempDir(), newKrewManifest(version)
		m.add(here, server.URL+"/plugin.tar.gz", archive)
		if err := m.write(root); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), krew, "install", "--manifest", filepath.Join(root, "volumeledger.yaml"))
		// With a manifest krew fetches no index, and this stops its check for a newer krew.
		cmd.Env = append(os.Environ(), "KREW_ROOT="+root, "KREW_NO_UPGRADE_CHECK=1")
		output, err := cmd.CombinedOutput()
		if installed, _ := os.ReadFile(filepath.Join(root, "bin", plugin)); err != nil || string(installed) != "abc" {
			t.Errorf("version %s: krew installed %q: %v: %s", version, installed, err, output)
		}
	}
}
