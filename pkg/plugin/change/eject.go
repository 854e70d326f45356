package change

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

type ejectRun struct {
	*cli.Session
	confirmFlags
	driver, file string
}

// NewEject returns the command eject.
func NewEject(s *cli.Session) *cobra.Command {
	run := &ejectRun{Session: s}
	cmd := &cobra.Command{
		Use:   "eject",
		Short: "Protect volumes and save intents, before and after going back to another provisioner",
		Long: `Run this before and after going back to csi-provisioner or an older sidecar, and after restoring a
backup into a cluster without Volume Ledger. It covers all namespaces, needs no sidecar and no CRD,
and deletes no intent and no volume. It takes these steps:

1. It lists the volumes that only an intent records, with the names to look for on the backend. In
   JSON they are under unsettled and retained.
2. It saves their intents to a new file that only you can read. "kubectl create -f FILE" brings them
   back, held as Imported. An unreadable intent is not saved, and makes the command fail.
3. It asks, and sets to Retain each PersistentVolume that waits for a delay, a pause or a hold, since
   an older provisioner would delete its volume at once. It puts on hold the orphans and orders that
   a pause keeps.
4. It removes our finalizer and annotation from claims that were being cloned. It refuses those of
   a driver whose Lease one of our sidecars still has. Per-node sidecars take no Lease, so stop them
   first.

Permissions: also patch on persistentvolumes, persistentvolumeclaims and volumeprovisioningintents,
and list on leases, even for a dry run.`,
		Example: `  kubectl volumeledger eject --driver ebs.csi.aws.com --dry-run`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return run.run(cmd.Context()) },
	}
	cli.AddDriverFlag(cmd, s, &run.driver)
	run.addFlags(cmd)
	cmd.Flags().StringVar(&run.file, "save", "", "The new file for the intents (default: volume-ledger-intents-TIME.yaml)")
	return cmd
}

// savedVolume is a volume that only its intent records.
type savedVolume struct {
	Name         string               `json:"name"`
	Driver       string               `json:"driver"`
	Phase        ledgerv1.Phase       `json:"phase"`
	Reason       ledgerv1.Reason      `json:"reason,omitempty"`
	Claim        string               `json:"claim,omitempty"`
	Bytes        int64                `json:"bytes"`
	HoldsData    standing.DataVerdict `json:"holdsData"`
	VolumeName   string               `json:"volumeName,omitempty"`
	VolumeHandle string               `json:"volumeHandle,omitempty"`
}

// ejectResult is the result of eject. It has an outcome for each volume that waits, each claim, and each intent that
// cannot be saved.
type ejectResult struct {
	Unsettled []savedVolume `json:"unsettled"`
	Retained  []savedVolume `json:"retained"`
	SavedTo   string        `json:"savedTo,omitempty"`
	*outcomes
}

func (e ejectResult) WriteText(out io.Writer) {
	if len(e.Items) == 0 {
		output.Linef(out, "No volume waits for its deletion, and no claim carries our finalizer.")
	} else {
		e.outcomes.WriteText(out)
	}
}

