package change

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
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
)

type resumeRun struct {
	*cli.Session
	confirmFlags
	driver string
}

// NewResume returns the command resume.
func NewResume(s *cli.Session) *cobra.Command {
	run := &resumeRun{Session: s}
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "End a pause, after listing what will then be deleted",
		Long: `List the volumes that only a pause keeps, ask, and end the pause. To keep one of them, restore or
hold it first. A volume that may share data with another is put on hold instead of being deleted.
If more volumes have come due by the time you answer, the command fails and the pause stays.

Without --driver it ends every pause. --driver is refused while all drivers are paused together.

Permissions: also delete on deletionpauses.`,
		Example: `  # What would be deleted?
  kubectl volumeledger resume --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run.run(cmd.Context()) },
	}
	cli.AddDriverFlag(cmd, s, &run.driver)
	run.addFlags(cmd)
	return cmd
}

type resumeResult struct {
	// Resumed names the pauses that were ended.
	Resumed []string `json:"resumed"`
	// Items are the volumes that the sidecars delete next, or that were held instead.
	Items []outcome `json:"items"`

	closing string
}

func (r resumeResult) WriteText(out io.Writer) { output.Linef(out, "%s", r.closing) }

// planResume plans a step for each volume that a pause keeps. A volume that may share data is put on hold here, because
// a sidecar that was down throughout the pause would not know to hold it.
func planResume(cluster *volumes.Cluster, driver string) (items []item) {
	for _, v := range cluster.OfDriver(driver) {
		needsHold := v.Reason == ledgerv1.ReasonSharedData && v.FollowsPV() && v.Spec.HeldAs == "" && v.Facts.Paused
		switch {
		case needsHold && v.HasIntent():
			held, _ := planHold(v, cluster)
			held.effect = "hold the volume, since it may share data with another"
			items = append(items, item{v, held})
		case needsHold || v.Reason == ledgerv1.ReasonDeletionPaused:
			deletion := step{effect: "delete volume " + v.ID().Handle + " on resume"}
			if v.Stage().Deleting() {
				deletion.effect += "; a call may have been sent already, so it cannot be restored"
			}
			items = append(items, item{v, deletion})
		}
	}
	return items
}

func (r *resumeRun) run(ctx context.Context) error {
	if *r.Flags.Namespace != "" {
		return errors.New("a pause covers every namespace, and so does resume: leave -n out")
	}
	c, cluster, pauses, err := r.read(ctx)
	if err != nil {
		return err
	}
	result, items := resumeResult{Resumed: []string{}, Items: []outcome{}, closing: "Deletions are not paused."}, planResume(cluster, r.driver)
	if len(pauses) == 0 {
		return r.format.Print(r.Out, result)
	}
	if err := deletePauses(ctx, c, pauses, metav1.DryRunAll); err != nil && !r.dryRun {
		return err
	}
	var due int
	for _, i := range items {
		result.Items = append(result.Items, i.outcome(resultPlanned, i.effect))
		if i.write == nil {
			due++
		}
	}
	if len(items) > 0 {
		listItems(r.ProgressStream(r.format), items)
	}
	if r.dryRun {
		result.closing = fmt.Sprintf("Dry run, so deletions stay paused. A resume would delete %s.", output.Count(due, "volume"))
		return r.format.Print(r.Out, result)
	}
	if err := r.confirmAndRecheck(ctx, items, due); err != nil {
		return err
	}
	for _, i := range items {
		if i.write != nil {
			if _, err := i.write(ctx, c); err != nil {
				return fmt.Errorf("deletions stay paused, since %s could not be held: %w", i.Name, err)
			}
		}
	}
	if err := deletePauses(ctx, c, pauses); err != nil {
		return err
	}
	for _, pause := range pauses {
		result.Resumed = append(result.Resumed, pause.Name)
	}
	result.closing = fmt.Sprintf("Deletions are resumed, with %s due. `%s history --since 1h` shows them as they are deleted.", output.Count(due, "volume"), r.Invocation())
	return r.format.Print(r.Out, result)
}

// read returns the pauses that are to end.
func (r *resumeRun) read(ctx context.Context) (*volumes.Client, *volumes.Cluster, []*ledgerv1.DeletionPause, error) {
	c, cluster, err := r.Read(ctx, "")
	if err == nil {
		err = cluster.RequireComplete()
	}
	if err != nil {
		return nil, nil, nil, err
	}
	pauses := cluster.PausesOf(r.driver)
	switch {
	case r.driver != "" && slices.ContainsFunc(pauses, func(pause *ledgerv1.DeletionPause) bool { return pause.Name == ledgerv1.PauseAll }):
		return nil, nil, nil, errors.New("all drivers are paused together, so nothing was changed: leave --driver out, and then pause the drivers that should stay paused")
	case len(pauses) == 0:
		return c, cluster, nil, cluster.CheckDriver(r.driver)
	default:
		return c, cluster, pauses, nil
	}
}

// confirmAndRecheck asks, and then reads the cluster again, because whatever deleted those claims may still be deleting
// more.
func (r *resumeRun) confirmAndRecheck(ctx context.Context, listed []item, due int) error {
	if r.yes || len(listed) == 0 {
		return nil
	}
	if err := confirm(ctx, r.Session, fmt.Sprintf("Resume, and delete %s with any data? [y/N]", output.Count(due, "volume")), "y", "yes"); err != nil {
		return err
	}
	_, cluster, _, err := r.read(ctx)
	if err != nil {
		return err
	}
	names := sets.New[string]()
	for _, i := range listed {
		names.Insert(i.Name)
	}
	if more := slices.DeleteFunc(planResume(cluster, r.driver), func(i item) bool { return names.Has(i.Name) }); len(more) > 0 {
		return fmt.Errorf("%s came due since the listing, such as that of %s, so deletions stay paused; run this again", output.Count(len(more), "more volume"), more[0].ClaimName())
	}
	return nil
}

// deletePauses deletes pauses or, with DryRunAll, checks that it is allowed to.
func deletePauses(ctx context.Context, c *volumes.Client, pauses []*ledgerv1.DeletionPause, dryRun ...string) error {
	for _, pause := range pauses {
		err := c.Pauses.Delete(ctx, pause.Name, metav1.DeleteOptions{DryRun: dryRun, Preconditions: &metav1.Preconditions{UID: &pause.UID}})
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("deletions stay paused; the chart's role %s has the permission: %w", cli.OperatorRole, err)
		} else if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deletions stay paused for %s: %w", volumes.PauseScope(pause.Name), err)
		}
	}
	return nil
}
