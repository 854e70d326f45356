package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func TestBadArgumentsFailBeforeAnythingIsBuilt(t *testing.T) {
	for args, want := range map[string]string{
		"":        "image or archives",
		"release": "image or archives",
		"archives --version=1.0+x --platforms=linux/amd64":                        "cannot be an image tag",
		"archives --version=1.0 --platforms=linux/amd64 --download-url=dist":      "must start with https://",
		"archives --version=1.0":                                                  "at least one platform",
		"archives --version=1.0 --platforms=linux/amd64,arm64":                    `"arm64" is not of the form`,
		"image --version=1.0 --platforms=linux/amd64 --image=host:5000/ledger:v1": "no tag",
		"image --version=1.0 --platforms=darwin/arm64 --image=x --builder=true":   "Linux only",
	} {
		if err := dist(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("dist %s: got %v, want %q", args, err, want)
		}
	}
}

var program = fstest.MapFS{"program": {Data: []byte("abc"), Mode: 0o755}}

func TestTarballKeepsTheProgramExecutable(t *testing.T) {
	archive, extension, err := pack(platform{"darwin", "arm64"}, program)
	if err != nil || extension != ".tar.gz" {
		t.Fatalf("got %q, %v", extension, err)
	}
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		t.Fatal(err)
	}
	header, err := tar.NewReader(plain).Next()
	if err != nil || header.Name != "program" || header.Mode != 0o755 || header.Size != 3 {
		t.Errorf("got %+v, %v", header, err)
	}
}

func TestWindowsGetsAZip(t *testing.T) {
	archive, extension, err := pack(platform{"windows", "amd64"}, program)
	if err != nil || extension != ".zip" {
		t.Fatalf("got %q, %v", extension, err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		t.Fatal(err)
	}
	if content, err := fs.ReadFile(files, "program"); err != nil || string(content) != "abc" {
		t.Errorf("got %q, %v", content, err)
	}
}

func TestChecksumsAreAsSha256sumWritesThem(t *testing.T) {
	const want = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  program\n"
	if got, err := checksums(program); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}
