package toolbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

const downloadTimeout = 15 * time.Minute

func (in installer) fromRelease(ctx context.Context, name string, t tool) (string, error) {
	fmt.Fprintf(in.progress, "%s: downloading %s\n", name, t.release.url)
	return in.unpacked("release-"+name+"-"+t.version, name, func(dir string) error {
		program, err := t.release.fetch(ctx)
		if err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), program, 0o755)
	})
}

// fetch returns the program. Nothing is unpacked or written before the checksum matches.
func (r release) fetch(ctx context.Context) ([]byte, error) {
	checksums, err := download(ctx, r.checksums)
	if err != nil {
		return nil, err
	}
	want, found := checksumOf(path.Base(r.url), string(checksums))
	if !found {
		return nil, fmt.Errorf("%s has no checksum for %s", r.checksums, path.Base(r.url))
	}
	data, err := download(ctx, r.url)
	if err != nil {
		return nil, err
	}
	if got := sha256.Sum256(data); !strings.EqualFold(hex.EncodeToString(got[:]), want) {
		return nil, fmt.Errorf("%s has SHA-256 %x, but the published checksum is %s", r.url, got, want)
	}
	if r.member == "" {
		return data, nil
	}
	program, err := extract(data, r.member)
	if err != nil {
		return nil, fmt.Errorf("unpack %s: %w", r.url, err)
	}
	return program, nil
}

// checksumOf reads the output of sha256sum, or a file with one bare checksum.
func checksumOf(file, checksums string) (string, bool) {
	if fields := strings.Fields(checksums); len(fields) == 1 {
		return fields[0], len(fields[0]) == hex.EncodedLen(sha256.Size)
	}
	for line := range strings.Lines(checksums) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == file {
			return fields[0], true
		}
	}
	return "", false
}

func download(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("download %s: %s", url, response.Status)
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("download %s: %w", url, err)
	}
	return data, nil
}

func extract(tarball []byte, member string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(tarball))
	if err != nil {
		return nil, err
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("it contains no file %s", member)
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg && path.Clean(header.Name) == member {
			return io.ReadAll(archive)
		}
	}
}
