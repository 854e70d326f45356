// Command dist builds the files of a release. Run it from the root of the checkout.
//
//	dist image    --version V --platforms linux/amd64,linux/arm64 --image NAME [--builder buildah]
//	dist archives --version V --platforms linux/amd64,darwin/arm64 --download-url URL
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const module = "github.com/volume-ledger/volume-ledger"

// A version is also an image tag, which allows fewer characters than a file name.
var validVersion = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

func main() {
	if err := dist(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func dist(args []string) error {
	if len(args) == 0 || args[0] != "image" && args[0] != "archives" {
		return errors.New("say what to build: image or archives")
	}
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	version := flags.String("version", "", "the version to stamp and to name files by")
	list := flags.String("platforms", "", "os/arch pairs, separated by commas or spaces")
	var build func(version string, platforms []platform) error
	if args[0] == "archives" {
		url := flags.String("download-url", "", "the folder in which the archives will be published, for the krew manifest")
		build = func(version string, platforms []platform) error { return buildArchives(*url, version, platforms) }
	} else {
		name := flags.String("image", "", "the image's name, without a tag")
		builder := flags.String("builder", "", "buildah, podman or docker; by default the first on PATH")
		build = func(version string, platforms []platform) error {
			return buildImage(*builder, *name, version, platforms)
		}
	}
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	if !validVersion.MatchString(*version) {
		return fmt.Errorf("version %q cannot be an image tag; use letters, digits, dots and dashes, as in 0.1.0", *version)
	}
	platforms, err := parsePlatforms(*list)
	if err != nil {
		return err
	}
	return build(*version, platforms)
}

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for _, word := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		system, arch, _ := strings.Cut(word, "/")
		if system == "" || arch == "" || strings.Contains(arch, "/") {
			return nil, fmt.Errorf("platform %q is not of the form linux/amd64", word)
		}
		platforms = append(platforms, platform{system, arch})
	}
	if len(platforms) == 0 {
		return nil, errors.New("name at least one platform, such as linux/amd64")
	}
	return platforms, nil
}

// compile writes static, stripped programs into dir, executable by every user.
func compile(p platform, version, dir string, programs ...string) error {
	fmt.Printf("%s: compiling %s\n", p, strings.Join(programs, " "))
	args := []string{"build", "-ldflags", "-s -w -X " + module + "/pkg/version.version=" + version, "-o", dir + "/"}
	for _, program := range programs {
		args = append(args, "./cmd/"+program)
	}
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	if err := run(cmd); err != nil {
		return err
	}
	// Images and archives keep the mode that the umask left, and the exporter does not run as the file's owner.
	written, err := os.ReadDir(dir)
	for _, program := range written {
		err = errors.Join(err, os.Chmod(filepath.Join(dir, program.Name()), 0o755))
	}
	return err
}

func run(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
	}
	return nil
}