func (e *ejectRun) run(ctx context.Context) error {
	e.IgnoreNamespace("eject")
	c, err := e.Connect()
	if err != nil {
		return err
	}
	cluster, err := c.Read(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(cluster.RequireComplete(), cluster.CheckDriver(e.driver)); err != nil {
		return err
	}
	result := ejectResult{Unsettled: []savedVolume{}, Retained: []savedVolume{}, outcomes: newOutcomes(e.ProgressStream(e.format), e.ErrOut)}
	if cluster.NoCRD {
		output.Linef(result.out, "This cluster has no VolumeProvisioningIntent CRD, and so no intents.")
	} else if err := e.listAndSave(cluster, &result); err != nil {
		return err
	}

	if err := e.change(ctx, c, cluster, result.outcomes); err != nil {
		return err
	}
	if err := e.format.Print(e.Out, result); err != nil {
		return err
	}
	return result.err()
}

func (e *ejectRun) covers(driver string) bool { return e.driver == "" || e.driver == driver }

// listAndSave lists and saves the volumes that nothing in the cluster would name without the ledger.
func (e *ejectRun) listAndSave(cluster *volumes.Cluster, result *ejectResult) error {
	var toSave []volumes.Volume
	table := output.NewTable("NAME", "DRIVER", "PHASE", "REASON", "CLAIM", "SIZE", "HOLD", "HOLDS DATA", "VOLUME NAME", "HANDLE")
	for _, v := range cluster.Filter(func(v volumes.Volume) bool { return e.covers(v.Spec.Driver) }) {
		// A PersistentVolume that is being deleted disappears once it is set to Retain, so its intent must be saved.
		if v.FollowsPV() && (!v.DeletionPostponed() || !v.PV.Terminating()) {
			if v.Spec.Hold && !v.DeletionPostponed() && v.PV.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				output.Linef(e.ErrOut, "WARNING: only our sidecar obeys the hold on %s. Set the reclaim policy of PersistentVolume %s to Retain.", v.Name, v.PV.Name)
			}
			continue
		}
		if v.IsUnreadable() {
			result.add(item{Volume: v}.outcome(resultFailed, "not saved: "+v.Unreadable))
			continue
		}
		saved := savedVolume{
			Name: v.Name, Driver: v.Spec.Driver, Phase: v.Phase, Reason: v.Reason, Claim: v.ClaimName(), Bytes: v.Spec.Size.Value(),
			HoldsData: v.Data.Verdict, VolumeName: v.Spec.VolumeName, VolumeHandle: v.Spec.VolumeHandle,
		}
		toSave = append(toSave, v)
		if v.InUseOrRetained() {
			result.Retained = append(result.Retained, saved)
		} else {
			result.Unsettled = append(result.Unsettled, saved)
		}
		table.Add(saved.Name, saved.Driver, string(saved.Phase), string(saved.Reason), saved.Claim, output.Size(saved.Bytes), holdCell(v.Spec.Hold), string(saved.HoldsData), saved.VolumeName, saved.VolumeHandle)
	}
	if len(toSave) == 0 {
		output.Linef(result.out, "Every intent that can be read has a PersistentVolume, so there is nothing to save.")
		return nil
	}
	output.Linef(result.out, "Only their intents record these volumes, and nothing else will clean them up:")
	table.Print(result.out)
	if e.dryRun {
		output.Linef(result.out, "Without --dry-run, their intents are saved to a file.")
		return nil
	}
	result.SavedTo = cmp.Or(e.file, "volume-ledger-intents-"+cluster.Now.UTC().Format("20060102T150405.000Z")+".yaml")
	if err := save(result.SavedTo, toSave); err != nil {
		return fmt.Errorf("save the intents: %w; nothing was changed, so run this again with --save and a new file's name", err)
	}
	output.Linef(result.out, "Saved %s. To bring them back, held: %s create -f %s", output.Count(len(toSave), "intent"), e.Invocation().Kubectl(), output.ShellQuote(result.SavedTo))
	return nil
}

// change lists all that is to be changed, and asks once.
func (e *ejectRun) change(ctx context.Context, c *volumes.Client, cluster *volumes.Cluster, log *outcomes) error {
	waiting, claims := planKeep(cluster, e.driver), e.chooseClaims(ctx, c, cluster, log)
	var changes []string
	if len(waiting) > 0 {
		output.Linef(log.out, "An older provisioner would delete these volumes at once:")
		listItems(log.out, waiting)
		changes = append(changes, "keep "+output.Count(len(waiting), "volume"))
	}
	if len(claims) > 0 {
		listClaims(log.out, cluster, claims)
		changes = append(changes, "release "+output.Count(len(claims), "claim"))
	}
	if e.dryRun {
		for _, i := range waiting {
			log.addSilently(i.outcome(resultPlanned, i.effect))
		}
		for _, claim := range claims {
			log.addSilently(claimOutcome(claim, resultPlanned, releaseEffect(claim)))
		}
		return nil
	}
	if len(changes) > 0 && !e.yes {
		if err := confirm(ctx, e.Session, fmt.Sprintf("Go ahead and %s? [y/N]", strings.Join(changes, " and ")), "y", "yes"); err != nil {
			return err
		}
	}
	execute(ctx, c, waiting, 0, log)
	for _, claim := range claims {
		if err := unprotect(ctx, c, claim); err != nil {
			log.add(claimOutcome(claim, resultFailed, err.Error()))
		} else {
			log.add(claimOutcome(claim, resultDone, "released"))
		}
	}
	return nil
}

// planKeep plans how to keep each volume that only a delay, a pause or a hold keeps now. The policy Retain stops any
// provisioner. Orphans and orders are put on hold, because only our own older sidecars know of them, and those obey a
// hold.
func planKeep(cluster *volumes.Cluster, driver string) (items []item) {
	for _, v := range cluster.OfDriver(driver) {
		if !v.DeletionPostponed() {
			continue
		}
		held, _ := planHold(v, cluster)
		if v.AwaitsReclaim() {
			retain := step{effect: "set the PersistentVolume to Retain", done: "PersistentVolume " + v.PV.Name + " has the reclaim policy Retain", write: setRetain(v.PV)}
			items = append(items, item{v, retain})
		}
		if held.write != nil && (!v.AwaitsReclaim() || standing.Ordered(v.Intent, ledgerv1.ActionDelete)) {
			items = append(items, item{v, held})
		}
	}
	return items
}

func setRetain(pv *standing.PV) func(context.Context, *volumes.Client) (*standing.Intent, error) {
	return func(ctx context.Context, c *volumes.Client) (*standing.Intent, error) {
		// The UID makes the patch fail on a newer PersistentVolume with the same name.
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"persistentVolumeReclaimPolicy":%q}}`, pv.UID, corev1.PersistentVolumeReclaimRetain)
		_, err := c.Kube.CoreV1().PersistentVolumes().Patch(ctx, pv.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return nil, err
	}
}
