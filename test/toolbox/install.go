package toolbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Install puts the named tools into .bin, and reports each step to progress.
// A tool that is already there at its pinned version costs nothing.
func Install(ctx context.Context, progress io.Writer, names ...string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	return installer{root: root, catalog: catalog, progress: progress}.install(ctx, names...)
}

type installer struct {
	root     string
	catalog  map[string]tool
	progress io.Writer
}

func (in installer) bin(name string) string { return filepath.Join(in.root, ".bin", name) }

// store contains the targets of the links in .bin, and a file with the version of each.
func (in installer) store(name string) string { return filepath.Join(in.bin(".store"), name) }

func (in installer) install(ctx context.Context, names ...string) error {
	for _, name := range names {
		if _, known := in.catalog[name]; !known {
			return fmt.Errorf("unknown tool %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(in.catalog)), ", "))
		}
	}
	if err := os.MkdirAll(in.store(""), 0o755); err != nil {
		return err
	}
	// Parallel make targets would otherwise fill the same folders at once.
	lock, err := os.Open(in.store(""))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	for _, name := range names {
		if err := in.installOne(ctx, name, in.catalog[name]); err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
	}
	return nil
}

func (in installer) installOne(ctx context.Context, name string, t tool) error {
	_, missing := exec.LookPath(in.bin(name))
	if t.goPackage != "" {
		if missing != nil {
			fmt.Fprintf(in.progress, "%s: building from source\n", name)
		}
		// The go command skips the build if the binary is up to date.
		return run(ctx, filepath.Join(in.root, "test", "tools"), "go", "build", "-o", in.bin(name), t.goPackage)
	}

	versionFile := in.store(name + ".version")
	if installed, _ := os.ReadFile(versionFile); missing == nil && string(installed) == t.version {
		return nil
	}
	var failures []error
	for _, from := range []source{in.fromPath, in.fromConda, in.fromDebian, in.fromRelease} {
		path, err := from(ctx, name, t)
		if errors.Is(err, errNotOffered) {
			continue
		}
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if err := in.link(name, path); err != nil {
			return err
		}
		return os.WriteFile(versionFile, []byte(t.version), 0o644)
	}
	return fmt.Errorf("no source worked; put version %s on PATH, or fix one of these:\n%w", t.version, errors.Join(failures...))
}

// link points .bin/name at a program atomically.
func (in installer) link(name, target string) error {
	// A relative link survives a move of the checkout.
	target = strings.TrimPrefix(target, in.bin("")+string(filepath.Separator))
	staged := in.store(name + ".link")
	if err := os.RemoveAll(staged); err != nil {
		return err
	}
	if err := os.Symlink(target, staged); err != nil {
		return err
	}
	return os.Rename(staged, in.bin(name))
}

func run(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}
