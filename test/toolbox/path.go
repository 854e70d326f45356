// Package toolbox installs and finds the programs that tests and demos run.
//
// Invariant: a program appears in the checkout's .bin folder whole or not at
// all, and a download is used only if it matches its published checksum.
package toolbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Root is the top of the checkout that contains the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "test", "tools", "go.mod")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is not inside a Volume Ledger checkout; change to one")
		}
		dir = parent
	}
}

// Path finds a program in .bin. A variable named after the program overrides
// that: LEDGER_PROVISIONER for ledger-provisioner, KUBE_APISERVER for kube-apiserver.
func Path(program string) (string, error) {
	variable := strings.ToUpper(strings.ReplaceAll(program, "-", "_"))
	if override := os.Getenv(variable); override != "" {
		path, err := exec.LookPath(override)
		if err != nil {
			return "", fmt.Errorf("%s names no program: %w", variable, err)
		}
		return path, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, ".bin", program)
	if _, err := exec.LookPath(path); err != nil {
		return "", fmt.Errorf("%s is missing: run `make test`, or `make tools build` before a plain `go test`", path)
	}
	return path, nil
}
