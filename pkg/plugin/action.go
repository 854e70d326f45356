package plugin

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
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const defaultTimeout = 2 * time.Minute

// action is what differs between the commands that change intents. They all
// select, plan, list, confirm, write and report in the same way.
type action struct {
	// verb is the command's name.
	verb string
	// plan decides what to do with one intent. An error is the refusal, with the mend.
	plan func(record, *survey) (step, error)
	// caution is printed under the listing.
	caution string
	// destroys means that the volumes go, with whatever they hold.
	destroys bool
	// sparesHeld means that no filter selects what an operator has put on hold.
	sparesHeld bool
	// byNamespace means that -n alone is a filter, for the volumes that have had a PersistentVolume.
	byNamespace bool
	// clash, if set, refuses a selected step because of the others. It is given them all first,
	// with what a filter skipped for its hold.
	clash func([]item, []record) func(item) error
	// orders means that a sidecar does the work, and can be waited for.
	orders bool
	// oneOnly are flags that describe a single volume.
	oneOnly []string
	// validate, if set, checks the command's own flags before the cluster is read.
	validate func(timeout time.Duration) error
}

// step is the plan for one intent.
type step struct {
	// effect tells the operator what will happen.
	effect string
	// note follows the effect, and the report of success.
	note string
	// reserves is the claim that a restored volume goes to.
	reserves string
	// onlyIfAsked keeps the step out of a selection by driver or age alone.
	onlyIfAsked bool
	// onlyByName, if set, says why no filter selects the step.
	onlyByName string
	// data replaces the record's own verdict, if set.
	data *standing.Data
	// write changes the intent. It is nil where there is nothing to change, and
	// returns no intent where it deletes it.
	write func(context.Context, *cluster) (*intent, error)
	// done is reported for a step that ends with its write.
	done string
	// judge, if set, reads the sidecar's answer to the order that was written.
	judge func(written *intent, seen sighting) verdict
	// check, if set, tries what can be tried before anything is changed.
	check func(context.Context, *cluster) error
	// finish, if set, completes a step that has succeeded so far, and says what it did.
	finish func(context.Context, *cluster) (string, error)
}

// item is a selected intent with its step.
type item struct {
	record
	step
}

func (i item) risk() standing.Data {
	if i.data != nil {
		return *i.data
	}
	return i.Data
}

// consent holds the flags by which an operator agrees to a change, or only looks at it.
type consent struct {
	yes, dryRun bool
	format      format
}

func (c *consent) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "Go ahead without asking")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "List what would be done, and change nothing")
	c.format.addFlag(cmd)
}

// actionRun is one invocation of an action.
type actionRun struct {
	action
	consent
	*session
	filter  filter
	timeout time.Duration
}

