// Package plugin is `kubectl volumeledger`. It only puts the commands together. They are in the packages inspect,
// change, doctor and report, none of which imports another. Those share the packages cli, volumes and output.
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

	"github.com/volume-ledger/volume-ledger/pkg/plugin/change"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/doctor"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/inspect"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/report"
	"github.com/volume-ledger/volume-ledger/pkg/version"
)

// completionHelper is the prefix of the program name under which kubectl asks a plugin for completions.
const completionHelper = "kubectl_complete-"

// Run carries out a command line, whose first word is the program's name, and returns the exit status.
func Run(ctx context.Context, argv []string, streams genericiooptions.IOStreams) int {
	args := argv[1:]
	if strings.HasPrefix(filepath.Base(argv[0]), completionHelper) {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := newRoot(&cli.Session{IOStreams: streams, Flags: genericclioptions.NewConfigFlags(true)})
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[cli.ExitError](err); ok {
		fmt.Fprintln(streams.ErrOut, exit.Message)
		return exit.Status
	}
	// Cobra's suggestions come on lines of their own.
	for message := range strings.Lines("error: " + err.Error()) {
		fmt.Fprintln(streams.ErrOut, strings.TrimRight(output.Line(message), " "))
	}
	return cli.ExitFailure
}

func newRoot(s *cli.Session) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-volumeledger",
		Short: "Find wasted disks, and restore, delete and trace volumes that have lost their claim",
		Long: `Find wasted disks, and restore, delete and trace volumes that have lost their claim.

The plugin talks only to the API server. To delete or restore a volume, it writes an order on the
volume's intent, and the driver's sidecar carries that out. So delete, restore and retry need a
running sidecar, and the other commands do not.

Every command takes kubectl's connection flags, and -o json or -o yaml. With those, standard output
has only the result, and listings and progress go to standard error. JSON and YAML have exact
values; in text, tables and CSV, control characters become spaces. The exit status is 1 on failure.

Permissions: every command but report and history needs list on volumeprovisioningintents,
persistentvolumes and persistentvolumeclaims. It also lists storageclasses, deletionpauses and, for
drivers with a sidecar on each node, nodes. If it may not, resume, eject and doctor fail, and the
others warn. Each command's help says what else it needs. The chart's value viewers.subjects allows
status, explain, history and dry runs. operators.subjects allows everything except eject and
creating the claim of restore --claim.

For completion in kubectl, make a link to the plugin on your PATH that is named
kubectl_complete-volumeledger.`,
		Example: `  # Which disks are billed and not used? This needs nothing installed in the cluster
  kubectl volumeledger report

  # What needs attention?
  kubectl volumeledger status

  # A namespace was deleted by mistake
  kubectl volumeledger restore -n shop

  # What happened to a claim's volume, and what can be done about it?
  kubectl volumeledger explain pvc/data -n shop`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: cli.DisplayName},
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
	s.Flags.AddFlags(root.PersistentFlags())
	cli.CompleteFlag(root, "context", s.CompleteContexts)
	cli.CompleteFlag(root, "namespace", s.CompleteNamespaces())

	addGroup(root, "Inspect", report.New(s), inspect.NewStatus(s), inspect.NewExplain(s), inspect.NewHistory(s), doctor.New(s))
	addGroup(root, "Restore and protect", change.NewRestore(s), change.NewPause(s), change.NewResume(s), change.NewHold(s), change.NewRelease(s))
	addGroup(root, "Clean up", change.NewDelete(s), change.NewForget(s), change.NewRetry(s))
	addGroup(root, "Roll back", change.NewEject(s))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}
