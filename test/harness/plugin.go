package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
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

// PluginPause pauses the deletions of the world's driver alone.
func (w *World) PluginPause() error { return w.switchPause(true, "pause") }

// PluginResume ends that pause, if there is one.
func (w *World) PluginResume() error { return w.switchPause(false, "resume", "--yes") }

// switchPause goes by what is stored afterwards, since a command can fail after its write.
func (w *World) switchPause(want bool, args ...string) error {
	cmd, err := w.Cluster.Command(w.t.Context(), "kubectl-volumeledger", append(args, "--driver", w.DriverName)...)
	if err != nil {
		return err
	}
	output, failure := cmd.CombinedOutput()
	paused, err := w.exists(&ledgerv1.DeletionPause{ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(w.DriverName)}})
	return cmp.Or(err, Expect(paused == want, "kubectl volumeledger %s had no effect (%v): %s", args[0], failure, output))
}

type pluginResults struct {
	Items []struct{ Result, Message string }
}
