package plugin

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
	"github.com/volume-ledger/volume-ledger/pkg/election"
)

type pauseRun struct {
	*session
	driver string
	format format
}

func newPause(s *session) *cobra.Command {
	run := &pauseRun{session: s}
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop all deletions of volumes",
		Long: `Stop every deletion of a volume, for Released PersistentVolumes, orphans and orders alike,
until resume. Only calls that are under way finish. Provisioning goes on.

It lists what waits so far, and names each driver whose provisioner would not obey. With
--driver it fails for such a driver, and pauses nothing.`,
		Example: `  # Something is deleting claims
  kubectl volumeledger pause`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run.run(cmd.Context()) },
	}
	addDriverFlag(cmd, s, &run.driver)
	run.format.addFlag(cmd)
	return cmd
}

// obedience says whether a driver's provisioner obeys a pause.
type obedience struct {
	Driver string `json:"driver"`
	// Obeys is absent if that cannot be told.
	Obeys *bool  `json:"obeys,omitempty"`
	Why   string `json:"why,omitempty"`
}

func (o obedience) refuses() bool { return o.Obeys != nil && !*o.Obeys }

type pauseReport struct {
	Pause   pauseSummary `json:"pause"`
	Drivers []obedience  `json:"drivers"`
	// Waiting are the volumes that are to be deleted.
	Waiting []outcome `json:"waiting"`

	invocation string
}

func (p pauseReport) writeText(out io.Writer) {
	say(out, "Save a volume with `%[1]s restore NAME`, or a namespace's with `restore -n NAMESPACE`. `%[1]s resume` lists what will go, and asks.", p.invocation)
}

func pauseScope(name string) string {
	if name == ledgerv1.PauseAll {
		return "all drivers"
	}
	return name
}

// run stores the pause before any long listing, since volumes are being deleted meanwhile.
func (p *pauseRun) run(ctx context.Context) error {
	p.ignoreNamespace("pause")
	c, err := p.connect()
	if err != nil {
		return err
	}
	if err := p.checkDriver(ctx, c); err != nil {
		return err
	}
	pause, err := c.pause(ctx, cmp.Or(ledgerv1.PauseName(p.driver), ledgerv1.PauseAll))
	if err != nil {
		return err
	}
	out := p.format.narration(p.session)
	say(out, "Deletions are paused for %s, since %s.", pauseScope(pause.Name), moment(pause.CreationTimestamp.Time, time.Now()))

	report := pauseReport{Pause: pauseSummary{pause.Name, pause.Spec.PausedBy, pause.CreationTimestamp}, Drivers: []obedience{}, Waiting: []outcome{}, invocation: p.invocation()}
	found, err := c.survey(ctx)
	if err != nil {
		return fmt.Errorf("the pause is stored, but what waits and who obeys is unknown: %w", err)
	}
	for _, d := range gatherDrivers(found, p.driver) {
		d.readLeases(ctx, c)
		o := d.obedience(found.Now)
		if report.Drivers = append(report.Drivers, o); o.refuses() {
			say(p.ErrOut, "WARNING: %s is NOT paused: %s.", d.name, o.Why)
		} else if o.Why != "" {
			say(p.ErrOut, "WARNING: %s may not be paused: %s.", d.name, o.Why)
		}
	}
	waiting := goingOnResume(found, p.driver)
	for _, i := range waiting {
		report.Waiting = append(report.Waiting, i.outcome(resultPlanned, i.effect))
	}
	if len(waiting) > 0 {
		listItems(out, waiting)
	}
	return p.format.print(p.Out, report)
}

// checkDriver fails for a driver that was asked for and would not obey.
func (p *pauseRun) checkDriver(ctx context.Context, c *cluster) error {
	d := &driverFacts{name: p.driver}
	if p.driver == "" || d.readLeases(ctx, c) && d.obeysByLease() {
		return nil
	}
	_, found, err := p.look(ctx, p.driver)
	if err != nil {
		return err
	}
	for _, d := range gatherDrivers(found, p.driver) {
		d.readLeases(ctx, c)
		if o := d.obedience(found.Now); o.refuses() {
			return fmt.Errorf("%s would not obey, so nothing was paused: %s", d.name, o.Why)
		}
	}
	return nil
}

func (d *driverFacts) obeysByLease() bool {
	if len(d.leases) == 0 {
		return false
	}
	holder, _ := election.HolderOf(d.leases[0].Lease)
	return holder.ObeysPause
}

func (d *driverFacts) obedience(now time.Time) obedience {
	const instead = "; to keep its volumes, set their PersistentVolumes to Retain"
	switch {
	case d.leaseErr != nil:
		return obedience{d.name, nil, "its provisioner could not be checked: " + d.leaseErr.Error()}
	case len(d.leases) > 1 && d.leases[1].live(now) && d.leases[0].live(now):
		return obedience{d.name, new(false), "two provisioners lead at once; see `doctor`" + instead}
	case d.obeysByLease() && d.leases[0].live(now):
		return obedience{d.name, new(true), ""}
	case d.obeysByLease():
		return obedience{d.name, nil, "our sidecar is not running; it obeys when it returns, but a provisioner that has replaced it does not"}
	case d.perNode && (len(d.leases) == 0 || !d.leases[0].live(now)):
		return obedience{d.name, nil, "each node runs its own sidecar, which has no Lease to tell by; check that they are of release 0.3.0 or later"}
	case len(d.leases) == 0:
		return obedience{d.name, new(false), "no sidecar of ours has taken its Lease" + instead}
	case d.leases[0].ours():
		return obedience{d.name, new(false), "its sidecar is older than release 0.3.0" + instead}
	default:
		return obedience{d.name, new(false), "its provisioner is not our sidecar" + instead}
	}
}

// pause returns the pause of a name, which it creates unless it is there.
func (c *cluster) pause(ctx context.Context, name string) (*ledgerv1.DeletionPause, error) {
	c.identify(ctx)
	pause, err := c.pauses.Create(ctx, &ledgerv1.DeletionPause{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: ledgerv1.PauseSpec{PausedBy: c.user}}, metav1.CreateOptions{})
	switch {
	case apierrors.IsAlreadyExists(err):
		return c.pauses.Get(ctx, name, metav1.GetOptions{})
	case apierrors.IsNotFound(err):
		return nil, errors.New("this cluster has no DeletionPause CRD, so nothing was paused: check the context, or upgrade the volume-ledger chart and the sidecars")
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("nothing was paused; the chart's role %s has the right: %w", operatorRole, err)
	default:
		return pause, err
	}
}
