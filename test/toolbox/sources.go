package toolbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// source fetches a tool, and returns the program's path.
type source func(ctx context.Context, name string, t tool) (path string, err error)

// errNotOffered means that a source does not apply to this tool or this machine.
var errNotOffered = errors.New("not offered")

func (in installer) fromPath(ctx context.Context, name string, t tool) (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		// With .bin itself on PATH, the link would point at itself.
		if !filepath.IsAbs(dir) || sameFile(dir, in.bin("")) {
			continue
		}
		if path := filepath.Join(dir, name); t.accepts(printedVersion(ctx, path, t.versionArgs)) {
			fmt.Fprintf(in.progress, "%s: using %s\n", name, path)
			return filepath.EvalSymlinks(path)
		}
	}
	return "", errNotOffered
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// printedVersion is empty if there is no such program, or it fails.
func printedVersion(ctx context.Context, path string, args []string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	// Some kubectl wrappers call the user's current cluster to choose a version.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return ""
	}
	return string(output)
}

var versionPattern = regexp.MustCompile(`(\d+)\.(\d+)\.\d+`)

func majorMinor(text string) []int {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	return []int{major, minor}
}

// accepts reports whether the first version number in a program's output is suitable.
func (t tool) accepts(printed string) bool {
	order := slices.Compare(majorMinor(printed), majorMinor(t.version))
	return order == 0 || order > 0 && t.laterIsFine
}

func (in installer) fromConda(ctx context.Context, name string, t tool) (string, error) {
	client := firstOnPath("micromamba", "mamba", "conda")
	if t.condaPackage == "" || client == "" {
		return "", errNotOffered
	}
	fmt.Fprintf(in.progress, "%s: installing %s %s from conda-forge\n", name, t.condaPackage, t.version)
	return in.unpacked("conda-"+t.condaPackage+"-"+t.version, filepath.Join("bin", name), func(dir string) error {
		return run(ctx, in.root, client, "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", t.condaPackage+"="+t.version)
	})
}

// fromDebian unpacks a package without installing it, so it needs no root and starts no service.
// The version is the distribution's.
func (in installer) fromDebian(ctx context.Context, name string, t tool) (string, error) {
	if t.debianPackage == "" || firstOnPath("apt-get") == "" {
		return "", errNotOffered
	}
	fmt.Fprintf(in.progress, "%s: unpacking the distribution's %s package\n", name, t.debianPackage)
	path, err := in.unpacked("debian-"+t.debianPackage+"-"+t.version, filepath.Join("usr", "bin", name), func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if err := run(ctx, dir, "apt-get", "download", t.debianPackage); err != nil {
			return err
		}
		packages, err := filepath.Glob(filepath.Join(dir, "*.deb"))
		if err != nil || len(packages) != 1 {
			return fmt.Errorf("apt-get download left %d packages in %s, not one", len(packages), dir)
		}
		return run(ctx, dir, "dpkg-deb", "--extract", packages[0], dir)
	})
	if err == nil && !t.accepts(printedVersion(ctx, path, t.versionArgs)) {
		return "", fmt.Errorf("the distribution's %s does not run, or is older than %s", name, t.version)
	}
	return path, err
}

// unpacked returns the path of a program in a package's folder. It calls fill to create
// the folder, unless an earlier run completed it.
func (in installer) unpacked(folder, program string, fill func(dir string) error) (string, error) {
	dir := in.store(folder)
	complete := filepath.Join(dir, ".complete")
	if _, err := os.Stat(complete); err != nil {
		if err := os.RemoveAll(dir); err != nil {
			return "", err
		}
		if err := fill(dir); err != nil {
			return "", err
		}
		if err := os.WriteFile(complete, nil, 0o644); err != nil {
			return "", err
		}
	}
	return exec.LookPath(filepath.Join(dir, program))
}

func firstOnPath(programs ...string) string {
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	return ""
}
