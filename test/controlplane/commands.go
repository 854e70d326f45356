package controlplane

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

// Command prepares a program from .bin, such as kubectl or helm, to run as the administrator.
// It sees none of the user's own clusters, caches or Helm settings, and finds kubectl plugins in .bin.
func (cp *ControlPlane) Command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	path, err := toolbox.Path(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	for _, entry := range os.Environ() {
		// Variables such as HELM_KUBEAPISERVER would win over our kubeconfig.
		if !strings.HasPrefix(entry, "HELM_") {
			cmd.Env = append(cmd.Env, entry)
		}
	}
	cmd.Env = append(cmd.Env,
		"KUBECONFIG="+cp.Kubeconfig(),
		"KUBECACHEDIR="+filepath.Join(cp.dir, "cache"),
		"KUBERC=off",
		"HELM_CACHE_HOME="+filepath.Join(cp.dir, "helm"),
		"HELM_CONFIG_HOME="+filepath.Join(cp.dir, "helm"),
		"HELM_DATA_HOME="+filepath.Join(cp.dir, "helm"),
		"PATH="+filepath.Dir(path)+string(os.PathListSeparator)+os.Getenv("PATH"),
	)
	return cmd, nil
}

// Kubectl returns kubectl's standard output. An error carries its standard error.
func (cp *ControlPlane) Kubectl(ctx context.Context, args ...string) (string, error) {
	return cp.run(ctx, "kubectl", args)
}

// Helm returns helm's standard output. An error carries its standard error.
func (cp *ControlPlane) Helm(ctx context.Context, args ...string) (string, error) {
	return cp.run(ctx, "helm", args)
}

func (cp *ControlPlane) run(ctx context.Context, program string, args []string) (string, error) {
	cmd, err := cp.Command(ctx, program, args...)
	if err != nil {
		return "", err
	}
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), err
}
