package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

const (
	output = "dist"
	plugin = "kubectl-volumeledger"
)

var semantic = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func buildArchives(downloadURL, version string, platforms []platform) error {
	if !strings.HasPrefix(downloadURL, "https://") && !strings.HasPrefix(downloadURL, "http://") {
		return fmt.Errorf("the download URL %q must start with https:// or http://", downloadURL)
	}
	helm, err := toolbox.Path("helm")
	if err != nil {
		return err
	}
	// Files of an earlier version would otherwise be listed in the checksums.
	if err := errors.Join(os.RemoveAll(output), os.Mkdir(output, 0o755)); err != nil {
		return err
	}
	args := []string{"package", "charts/volume-ledger", "--destination", output, "--app-version", version}
	// Helm takes only semantic versions, so a build of an untagged commit keeps the chart's own.
	if semantic.MatchString(version) {
		args = append(args, "--version", strings.TrimPrefix(version, "v"))
	}
	if err := run(exec.Command(helm, args...)); err != nil {
		return err
	}
	manifest := newKrewManifest(version)
	for _, p := range platforms {
		name, archive, err := packPlugin(p, version)
		if err != nil {
			return fmt.Errorf("pack the plugin for %s: %w", p, err)
		}
		manifest.add(p, strings.TrimSuffix(downloadURL, "/")+"/"+name, archive)
		if err := os.WriteFile(filepath.Join(output, name), archive, 0o644); err != nil {
			return err
		}
	}
	if err := manifest.write(output); err != nil {
		return err
	}
	sums, err := checksums(os.DirFS(output))
	if err != nil {
		return err
	}
	fmt.Print(sums)
	return os.WriteFile(filepath.Join(output, "SHA256SUMS"), []byte(sums), 0o644)
}

func packPlugin(p platform, version string) (name string, archive []byte, err error) {
	stage, err := os.MkdirTemp("", plugin)
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	if err := compile(p, version, stage, plugin); err != nil {
		return "", nil, err
	}
	archive, extension, err := pack(p, os.DirFS(stage))
	return strings.Join([]string{plugin, version, p.os, p.arch}, "_") + extension, archive, err
}

// pack uses the format that the platform opens with no extra program.
func pack(p platform, files fs.FS) (archive []byte, extension string, err error) {
	var out bytes.Buffer
	if p.os == "windows" {
		zipped := zip.NewWriter(&out)
		err = errors.Join(zipped.AddFS(files), zipped.Close())
		return out.Bytes(), ".zip", err
	}
	compressed := gzip.NewWriter(&out)
	tarred := tar.NewWriter(compressed)
	err = errors.Join(tarred.AddFS(files), tarred.Close(), compressed.Close())
	return out.Bytes(), ".tar.gz", err
}

// checksums lists the files in the format of sha256sum.
func checksums(files fs.FS) (string, error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return "", err
	}
	var sums strings.Builder
	for _, entry := range entries {
		content, err := fs.ReadFile(files, entry.Name())
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), entry.Name())
	}
	return sums.String(), nil
}
