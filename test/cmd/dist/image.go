package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// imageStage is where the Dockerfile looks for binaries.
const imageStage = ".bin/image"

func buildImage(builder, name, version string, platforms []platform) error {
	if name == "" || strings.ContainsAny(path.Base(name), ":@") {
		return fmt.Errorf("image %q must be a name with no tag, such as registry.example.com/volume-ledger; the version is the tag", name)
	}
	builder, err := findBuilder(builder)
	if err != nil {
		return err
	}
	var names []string
	for _, p := range platforms {
		if p.os != "linux" {
			return fmt.Errorf("the image is for Linux only; leave out %s", p)
		}
		names = append(names, p.String())
	}
	for _, p := range platforms {
		if err := compile(p, version, filepath.Join(imageStage, p.os, p.arch), "ledger-provisioner", "ledger-exporter"); err != nil {
			return err
		}
	}

	reference := name + ":" + version
	args := []string{"build", "--platform", strings.Join(names, ","), "--label", "org.opencontainers.image.version=" + version}
	push := "push " + reference
	if filepath.Base(builder) == "docker" {
		args = append(args, "--tag", reference)
	} else {
		// A build adds to any manifest list with that name, and a node could then be given the older entry.
		// On a first build there is none to remove.
		_ = exec.Command(builder, "manifest", "rm", reference).Run()
		args = append(args, "--manifest", reference)
		push = "manifest push --all " + reference + " docker://" + reference
	}
	if err := run(exec.Command(builder, append(args, ".")...)); err != nil {
		return err
	}
	fmt.Printf("Built %s. To push it:\n  %s %s\n", reference, filepath.Base(builder), push)
	return nil
}

func findBuilder(chosen string) (string, error) {
	if chosen != "" {
		return exec.LookPath(chosen)
	}
	for _, name := range []string{"buildah", "podman", "docker"} {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	return "", errors.New("nothing on PATH can build an image; install buildah, podman or docker")
}
