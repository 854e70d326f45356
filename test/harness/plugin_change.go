package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// PluginReport runs kubectl-volumeledger as the administrator, in the world's folder, and decodes what it
// prints for -o json. The exit status is not looked at, since a report can end in a failure.
// It may be called from any goroutine.
func (w *World) PluginReport(report any, args ...string) error {
	cmd, err := w.Cluster.Command(w.t.Context(), "kubectl-volumeledger", append(args, "--output=json")...)
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = w.Dir, &stderr
	stdout, err := cmd.Output()
	if json.Unmarshal(stdout, report) != nil {
		return fmt.Errorf("kubectl volumeledger %s printed no report (%w): %s", strings.Join(args, " "), err, &stderr)
	}
	return nil
}

// PluginChange runs a command that changes one intent, and does not wait for a sidecar to carry out an order.
// It returns the plugin's message if the change was refused. It may be called from any goroutine.
func (w *World) PluginChange(command, intent string, flags ...string) (refusal string, err error) {
	args := append([]string{command, intent, "--yes"}, flags...)
	if slices.Contains([]string{"delete", "restore", "retry"}, command) {
		args = append(args, "--timeout=0")
	}
	var report pluginResults
	if err := w.PluginReport(&report, args...); err != nil {
		return "", err
	}
	if len(report.Items) != 1 {
		return "", fmt.Errorf("kubectl volumeledger %s %s reported %+v", command, intent, report.Items)
	}
	if item := report.Items[0]; item.Result == "Failed" {
		return item.Message, nil
	}
	return "", nil
}

// PluginEject runs eject for the world's driver, and fails unless every claim was released.
func (w *World) PluginEject() error {
	var report pluginResults
	if err := w.PluginReport(&report, "eject", "--driver", w.DriverName, "--yes"); err != nil {
		return err
	}
	for _, item := range report.Items {
		if item.Result != "Done" {
			return fmt.Errorf("kubectl volumeledger eject: %s: %s", item.Result, item.Message)
		}
	}
	return nil
}

type pluginResults struct {
	Items []struct{ Result, Message string }
}
