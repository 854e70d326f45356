package image_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

const (
	imageName = "localhost/volume-ledger"
	// imageVersion is fixed, so that an unchanged program is not linked again.
	imageVersion = "image-test"
)

// image is an unpacked image.
type image struct {
	root   string
	config imageConfig
}

// imageConfig is the part of an OCI image's configuration that a runtime acts on.
type imageConfig struct {
	User                 string
	Entrypoint, Cmd, Env []string
}

var built = sync.OnceValues(buildImage)

// needImage returns the image, and skips the test where it cannot be built or run.
func needImage(t *testing.T) image {
	t.Helper()
	if _, err := exec.LookPath("buildah"); err != nil {
		t.Skip("install buildah to run this test")
	}
	probe, err := newSandbox("probe")
	if err != nil {
		t.Skipf("run this test as root, with the right to make namespaces: %v", err)
	}
	probe.close()
	img, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return img
}

func buildImage() (image, error) {
	checkout, err := toolbox.Root()
	if err != nil {
		return image{}, err
	}
	storage := filepath.Join(scratch, "storage.conf")
	settings := fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = %q\nrunroot = %q\n", filepath.Join(scratch, "graph"), filepath.Join(scratch, "run"))
	if err := os.WriteFile(storage, []byte(settings), 0o600); err != nil {
		return image{}, err
	}
	// After a failure, run does nothing.
	run := func(program string, args ...string) string {
		if err != nil {
			return ""
		}
		var stderr strings.Builder
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Stderr = checkout, &stderr
		cmd.Env = append(os.Environ(), "CONTAINERS_STORAGE_CONF="+storage, "STORAGE_DRIVER=vfs", "BUILDAH_ISOLATION=chroot", "TMPDIR="+scratch)
		output, failure := cmd.Output()
		if failure != nil {
			err = fmt.Errorf("%s: %w\n%s", cmd, failure, &stderr)
		}
		return strings.TrimSpace(string(output))
	}

	// The builder's umask must not decide who may run the programs.
	run("sh", "-c", `umask 077 && exec make image "$@"`, "sh",
		"BUILDER=buildah", "IMAGE="+imageName, "VERSION="+imageVersion, "IMAGE_PLATFORMS=linux/"+runtime.GOARCH)
	container := run("buildah", "from", "--pull-never", imageName+":"+imageVersion)
	// With vfs this only names a folder, so there is nothing to unmount.
	root := run("buildah", "mount", container)
	description := run("buildah", "inspect", container)
	if err != nil {
		return image{}, err
	}
	var inspected struct{ OCIv1 struct{ Config imageConfig } }
	err = json.Unmarshal([]byte(description), &inspected)
	return image{root, inspected.OCIv1.Config}, err
}
