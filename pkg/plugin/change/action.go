// Package change has the commands that write: delete, restore, retry, hold, release and forget, which act on
// intents and share the steps in action.go, and pause, resume and eject.
//
// Invariant: no command calls a driver, or deletes a PersistentVolume or a claim. A command changes only objects
// that it has listed to the operator, and each write is conditional on the UID that was listed. A volume is reported
// as deleted only when the sidecar has written its VolumeDeletion.
package change

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const defaultTimeout = 2 * time.Minute

// actionHelp ends the help of each command that is an action.
const actionHelp = `Give either names or filters. A name is an intent's name, pv/NAME, pvc/NAME, NAMESPACE/CLAIM or a
full volume handle, and must match exactly one intent. Filters cover all namespaces unless -n is
given. The command lists what it will do, and asks. Each intent ends with one of these results, and
the exit status is 1 if any is Unfinished or Failed:

  Done        it has happened
  Unchanged   it was so already
  Planned     it would be done without --dry-run
  Skipped     a filter matched, but the volume is on hold or the command does not apply to it
  Ordered     the order is written, and --timeout=0 did not wait for the sidecar
  Unfinished  the wait ended first; the order stays, and a sidecar will still carry it out
  Failed      the plugin or the sidecar refused, the intent changed after it was listed, or a call failed`

// action is what differs between the commands that change intents. All of them take the same steps: select, plan, list,
// confirm, write and report.
type action struct {
	// verb is the command's name.
	verb string
	// plan decides what to do with one intent. An error is a refusal, and says what to do instead.
	plan func(volumes.Volume, *volumes.Cluster) (step, error)
	// caution is printed under the listing.
	caution string
	// destroys means that the volumes are deleted, with any data on them.
	destroys bool
	// skipsHeld means that filters skip the volumes that an operator has put on hold.
	skipsHeld bool
	// byNamespace means that -n alone is a filter, for the volumes that have had a PersistentVolume.
	byNamespace bool
	// conflicts, if set, returns a function that refuses a step which conflicts with another. It is given all the
	// selected steps, and the volumes that were skipped because they are on hold.
	conflicts func([]item, []volumes.Volume) func(item) error
	// givesOrders means that a sidecar does the work, and the command can wait for it.
	givesOrders bool
	// singleVolumeFlags are the flags that describe a single volume.
	singleVolumeFlags []string
	// validate, if set, checks the command's own flags before the cluster is read.
	validate func(timeout time.Duration) error
}

// actionRun is one invocation of an action.
type actionRun struct {
	action
	confirmFlags
	*cli.Session
	filter  filter
	timeout time.Duration
}

func (a action) attach(s *cli.Session, cmd *cobra.Command) *cobra.Command {
	run := &actionRun{action: a, Session: s}
	run.filter.addFlags(cmd, s)
	run.addFlags(cmd)
	if a.givesOrders {
		cmd.Flags().DurationVar(&run.timeout, "timeout", defaultTimeout, "How long to wait for the sidecar; 0 leaves the order and returns")
	}
	cmd.Long += "\n\n" + actionHelp
	cmd.Use = a.verb + " (NAME | pvc/NAME)... | [--driver DRIVER] [--reason REASON] [--older-than AGE]"
	cmd.ValidArgsFunction = s.CompleteTargets(func(v volumes.Volume) bool {
		return v.Phase != ledgerv1.PhaseBound || v.Reason != "" || v.Spec.Hold || a.verb == "hold"
	})
	cmd.RunE = func(cmd *cobra.Command, targets []string) error {
		if err := run.checkUsage(cmd, targets); err != nil {
			return err
		}
		return run.run(cmd.Context(), targets)
	}
	return cmd
}

func (a *actionRun) checkUsage(cmd *cobra.Command, targets []string) error {
	switch {
	case len(targets) == 0 && !a.filter.isSet() && a.byNamespace && *a.Flags.Namespace == "":
		return fmt.Errorf("say what to %s: give names, or at least one of -n, --driver, --reason and --older-than", a.verb)
	case len(targets) == 0 && !a.filter.isSet() && !a.byNamespace:
		return fmt.Errorf("say what to %s: give names, or at least one of --driver, --reason and --older-than", a.verb)
	case len(targets) > 0 && a.filter.isSet():
		return errors.New("give names or filters, not both")
	case a.timeout < 0:
		return errors.New("--timeout must not be negative")
	}
	for _, flag := range a.singleVolumeFlags {
		if cmd.Flags().Changed(flag) && len(targets) != 1 {
			return fmt.Errorf("--%s describes one volume: give exactly one name with it", flag)
		}
	}
	return nil
}

func (a *actionRun) run(ctx context.Context, targets []string) error {
	if a.validate != nil {
		if err := a.validate(a.timeout); err != nil {
			return err
		}
	}
	c, cluster, err := a.Read(ctx, a.filter.driver)
	if err != nil {
		return err
	}
	log := newOutcomes(a.ProgressStream(a.format), a.ErrOut)
	items, err := a.choose(ctx, c, cluster, targets, log)
	if err != nil {
		return err
	}
	if len(items) > 0 {
		a.list(log.out, items)
		if err := a.proceed(ctx, c, items, log); err != nil {
			return err
		}
	}
	if err := a.format.Print(a.Out, log); err != nil {
		return err
	}
	return log.err()
}