func (a action) attach(s *session, cmd *cobra.Command) *cobra.Command {
	run := &actionRun{action: a, session: s}
	run.filter.addFlags(cmd, s)
	run.addFlags(cmd)
	if a.orders {
		cmd.Flags().DurationVar(&run.timeout, "timeout", defaultTimeout, "How long to wait for the sidecar; 0 leaves the order and returns")
	}
	cmd.Use = a.verb + " (NAME | pvc/NAME)... | [--driver DRIVER] [--reason REASON] [--older-than AGE]"
	cmd.ValidArgsFunction = s.completeTargets(func(r record) bool {
		return r.Phase != ledgerv1.PhaseBound || r.Reason != "" || r.Spec.Hold || a.verb == "hold"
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
	case len(targets) == 0 && !a.filter.isSet() && a.byNamespace && *a.flags.Namespace == "":
		return fmt.Errorf("say what to %s: give names, or at least one of -n, --driver, --reason and --older-than", a.verb)
	case len(targets) == 0 && !a.filter.isSet() && !a.byNamespace:
		return fmt.Errorf("say what to %s: give names, or at least one of --driver, --reason and --older-than", a.verb)
	case len(targets) > 0 && a.filter.isSet():
		return errors.New("give names or filters, not both")
	case a.timeout < 0:
		return errors.New("--timeout must not be negative")
	}
	for _, flag := range a.oneOnly {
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
	c, found, err := a.look(ctx, a.filter.driver)
	if err != nil {
		return err
	}
	log := newOutcomes(a.format.narration(a.session), a.ErrOut)
	items, err := a.choose(ctx, c, found, targets, log)
	if err != nil {
		return err
	}
	if len(items) > 0 {
		a.list(log.out, items)
		if err := a.proceed(ctx, c, items, log); err != nil {
			return err
		}
	}
	if err := a.format.print(a.Out, log); err != nil {
		return err
	}
	return log.err()
}

func (a *actionRun) proceed(ctx context.Context, c *cluster, items []item, log *outcomes) error {
	if a.dryRun {
		for _, i := range items {
			log.record(i.outcome(resultPlanned, i.effect))
		}
		return nil
	}
	if err := c.mayChange(ctx, a.verb, items); err != nil {
		return err
	}
	if !a.yes {
		question, answers := fmt.Sprintf("Go ahead and %s %s? [y/N]", a.verb, count(len(items), "intent")), []string{"y", "yes"}
		if a.destroys {
			question = fmt.Sprintf("Delete %s from the backend? [y/N]", count(len(items), "volume"))
			if slices.ContainsFunc(items, canHoldData) {
				question, answers = fmt.Sprintf("Type %q to destroy %s, data included:", a.verb, count(len(items), "volume")), []string{a.verb}
			}
		}
		if err := a.confirm(ctx, question, answers...); err != nil {
			return err
		}
	}
	if a.orders {
		c.identify(ctx)
	}
	carryOut(ctx, c, items, a.timeout, log)
	return nil
}

func canHoldData(i item) bool { return i.risk().Verdict != standing.DataNo }

// choose plans each selected intent. A refusal is a failure where the operator
// asked for that intent by name or by reason, and otherwise only leaves it out.
func (a *actionRun) choose(ctx context.Context, c *cluster, found *survey, targets []string, log *outcomes) ([]item, error) {
	records, err := a.selectRecords(found, targets, c.namespace, log)
	if err != nil {
		return nil, err
	}
	var items []item
	var onHold []record
	for _, r := range records {
		byNamespace := len(targets) == 0 && !a.filter.isSet()
		if byNamespace && (!r.Unused() || r.Data.Verdict != standing.DataYes) {
			continue
		}
		asked := len(targets) > 0 || byNamespace || a.filter.namesReason(r.Reason)
		if a.sparesHeld && r.Spec.Hold && len(targets) == 0 && !byNamespace {
			log.add(item{record: r}.outcome(resultSkipped, "an operator holds it, so no filter selects it"))
			onHold = append(onHold, r)
			continue
		}
		planned, err := step{}, r.ReadError()
		if err == nil {
			planned, err = a.plan(r, found)
		}
		if err == nil && planned.check != nil {
			err = planned.check(ctx, c)
		}
		i := item{r, planned}
		switch {
		case err != nil && asked:
			log.add(i.outcome(resultFailed, err.Error()))
		case err != nil && r.inService(), planned.onlyIfAsked && !asked:
			// A broad filter matches every healthy volume, and listing those would bury the rest.
		case err != nil:
			log.add(i.outcome(resultSkipped, err.Error()))
		case planned.write == nil && planned.finish == nil:
			if asked {
				log.add(i.outcome(resultUnchanged, planned.done))
			}
		case planned.onlyByName != "" && len(targets) == 0:
			log.add(item{record: r}.outcome(resultSkipped, planned.onlyByName))
		case a.destroys && !asked && canHoldData(i):
			log.add(i.outcome(resultSkipped, fmt.Sprintf("it can hold data, as %s; name it, or select it with --reason %s", i.risk().Why, r.Reason)))
		default:
			items = append(items, i)
		}
	}
	if a.clash != nil {
		refusal := a.clash(items, onHold)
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

func (a *actionRun) selectRecords(found *survey, targets []string, namespace string, log *outcomes) ([]record, error) {
	if len(targets) == 0 {
		if err := a.filter.check(found); err != nil {
			return nil, err
		}
		for _, r := range a.filter.apply(found.unfollowed, *a.flags.Namespace) {
			if r.Unused() {
				log.add(outcome{Name: "pv/" + r.Name, Result: resultSkipped, Message: "no intent follows it: it was made by hand, or no sidecar of ours has seen it"})
			}
		}
		return a.filter.apply(found.records, *a.flags.Namespace), nil
	}
	var records []record
	selected := sets.New[record]()
	for _, target := range targets {
		r, err := found.findOne(target, namespace)
		if err != nil {
			log.add(outcome{Name: target, Result: resultFailed, Message: err.Error()})
		} else if !selected.Has(r) {
			selected.Insert(r)
			records = append(records, r)
		}
	}
	return records, nil
}

var holdCell = map[bool]string{true: "true"}

func listItems(out io.Writer, items []item) {
	rows := [][]string{{"NAME", "DRIVER", "REASON", "CLAIM", "SIZE", "AGE", "HOLD", "HOLDS DATA", "EFFECT"}}
	for _, i := range items {
		rows = append(rows, []string{
			i.Name, i.Spec.Driver, string(i.Reason), i.claimName(), byteSize(i.Spec.Size.Value()),
			age(i.since(), i.facts.Now), holdCell[i.Spec.Hold], string(i.risk().Verdict), i.effect + i.note,
		})
	}
	writeTable(out, rows)
}

func (a *actionRun) list(out io.Writer, items []item) {
	listItems(out, items)
	if risky := slices.DeleteFunc(slices.Clone(items), func(i item) bool { return !canHoldData(i) }); a.destroys && len(risky) > 0 {
		say(out, "WARNING: %d of %s CAN HOLD DATA, which cannot be brought back:", len(risky), count(len(items), "volume"))
		// Those with the same story share a line, so that hundreds do not bury the one that differs.
		var stories []string
		names := map[string][]string{}
		for _, i := range risky {
			story := i.risk().Why + ". " + meaningOf(i.record)
			if names[story] = append(names[story], i.Name); len(names[story]) == 1 {
				stories = append(stories, story)
			}
		}
		for _, story := range stories {
			who := names[story][0]
			if more := len(names[story]) - 1; more > 0 {
				who += fmt.Sprintf(" and %d more", more)
			}
			say(out, "  %s: %s", who, story)
		}
	}
	if a.caution != "" {
		fmt.Fprintln(out, a.caution)
	}
}
