package plugin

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
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

type ejectRun struct {
	*session
	consent
	driver, file string
}

func newEject(s *session) *cobra.Command {
	run := &ejectRun{session: s}
	cmd := &cobra.Command{
		Use:   "eject",
		Short: "Keep what waits and save what only the ledger knows, before and after a rollback",
		Long: `Run this before and after going back to csi-provisioner or an older sidecar, and after
restoring into a cluster without the ledger. Any older provisioner deletes at once the volumes
that wait for a delay, a pause or a hold, so it sets their PersistentVolumes to Retain. It
lists the volumes that only the ledger knows, saves their intents to a file, and releases our
finalizer from the claims that were being cloned.

It needs no sidecar and no CRD, and deletes no intent and no volume. It leaves alone the
claims of a driver whose Lease one of our sidecars still holds.`,
		Example: `  kubectl volumeledger eject --driver ebs.csi.aws.com --dry-run`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return run.run(cmd.Context()) },
	}
	addDriverFlag(cmd, s, &run.driver)
	run.addFlags(cmd)
	cmd.Flags().StringVar(&run.file, "save", "", "The new file for the intents (default: volume-ledger-intents-TIME.yaml)")
	return cmd
}

// leftover is a volume of which only the ledger knows.
type leftover struct {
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

// ejection has one outcome for each volume that waits, each claim, and each intent that cannot be saved.
type ejection struct {
	Unsettled []leftover `json:"unsettled"`
	Retained  []leftover `json:"retained"`
	SavedTo   string     `json:"savedTo,omitempty"`
	*outcomes
}

func (e ejection) writeText(out io.Writer) {
	if len(e.Items) == 0 {
		say(out, "No volume waits for its deletion, and no claim carries our finalizer.")
	} else {
		e.outcomes.writeText(out)
	}
}

func (e *ejectRun) run(ctx context.Context) error {
	e.ignoreNamespace("eject")
	c, err := e.connect()
	if err != nil {
		return err
	}
	found, err := c.survey(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(found.complete(), found.checkDriver(e.driver)); err != nil {
		return err
	}
	result := ejection{Unsettled: []leftover{}, Retained: []leftover{}, outcomes: newOutcomes(e.format.narration(e.session), e.ErrOut)}
	if found.noCRD {
		say(result.out, "This cluster has no VolumeProvisioningIntent CRD, and so no intents.")
	} else if err := e.takeStock(found, &result); err != nil {
		return err
	}

	if err := e.change(ctx, c, found, result.outcomes); err != nil {
		return err
	}
	if err := e.format.print(e.Out, result); err != nil {
		return err
	}
	return result.err()
}

func (e *ejectRun) covers(driver string) bool { return e.driver == "" || e.driver == driver }

// takeStock lists and saves what the cluster would forget with the ledger.
func (e *ejectRun) takeStock(found *survey, result *ejection) error {
	var unique []record
	rows := [][]string{{"NAME", "DRIVER", "PHASE", "REASON", "CLAIM", "SIZE", "HOLD", "HOLDS DATA", "VOLUME NAME", "HANDLE"}}
	for _, r := range found.where(func(r record) bool { return e.covers(r.Spec.Driver) }) {
		// A PersistentVolume that is being deleted goes as soon as it says Retain.
		if r.bound() && (!r.waits() || !r.pv.Terminating()) {
			if r.Spec.Hold && !r.waits() && r.pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				say(e.ErrOut, "WARNING: only our sidecar obeys the hold on %s. Set the reclaim policy of PersistentVolume %s to Retain.", r.Name, r.pv.Name)
			}
			continue
		}
		if r.unreadable() {
			result.add(item{record: r}.outcome(resultFailed, "not saved: "+r.Unreadable))
			continue
		}
		l := leftover{
			Name: r.Name, Driver: r.Spec.Driver, Phase: r.Phase, Reason: r.Reason, Claim: r.claimName(), Bytes: r.Spec.Size.Value(),
			HoldsData: r.Data.Verdict, VolumeName: r.Spec.VolumeName, VolumeHandle: r.Spec.VolumeHandle,
		}
		if unique = append(unique, r); r.settled() {
			result.Retained = append(result.Retained, l)
		} else {
			result.Unsettled = append(result.Unsettled, l)
		}
		rows = append(rows, []string{l.Name, l.Driver, string(l.Phase), string(l.Reason), l.Claim, byteSize(l.Bytes), holdCell[r.Spec.Hold], string(l.HoldsData), l.VolumeName, l.VolumeHandle})
	}
	if len(unique) == 0 {
		say(result.out, "Every intent that can be read has a PersistentVolume, so there is nothing to save.")
		return nil
	}
	say(result.out, "Only the ledger knows of these volumes, and nothing else will clean them up:")
	writeTable(result.out, rows)
	if e.dryRun {
		say(result.out, "Without --dry-run, their intents are saved to a file.")
		return nil
	}
	result.SavedTo = cmp.Or(e.file, "volume-ledger-intents-"+found.Now.UTC().Format("20060102T150405.000Z")+".yaml")
	if err := save(result.SavedTo, unique); err != nil {
		return fmt.Errorf("save the intents: %w; nothing was changed, so run this again with --save and a new file's name", err)
	}
	say(result.out, "Saved %s. To bring them back, held: %s create -f %s", count(len(unique), "intent"), kubectl(e.invocation()), shellWord(result.SavedTo))
	return nil
}

// change lists all that is to be changed, and asks once.
func (e *ejectRun) change(ctx context.Context, c *cluster, found *survey, log *outcomes) error {
	waiting, claims := keepWaiting(found, e.driver), e.choose(ctx, c, found, log)
	var changes []string
	if len(waiting) > 0 {
		say(log.out, "An older provisioner would delete these volumes at once:")
		listItems(log.out, waiting)
		changes = append(changes, "keep "+count(len(waiting), "volume"))
	}
	if len(claims) > 0 {
		listClaims(log.out, found, claims)
		changes = append(changes, "release "+count(len(claims), "claim"))
	}
	if e.dryRun {
		for _, i := range waiting {
			log.record(i.outcome(resultPlanned, i.effect))
		}
		for _, claim := range claims {
			log.record(claimOutcome(claim, resultPlanned, releaseEffect(claim)))
		}
		return nil
	}
	if len(changes) > 0 && !e.yes {
		if err := e.confirm(ctx, fmt.Sprintf("Go ahead and %s? [y/N]", strings.Join(changes, " and ")), "y", "yes"); err != nil {
			return err
		}
	}
	carryOut(ctx, c, waiting, 0, log)
	for _, claim := range claims {
		if err := c.unmark(ctx, claim); err != nil {
			log.add(claimOutcome(claim, resultFailed, err.Error()))
		} else {
			log.add(claimOutcome(claim, resultDone, "released"))
		}
	}
	return nil
}

// keepWaiting plans for each volume that only this release's sidecar would keep. Retain stops any
// provisioner. An orphan, or an order, is known only to an older sidecar of ours, which obeys a hold.
func keepWaiting(found *survey, driver string) (items []item) {
	for _, r := range found.volumes(driver) {
		if !r.waits() {
			continue
		}
		held, _ := planHold(r, found)
		if r.reclaimed() {
			retain := step{effect: "set the PersistentVolume to Retain", done: "PersistentVolume " + r.pv.Name + " has the reclaim policy Retain", write: retaining(r.pv)}
			items = append(items, item{r, retain})
		}
		if held.write != nil && (!r.reclaimed() || standing.Ordered(r.intent, ledgerv1.ActionDelete)) {
			items = append(items, item{r, held})
		}
	}
	return items
}

func retaining(pv *standing.PV) func(context.Context, *cluster) (*intent, error) {
	return func(ctx context.Context, c *cluster) (*intent, error) {
		// The UID makes the patch fail on a later PersistentVolume of the name.
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"persistentVolumeReclaimPolicy":%q}}`, pv.UID, corev1.PersistentVolumeReclaimRetain)
		_, err := c.kube.CoreV1().PersistentVolumes().Patch(ctx, pv.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return nil, err
	}
}
