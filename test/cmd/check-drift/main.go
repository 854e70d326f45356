// Command check-drift runs the command given as its arguments, and fails if that
// adds, changes or removes a file under the working directory. It compares contents
// and does not ask git, so untracked files count and uncommitted changes do not make it fail.
package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	if err := check(".", os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(dir string, command []string) error {
	if len(command) == 0 {
		return errors.New("usage: check-drift COMMAND [ARGUMENT...]")
	}
	before, err := fingerprints(dir)
	if err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	after, err := fingerprints(dir)
	if err != nil {
		return err
	}

	var drifted []string
	for path, sum := range after {
		if before[path] != sum {
			drifted = append(drifted, path)
		}
		delete(before, path)
	}
	for path := range before {
		drifted = append(drifted, path)
	}
	if len(drifted) == 0 {
		return nil
	}
	slices.Sort(drifted)
	return fmt.Errorf("`%s` had to update these files; commit the result:\n  %s", strings.Join(command, " "), strings.Join(drifted, "\n  "))
}

// fingerprints skips hidden folders, which contain tools and version control.
func fingerprints(dir string) (map[string][sha256.Size]byte, error) {
	sums := map[string][sha256.Size]byte{}
	return sums, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		sums[path] = sha256.Sum256(data)
		return err
	})
}
