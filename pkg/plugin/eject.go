package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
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
		Short: "Save what only the ledger knows and release our finalizers, once the sidecar is gone",
		Long: `After going back to csi-provisioner, or restoring into a cluster without the ledger:
list the volumes that only the ledger knows, save their intents to a file, and release our
finalizer from the claims that were being cloned. It needs no sidecar and no CRD, and
deletes no intent and no volume.

It leaves alone the claims of a driver whose Lease one of our sidecars still holds.`,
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
	Name         string          `json:"name"`
	Driver       string          `json:"driver"`
	Phase        ledgerv1.Phase  `json:"phase"`
	Reason       ledgerv1.Reason `json:"reason,omitempty"`
	Claim        string          `json:"claim,omitempty"`
	Bytes        int64           `json:"bytes"`
	HoldsData    dataVerdict     `json:"holdsData"`
	VolumeName   string          `json:"volumeName,omitempty"`
	VolumeHandle string          `json:"volumeHandle,omitempty"`
}

// ejection has one outcome for each claim, and for each intent that cannot be saved.
type ejection struct {
	Unsettled []leftover `json:"unsettled"`
	Retained  []leftover `json:"retained"`
	SavedTo   string     `json:"savedTo,omitempty"`
	*outcomes
}

func (e ejection) writeText(out io.Writer) {
	if len(e.Items) == 0 {
		say(out, "No claim carries our finalizer.")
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
	if err := c.checkDriver(ctx, found, e.driver); err != nil {
		return err
	}
	result := ejection{Unsettled: []leftover{}, Retained: []leftover{}, outcomes: newOutcomes(e.format.narration(e.session), e.ErrOut)}
	if found.noCRD {
		say(result.out, "This cluster has no VolumeProvisioningIntent CRD, and so no intents.")
	} else if err := e.takeStock(found, &result); err != nil {
		return err
	}

	if claims := e.choose(ctx, c, found, result.outcomes); len(claims) > 0 {
		if err := e.release(ctx, c, found, claims, result.outcomes); err != nil {
			return err
		}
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
		if r.bound() {
			if r.Spec.Hold && r.pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				say(e.ErrOut, "WARNING: only our sidecar obeys the hold on %s. Set the reclaim policy of PersistentVolume %s to Retain.", r.Name, r.pv.Name)
			}
			continue
		}
		if r.unreadable() {
			result.add(item{record: r}.outcome(resultFailed, "not saved: "+r.Unreadable))
			continue
		}
		l := leftover{
			Name: r.Name, Driver: r.Spec.Driver, Phase: r.phase(), Reason: r.reason(), Claim: r.claimName(), Bytes: r.Spec.Size.Value(),
			HoldsData: r.data().Verdict, VolumeName: r.Spec.VolumeName, VolumeHandle: r.Spec.VolumeHandle,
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
	result.SavedTo = cmp.Or(e.file, "volume-ledger-intents-"+found.now.UTC().Format("20060102T150405.000Z")+".yaml")
	if err := save(result.SavedTo, unique); err != nil {
		return fmt.Errorf("save the intents: %w; nothing was changed, so run this again with --save and a new file's name", err)
	}
	say(result.out, "Saved %s. To bring them back, held: %s create -f %s", count(len(unique), "intent"), kubectl(e.invocation()), shellWord(result.SavedTo))
	return nil
}

func marked(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Finalizers, ledgerv1.SourceFinalizer) || metav1.HasAnnotation(claim.ObjectMeta, ledgerv1.SourceAnnotation)
}

func claimOutcome(claim *corev1.PersistentVolumeClaim, r result, message string) outcome {
	return outcome{Name: claim.Namespace + "/" + claim.Name, UID: claim.UID, Result: r, Message: message}
}

// choose leaves a running sidecar its finalizers: they may be all that keeps the source of a clone in progress.
func (e *ejectRun) choose(ctx context.Context, c *cluster, found *survey, log *outcomes) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, claim := range found.claims {
		if marked(claim) && e.covers(found.driverOfClaim(claim)) {
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b *corev1.PersistentVolumeClaim) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})

	objections := map[string]string{}
	return slices.DeleteFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool {
		driver := found.driverOfClaim(claim)
		if _, asked := objections[driver]; !asked && driver != "" {
			objections[driver] = e.objection(ctx, c, driver)
		}
		if objections[driver] != "" {
			log.add(claimOutcome(claim, resultFailed, objections[driver]))
		}
		return objections[driver] != ""
	})
}

func (e *ejectRun) objection(ctx context.Context, c *cluster, driver string) string {
	leases, err := c.leasesOf(ctx, driver)
	if err != nil {
		return fmt.Sprintf("cannot tell whether our sidecar still runs for %s: %v", driver, err)
	}
	for _, l := range leases {
		if l.ours() && l.live(time.Now()) {
			return fmt.Sprintf("our sidecar %s still holds the Lease %s, and releases the finalizer itself; to leave, stop it and let the Lease run out", l.holder(), l)
		}
	}
	return ""
}

func (e *ejectRun) release(ctx context.Context, c *cluster, found *survey, claims []*corev1.PersistentVolumeClaim, log *outcomes) error {
	effect := func(claim *corev1.PersistentVolumeClaim) string {
		if claim.DeletionTimestamp != nil {
			return "remove " + ledgerv1.SourceFinalizer + ", which lets the claim's DELETION go ahead"
		}
		return "remove " + ledgerv1.SourceFinalizer
	}
	clones := map[types.UID][]string{}
	for _, r := range found.records {
		if source := r.Spec.Source; source != nil && !r.settled() {
			clones[source.UID] = append(clones[source.UID], r.Name)
		}
	}
	rows := [][]string{{"NAMESPACE", "CLAIM", "SOURCE OF", "EFFECT"}}
	for _, claim := range claims {
		rows = append(rows, []string{claim.Namespace, claim.Name, strings.Join(clones[claim.UID], ","), effect(claim)})
	}
	fmt.Fprintln(log.out)
	writeTable(log.out, rows)
	if !e.dryRun && !e.yes {
		if err := e.confirm(ctx, fmt.Sprintf("Release %s? [y/N]", count(len(claims), "claim")), "y", "yes"); err != nil {
			return err
		}
	}
	for _, claim := range claims {
		if e.dryRun {
			log.record(claimOutcome(claim, resultPlanned, effect(claim)))
		} else if err := c.unmark(ctx, claim); err != nil {
			log.add(claimOutcome(claim, resultFailed, err.Error()))
		} else {
			log.add(claimOutcome(claim, resultDone, "released"))
		}
	}
	return nil
}

// unmark removes our finalizer alone, without losing anyone's concurrent edit.
func (c *cluster) unmark(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	// The UID makes the patch fail on a later claim of the name.
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q],"annotations":{%q:null}}}`,
		claim.UID, ledgerv1.SourceFinalizer, ledgerv1.SourceAnnotation)
	_, err := c.kube.CoreV1().PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// driverOfClaim is empty if neither the claim's PersistentVolume nor its annotations say.
func (s *survey) driverOfClaim(claim *corev1.PersistentVolumeClaim) string {
	if pv := s.pvByName[claim.Spec.VolumeName]; pv != nil {
		return volumeid.Of(pv).Driver
	}
	return claim.Annotations[volumehelpers.AnnStorageProvisioner]
}
