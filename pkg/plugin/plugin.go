// Package plugin is `kubectl volumeledger`.
//
// Invariant: the plugin never calls a driver and never deletes a
// PersistentVolume or a claim. It changes only objects that it has listed to the
// operator, each write is conditional on the UID listed, and it reports a volume
// as deleted only on the sidecar's VolumeDeletion.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/volume-ledger/volume-ledger/pkg/version"
)

const (
	displayName = "kubectl volumeledger"
	// completionHelper starts the name under which kubectl asks a plugin for completions.
	completionHelper = "kubectl_complete-"
)

// The exit statuses besides 0.
const (
	exitFailure       = 1
	exitUnsettled     = 2
	exitVolumesRemain = 3
)

// exitError ends the program with a status of its own.
type exitError struct {
	status  int
	message string
}

func (e exitError) Error() string { return e.message }

// Run carries out a command line, whose first word is the program's name, and
// returns the exit status.
func Run(ctx context.Context, argv []string, streams genericiooptions.IOStreams) int {
	args := argv[1:]
	if strings.HasPrefix(filepath.Base(argv[0]), completionHelper) {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := newRoot(&session{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)})
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		fmt.Fprintln(streams.ErrOut, exit.message)
		return exit.status
	}
	// Cobra's suggestions come on lines of their own.
	for message := range strings.Lines("error: " + err.Error()) {
		fmt.Fprintln(streams.ErrOut, strings.TrimRight(line(message), " "))
	}
	return exitFailure
}

func newRoot(s *session) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-volumeledger",
		Short: "Find wasted disks, and get back, clear up and trace volumes that have lost their claim",
		Example: `  # Which disks are billed and not used? This needs nothing installed in the cluster
  kubectl volumeledger report

  # What needs a person?
  kubectl volumeledger status

  # A namespace was deleted by mistake
  kubectl volumeledger restore -n shop

  # What happened to a claim's volume, and what can be done about it?
  kubectl volumeledger explain pvc/data -n shop`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: displayName},
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(s.In)
	root.SetOut(s.Out)
	root.SetErr(s.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	s.flags.AddFlags(root.PersistentFlags())
	completeFlag(root, "context", s.completeContexts)
	completeFlag(root, "namespace", s.completeNamespaces)

	addGroup(root, "Look", newReport(s), newStatus(s), newExplain(s), newHistory(s), newDoctor(s))
	addGroup(root, "Keep", newRestore(s), newPause(s), newResume(s), newHold(s), newRelease(s))
	addGroup(root, "Settle", newDelete(s), newForget(s), newRetry(s))
	addGroup(root, "Leave", newEject(s))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}
