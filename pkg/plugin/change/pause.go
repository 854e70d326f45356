package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
)

type pauseRun struct {
	*cli.Session
	driver string
	format output.Format
}

// NewPause returns the command pause.
func NewPause(s *cli.Session) *cobra.Command {
	run := &pauseRun{Session: s}
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop all deletions of volumes",
		Long: `Stop all deletions of volumes until resume, for Released PersistentVolumes, orphans and orders alike.
Only calls that are already under way finish. Provisioning goes on. The command does not ask, and
covers all namespaces.

It lists the volumes that are due for deletion so far, and warns of each driver whose provisioner
would not obey the pause. If --driver names such a driver, it fails and pauses nothing. In JSON,
waiting has those volumes, and each of drivers has the field obeys unless that is unknown.

Permissions: also create and get on deletionpauses, and list on leases, without which it warns.`,
		Example: `  # Something is deleting claims
  kubectl volumeledger pause`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run.run(cmd.Context()) },
	}
	cli.AddDriverFlag(cmd, s, &run.driver)
	cli.AddOutputFlag(cmd, &run.format)
	return cmd
}

type pauseResult struct {
	Pause   volumes.PauseSummary   `json:"pause"`
	Drivers []volumes.PauseSupport `json:"drivers"`
	// Waiting are the volumes that are to be deleted.
	Waiting []outcome `json:"waiting"`

	invocation cli.Invocation
}

func (p pauseResult) WriteText(out io.Writer) {
	output.Linef(out, "Save a volume with `%[1]s restore NAME`, or a namespace's with `restore -n NAMESPACE`. `%[1]s resume` lists what will be deleted, and asks.", p.invocation)
}

// run stores the pause before it lists anything, because a list can take long and volumes may be deleted meanwhile.
func (p *pauseRun) run(ctx context.Context) error {
	p.IgnoreNamespace("pause")
	c, err := p.Connect()
	if err != nil {
		return err
	}
	if err := p.checkDriver(ctx, c); err != nil {
		return err
	}
	pause, err := createPause(ctx, c, cmp.Or(ledgerv1.PauseName(p.driver), ledgerv1.PauseAll))
	if err != nil {
		return err
	}
	out := p.ProgressStream(p.format)
	output.Linef(out, "Deletions are paused for %s, since %s.", volumes.PauseScope(pause.Name), output.TimeAndAge(pause.CreationTimestamp.Time, time.Now()))

	result := pauseResult{Pause: volumes.SummarizePause(pause), Drivers: []volumes.PauseSupport{}, Waiting: []outcome{}, invocation: p.Invocation()}
	cluster, err := c.Read(ctx)
	if err != nil {
		return fmt.Errorf("the pause is stored, but the waiting volumes and the drivers could not be read: %w", err)
	}
	for _, d := range cluster.Drivers(p.driver) {
		d.ReadLeases(ctx, c)
		support := d.PauseSupport(cluster.Now)
		result.Drivers = append(result.Drivers, support)
		if support.Lacking() {
			output.Linef(p.ErrOut, "WARNING: %s is NOT paused: %s.", d.Name, support.Why)
		} else if support.Why != "" {
			output.Linef(p.ErrOut, "WARNING: %s may not be paused: %s.", d.Name, support.Why)
		}
	}
	waiting := planResume(cluster, p.driver)
	for _, i := range waiting {
		result.Waiting = append(result.Waiting, i.outcome(resultPlanned, i.effect))
	}
	if len(waiting) > 0 {
		listItems(out, waiting)
	}
	return p.format.Print(p.Out, result)
}

// checkDriver fails if --driver names a driver whose provisioner would not obey the pause.
func (p *pauseRun) checkDriver(ctx context.Context, c *volumes.Client) error {
	d := &volumes.Driver{Name: p.driver}
	if p.driver == "" || d.ReadLeases(ctx, c) && d.ObeysByLease() {
		return nil
	}
	_, cluster, err := p.Read(ctx, p.driver)
	if err != nil {
		return err
	}
	for _, d := range cluster.Drivers(p.driver) {
		d.ReadLeases(ctx, c)
		if support := d.PauseSupport(cluster.Now); support.Lacking() {
			return fmt.Errorf("%s would not obey, so nothing was paused: %s", d.Name, support.Why)
		}
	}
	return nil
}

// createPause creates a pause, or returns the one that has the name already.
func createPause(ctx context.Context, c *volumes.Client, name string) (*ledgerv1.DeletionPause, error) {
	c.Identify(ctx)
	pause, err := c.Pauses.Create(ctx, &ledgerv1.DeletionPause{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: ledgerv1.PauseSpec{PausedBy: c.User}}, metav1.CreateOptions{})
	switch {
	case apierrors.IsAlreadyExists(err):
		return c.Pauses.Get(ctx, name, metav1.GetOptions{})
	case apierrors.IsNotFound(err):
		return nil, errors.New("this cluster has no DeletionPause CRD, so nothing was paused: check the context, or upgrade the volume-ledger chart and the sidecars")
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("nothing was paused; the chart's role %s has the permission: %w", cli.OperatorRole, err)
	default:
		return pause, err
	}
}