func (a *actionRun) proceed(ctx context.Context, c *volumes.Client, items []item, log *outcomes) error {
	if a.dryRun {
		for _, i := range items {
			log.addSilently(i.outcome(resultPlanned, i.effect))
		}
		return nil
	}
	if err := checkPermission(ctx, c, a.verb, items); err != nil {
		return err
	}
	if !a.yes {
		question, answers := fmt.Sprintf("Go ahead and %s %s? [y/N]", a.verb, output.Count(len(items), "intent")), []string{"y", "yes"}
		if a.destroys {
			question = fmt.Sprintf("Delete %s from the backend? [y/N]", output.Count(len(items), "volume"))
			if slices.ContainsFunc(items, canHoldData) {
				question, answers = fmt.Sprintf("Type %q to destroy %s, data included:", a.verb, output.Count(len(items), "volume")), []string{a.verb}
			}
		}
		if err := confirm(ctx, a.Session, question, answers...); err != nil {
			return err
		}
	}
	if a.givesOrders {
		c.Identify(ctx)
	}
	execute(ctx, c, items, a.timeout, log)
	return nil
}

// choose plans a step for each selected intent. If the operator asked for an intent by name or by reason, a refusal
// counts as a failure. Otherwise the intent is only skipped.
func (a *actionRun) choose(ctx context.Context, c *volumes.Client, cluster *volumes.Cluster, targets []string, log *outcomes) ([]item, error) {
	list, err := a.selectVolumes(cluster, targets, c.Namespace, log)
	if err != nil {
		return nil, err
	}
	var items []item
	var onHold []volumes.Volume
	byNamespace := len(targets) == 0 && !a.filter.isSet()
	for _, v := range list {
		if byNamespace && (!v.Unused() || v.Data.Verdict != standing.DataYes) {
			continue
		}
		asked := len(targets) > 0 || byNamespace || a.filter.namesReason(v.Reason)
		if a.skipsHeld && v.Spec.Hold && len(targets) == 0 && !byNamespace {
			log.add(item{Volume: v}.outcome(resultSkipped, "an operator holds it, so no filter selects it"))
			onHold = append(onHold, v)
			continue
		}
		planned, err := step{}, v.ReadError()
		if err == nil {
			planned, err = a.plan(v, cluster)
		}
		if err == nil && planned.check != nil {
			err = planned.check(ctx, c)
		}
		i := item{v, planned}
		switch {
		case err != nil && asked:
			log.add(i.outcome(resultFailed, err.Error()))
		case err != nil && v.Claimed(), planned.onlyIfAsked && !asked:
			// A broad filter matches every healthy volume, and listing those would hide the ones that matter.
		case err != nil:
			log.add(i.outcome(resultSkipped, err.Error()))
		case planned.write == nil && planned.finish == nil:
			if asked {
				log.add(i.outcome(resultUnchanged, planned.done))
			}
		case planned.onlyByName != "" && len(targets) == 0:
			log.add(item{Volume: v}.outcome(resultSkipped, planned.onlyByName))
		case a.destroys && !asked && canHoldData(i):
			log.add(i.outcome(resultSkipped, fmt.Sprintf("it can hold data, as %s; name it, or select it with --reason %s", i.holdsData().Why, v.Reason)))
		default:
			items = append(items, i)
		}
	}
	if a.conflicts != nil {
		refusal := a.conflicts(items, onHold)
		items = slices.DeleteFunc(items, func(i item) bool {
			err := refusal(i)
			if err != nil {
				log.add(i.outcome(resultFailed, err.Error()))
			}
			return err != nil
		})
	}
	return items, nil
}

func (a *actionRun) selectVolumes(cluster *volumes.Cluster, targets []string, namespace string, log *outcomes) ([]volumes.Volume, error) {
	if len(targets) == 0 {
		if err := a.filter.check(cluster); err != nil {
			return nil, err
		}
		for _, v := range a.filter.apply(cluster.WithoutIntent, *a.Flags.Namespace) {
			if v.Unused() {
				log.add(outcome{Name: "pv/" + v.Name, Result: resultSkipped, Message: "it has no intent: it was created by hand, or no Volume Ledger sidecar has seen it"})
			}
		}
		return a.filter.apply(cluster.WithIntent, *a.Flags.Namespace), nil
	}
	var list []volumes.Volume
	selected := sets.New[volumes.Volume]()
	for _, target := range targets {
		v, err := cluster.FindOne(target, namespace)
		if err != nil {
			log.add(outcome{Name: target, Result: resultFailed, Message: err.Error()})
		} else if !selected.Has(v) {
			selected.Insert(v)
			list = append(list, v)
		}
	}
	return list, nil
}

func (a *actionRun) list(out io.Writer, items []item) {
	listItems(out, items)
	if risky := slices.DeleteFunc(slices.Clone(items), func(i item) bool { return !canHoldData(i) }); a.destroys && len(risky) > 0 {
		output.Linef(out, "WARNING: %d of %s CAN HOLD DATA, which cannot be brought back:", len(risky), output.Count(len(items), "volume"))
		// Volumes with the same explanation share a line, so that one that differs stands out among hundreds.
		var explanations []string
		names := map[string][]string{}
		for _, i := range risky {
			explanation := i.holdsData().Why + ". " + i.Meaning()
			names[explanation] = append(names[explanation], i.Name)
			if len(names[explanation]) == 1 {
				explanations = append(explanations, explanation)
			}
		}
		for _, explanation := range explanations {
			who := names[explanation][0]
			if more := len(names[explanation]) - 1; more > 0 {
				who += fmt.Sprintf(" and %d more", more)
			}
			output.Linef(out, "  %s: %s", who, explanation)
		}
	}
	if a.caution != "" {
		fmt.Fprintln(out, a.caution)
	}
}
