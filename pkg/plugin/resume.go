package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

type resumeRun struct {
	*session
	consent
	driver string
}

func newResume(s *session) *cobra.Command {
	run := &resumeRun{session: s}
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "List what a pause has kept, and let it be deleted",
		Long: `List the volumes that only a pause keeps, ask, and end the pause. Without --driver it ends
every pause. To keep a volume, restore or hold it first.`,
		Example: `  # What was about to go?
  kubectl volumeledger resume --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run.run(cmd.Context()) },
	}
	addDriverFlag(cmd, s, &run.driver)
	run.addFlags(cmd)
	return cmd
}

type resumeReport struct {
	// Resumed names the pauses that were ended.
	Resumed []string `json:"resumed"`
	// Items are the volumes that the sidecars delete next, or that were held instead.
	Items []outcome `json:"items"`

	closing string
}

func (r resumeReport) writeText(out io.Writer) { say(out, "%s", r.closing) }

// goingOnResume plans for the volumes that a pause keeps. One that may share data is held,
// which a sidecar that was down throughout the pause would not know to do.
func goingOnResume(found *survey, driver string) (items []item) {
	for _, r := range found.volumes(driver) {
		unstored := r.Reason == ledgerv1.ReasonSharedData && r.bound() && r.Spec.HeldAs == "" && r.facts.Paused
		switch {
		case unstored && r.hasIntent():
			held, _ := planHold(r, found)
			held.effect = "hold the volume, since it may share data with another"
			items = append(items, item{r, held})
		case unstored || r.Reason == ledgerv1.ReasonDeletionPaused:
			going := step{effect: "delete volume " + r.id().Handle + " on resume"}
			if r.Spec.Discarded {
				going.effect += "; a call may have been sent already, so it cannot be restored"
			}
			items = append(items, item{r, going})
		}
	}
	return items
}

func (r *resumeRun) run(ctx context.Context) error {
	if *r.flags.Namespace != "" {
		return errors.New("a pause covers every namespace, and so does its end: leave -n out")
	}
	c, found, pauses, err := r.read(ctx)
	if err != nil {
		return err
	}
	report, items := resumeReport{Resumed: []string{}, Items: []outcome{}, closing: "Deletions are not paused."}, goingOnResume(found, r.driver)
	if len(pauses) == 0 {
		return r.format.print(r.Out, report)
	}
	if err := c.resume(ctx, pauses, metav1.DryRunAll); err != nil && !r.dryRun {
		return err
	}
	var going int
	for _, i := range items {
		if report.Items = append(report.Items, i.outcome(resultPlanned, i.effect)); i.write == nil {
			going++
		}
	}
	if len(items) > 0 {
		listItems(r.format.narration(r.session), items)
	}
	if r.dryRun {
		report.closing = fmt.Sprintf("Dry run, so deletions stay paused. A resume would delete %s.", count(going, "volume"))
		return r.format.print(r.Out, report)
	}
	if err := r.agree(ctx, items, going); err != nil {
		return err
	}
	for _, i := range items {
		if i.write != nil {
			if _, err := i.write(ctx, c); err != nil {
				return fmt.Errorf("deletions stay paused, since %s could not be held: %w", i.Name, err)
			}
		}
	}
	if err := c.resume(ctx, pauses); err != nil {
		return err
	}
	for _, pause := range pauses {
		report.Resumed = append(report.Resumed, pause.Name)
	}
	report.closing = fmt.Sprintf("Deletions go on, with %s due. `%s history --since 1h` shows them as they go.", count(going, "volume"), r.invocation())
	return r.format.print(r.Out, report)
}

// read returns the pauses that are to end.
func (r *resumeRun) read(ctx context.Context) (*cluster, *survey, []*ledgerv1.DeletionPause, error) {
	c, found, err := r.look(ctx, "")
	if err == nil {
		err = found.complete()
	}
	if err != nil {
		return nil, nil, nil, err
	}
	pauses := found.pausesOf(r.driver)
	switch {
	case r.driver != "" && slices.ContainsFunc(pauses, func(pause *ledgerv1.DeletionPause) bool { return pause.Name == ledgerv1.PauseAll }):
		return nil, nil, nil, errors.New("all drivers are paused together, so nothing was changed: leave --driver out, and then pause those that are to stay so")
	case len(pauses) == 0:
		return c, found, nil, found.checkDriver(r.driver)
	default:
		return c, found, pauses, nil
	}
}

// agree asks, and then looks again: whatever deleted those claims may still be at it.
func (r *resumeRun) agree(ctx context.Context, listed []item, going int) error {
	if r.yes || len(listed) == 0 {
		return nil
	}
	if err := r.confirm(ctx, fmt.Sprintf("Resume, and delete %s with any data? [y/N]", count(going, "volume")), "y", "yes"); err != nil {
		return err
	}
	_, found, _, err := r.read(ctx)
	if err != nil {
		return err
	}
	names := sets.New[string]()
	for _, i := range listed {
		names.Insert(i.Name)
	}
	if more := slices.DeleteFunc(goingOnResume(found, r.driver), func(i item) bool { return names.Has(i.Name) }); len(more) > 0 {
		return fmt.Errorf("%s came due since the listing, such as that of %s, so deletions stay paused; run this again", count(len(more), "more volume"), more[0].claimName())
	}
	return nil
}

// resume deletes pauses, or with DryRunAll finds out whether it may.
func (c *cluster) resume(ctx context.Context, pauses []*ledgerv1.DeletionPause, dryRun ...string) error {
	for _, pause := range pauses {
		err := c.pauses.Delete(ctx, pause.Name, metav1.DeleteOptions{DryRun: dryRun, Preconditions: &metav1.Preconditions{UID: &pause.UID}})
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("deletions stay paused; the chart's role %s has the right: %w", operatorRole, err)
		} else if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deletions stay paused for %s: %w", pauseScope(pause.Name), err)
		}
	}
	return nil
}
