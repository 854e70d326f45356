package change

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// NewDelete returns the command delete.
func NewDelete(s *cli.Session) *cobra.Command {
	var given volumeFlags
	cmd := &cobra.Command{
		Short: "Order volumes deleted from the backend",
		Long: `Order the sidecar to delete Released, orphaned or retained volumes from the backend, and wait until
it has recorded the deletion. A Released PersistentVolume is deleted with its volume. The order ends
a deletion delay, a grace period and the sidecar's own holds. To withdraw an open order, use hold.

A volume is never deleted while it is on hold, is attached to a node, or has a claim or another
PersistentVolume. While deletions are paused, the order stays open and the result is Unfinished.

Filters select a volume that can hold data only if --reason gives its reason, and you then confirm
by typing "delete". One that has been used and may share its data with another must be named,
unless its reason is SharedData.

If the intent has no handle, the sidecar repeats the CreateVolume call to learn it, except for the
reasons PossibleDuplicate and PersistentVolumeLost. You can instead find the volume on the backend,
by the name that explain gives, and pass --handle. A handle that a PersistentVolume or another intent
has is refused, but nothing else can be checked: a wrong handle deletes the volume that it names.

If the driver needs a secret that neither the intent nor the class names any more, pass --secret.
Without it the driver's answer proves nothing, and the intent is held as DeletionUnconfirmed.

Permissions: also get and patch on volumeprovisioningintents, and get on volumedeletions. Whoever
may patch intents can have any unused volume deleted or given to a claim of theirs, and can have the
driver sent any secret that the sidecar may read.`,
		Example: `  # Delete PersistentVolumes that have been Released for 90 days
  kubectl volumeledger delete --reason Released --older-than 90d

  # Delete one orphan
  kubectl volumeledger delete pvc-0b1c5e0e-7d3a-4c59-9d55-3f6a1e2b8c47

  # Delete a volume that you found on the backend, if the sidecar never learned its ID
  kubectl volumeledger delete pvc/data -n shop --handle vol-0a1b2c3d

  # See which held orphans of a week or more would be deleted
  kubectl volumeledger delete --reason PolicyHold --older-than 7d --dry-run`,
	}
	given.addFlags(cmd)
	return action{
		verb: "delete", destroys: true, skipsHeld: true, givesOrders: true, singleVolumeFlags: []string{"handle"},
		validate: func(time.Duration) error { return given.parse(s) },
		plan:     func(v volumes.Volume, cluster *volumes.Cluster) (step, error) { return planDelete(v, cluster, given) },
	}.attach(s, cmd)
}

// volumeFlags supply the handle and the secret, which an intent may lack.
type volumeFlags struct {
	handle, secretName string
	secret             *ledgerv1.SecretReference
}

func (f *volumeFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.handle, "handle", "", "The volume's ID on the backend, for an intent that has none")
	cmd.Flags().StringVar(&f.secretName, "secret", "", "The secret that the driver needs to delete the volume, as [NAMESPACE/]NAME")
}

// parse is strict about the handle, because a driver reports success when asked to delete an ID that it does not know.
func (f *volumeFlags) parse(s *cli.Session) error {
	switch {
	case utf8.RuneCountInString(f.handle) > ledgerv1.MaxHandleLength:
		return fmt.Errorf("--handle is longer than %d characters", ledgerv1.MaxHandleLength)
	case f.handle != strings.TrimSpace(f.handle) || f.handle != output.Line(f.handle):
		return errors.New("--handle has white space around it or an unprintable character in it: give the ID alone")
	case f.secretName == "":
		return nil
	}
	name, err := s.ParseName("secret", f.secretName)
	f.secret = &ledgerv1.SecretReference{Namespace: name.Namespace, Name: name.Name}
	return err
}

func planDelete(v volumes.Volume, cluster *volumes.Cluster, given volumeFlags) (step, error) {
	if err := cluster.CheckDelete(v, given.handle); err != nil {
		return step{}, err
	}
	order := ledgerv1.Order{Action: ledgerv1.ActionDelete, SecretRef: given.secret}
	planned := step{effect: "delete volume " + v.ID().Handle, status: deleteStatus}
	if v.Stage().HadPV() && v.Reason != ledgerv1.ReasonSharedData && v.Facts.MayShareData() {
		sharing := v.Facts.Meaning(ledgerv1.ReasonSharedData)
		planned.data = &standing.Data{Verdict: standing.DataYes, Why: v.Data.Why + ". " + strings.TrimSuffix(sharing, ".")}
		planned.onlyByName = sharing + " Name it to delete it, or annotate its class as `doctor` shows"
	}
	if v.Facts.Paused {
		planned.status = func(*standing.Intent, observation) orderStatus {
			return orderStatus{resultUnfinished, "deletions are paused; the order stays, and is carried out on `resume` unless `hold` withdraws it"}
		}
	}
	if v.Released() {
		order.ClaimUID, planned.effect = v.PV.ClaimUID(), planned.effect+" and its PersistentVolume"
	} else if !v.Stage().HasHandle() {
		// Ordering again must not drop the handle that the open order supplies.
		order.VolumeHandle = cmp.Or(given.handle, v.OrderedHandle())
		planned.effect = "repeat the call to learn the handle, then delete the volume"
		if order.VolumeHandle != "" {
			planned.effect = "delete volume " + order.VolumeHandle
			if v.Data.Verdict == standing.DataNo {
				planned.data = &standing.Data{Verdict: standing.DataUnknown, Why: "the ledger cannot check that this handle is the volume that it asked for"}
			}
		}
	}
	planned.effect += replacementNote(v, ledgerv1.ActionDelete)
	planned.write = giveOrder(v, order)
	return planned, nil
}

// replacementNote warns that an order replaces an open one with another action.
func replacementNote(v volumes.Volume, action ledgerv1.Action) string {
	if open := standing.OpenOrder(v.Intent); open != nil && open.Action != action {
		return fmt.Sprintf(", in place of the open %s order", open.Action)
	}
	return ""
}

func deleteStatus(written *standing.Intent, seen observation) orderStatus {
	switch {
	case seen.deletion != nil:
		return orderStatus{resultDone, "deleted volume " + seen.deletion.Spec.VolumeHandle}
	case seen.gone:
		return orderStatus{resultFailed, "the intent is gone, and no deletion is on record: someone has forgotten it, another intent has its volume, or no volume was ever created"}
	case seen.Spec.Hold && seen.Spec.Order == nil:
		return orderStatus{resultFailed, "a hold has withdrawn the order"}
	case seen.Status.Reason == ledgerv1.ReasonDeletionPaused && seen.Status.Reason != written.Status.Reason:
		return orderStatus{message: "deletions have been paused"}
	case seen.Status.UnrecordedDeletion != nil:
		return orderStatus{message: "the driver has deleted the volume, and the sidecar is still trying to record that"}
	default:
		return latestFailure(written, seen)
	}
}
