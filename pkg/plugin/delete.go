package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func newDelete(s *session) *cobra.Command {
	var given volumeFlags
	cmd := &cobra.Command{
		Short: "Order volumes deleted from the backend",
		Long: `Order the sidecar to delete Released, orphaned or retained volumes from the backend, and
wait until it has. A Released PersistentVolume goes with its volume. The order ends a deletion
delay, a grace period and the sidecar's own holds. A volume that is on hold, that a claim
has, or that is attached to a node, is never deleted.

Filters select a volume that can hold data only if --reason gives its reason. One that has
been used and may share its data with another must be named.`,
		Example: `  # Clear up PersistentVolumes that have been Released for 90 days
  kubectl volumeledger delete --reason Released --older-than 90d

  # Delete one orphan
  kubectl volumeledger delete pvc-0b1c5e0e-7d3a-4c59-9d55-3f6a1e2b8c47

  # Delete a volume that you found on the backend, where the ledger never learnt its ID
  kubectl volumeledger delete pvc/data -n shop --handle vol-0a1b2c3d

  # See which held orphans of a week or more would go
  kubectl volumeledger delete --reason PolicyHold --older-than 7d --dry-run`,
	}
	given.addFlags(cmd)
	return action{
		verb: "delete", destroys: true, sparesHeld: true, orders: true, oneOnly: []string{"handle"},
		validate: func(time.Duration) error { return given.parse(s) },
		plan:     func(r record, found *survey) (step, error) { return planDelete(r, found, given) },
	}.attach(s, cmd)
}

// volumeFlags supply what an intent may lack.
type volumeFlags struct {
	handle, secretName string
	secret             *ledgerv1.SecretReference
}

func (f *volumeFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.handle, "handle", "", "The volume's ID on the backend, for an intent that has none")
	cmd.Flags().StringVar(&f.secretName, "secret", "", "The secret that the driver needs to delete the volume, as [NAMESPACE/]NAME")
}

// parse is strict because a driver reports success for an ID that it does not know.
func (f *volumeFlags) parse(s *session) error {
	switch {
	case utf8.RuneCountInString(f.handle) > ledgerv1.MaxHandleLength:
		return fmt.Errorf("--handle is longer than %d characters", ledgerv1.MaxHandleLength)
	case f.handle != strings.TrimSpace(f.handle) || f.handle != line(f.handle):
		return errors.New("--handle has white space around it or an unprintable character in it: give the ID alone")
	case f.secretName == "":
		return nil
	}
	name, err := s.parseName("secret", f.secretName)
	f.secret = &ledgerv1.SecretReference{Namespace: name.Namespace, Name: name.Name}
	return err
}

func planDelete(r record, found *survey, given volumeFlags) (step, error) {
	handle := given.handle
	if err := checkDetached(r, found, handle); err != nil {
		return step{}, err
	}
	switch {
	case r.facts.ClaimNamesLostPV():
		return step{}, fmt.Errorf("claim %s still names the volume, and a pod may be using it; `restore` gives it back, or delete the claim first", r.claimName())
	case r.Spec.Hold:
		return step{}, errors.New("an operator holds it; `release` it first")
	case r.facts.OrderCannotWait():
		return step{}, errors.New("deletions are paused, and by the time they go on, another volume may be sharing this one's data; order it after `resume`")
	}
	order := ledgerv1.Order{Action: ledgerv1.ActionDelete, SecretRef: given.secret}
	planned := step{effect: "delete volume " + r.id().Handle, judge: judgeDelete}
	if r.Spec.Published != nil && r.Reason != ledgerv1.ReasonSharedData && r.facts.MayShareData() {
		sharing := r.facts.Meaning(ledgerv1.ReasonSharedData)
		planned.data = &standing.Data{Verdict: standing.DataYes, Why: r.Data.Why + ". " + strings.TrimSuffix(sharing, ".")}
		planned.onlyByName = sharing + " Name it to delete it, or vouch for its class as `doctor` says"
	}
	if r.facts.Paused {
		planned.judge = func(*intent, sighting) verdict {
			return verdict{resultUnfinished, "deletions are paused; the order stays, and is carried out on `resume` unless `hold` withdraws it"}
		}
	}
	if r.released() {
		order.ClaimUID, planned.effect = r.pv.ClaimUID(), planned.effect+" and its PersistentVolume"
	} else if r.Spec.VolumeHandle == "" {
		// Ordering again must not drop the handle that the open order supplies.
		if open := standing.OpenOrder(r.intent); open != nil && open.Action == ledgerv1.ActionDelete {
			handle = cmp.Or(handle, open.VolumeHandle)
		}
		switch {
		case handle != "":
			order.VolumeHandle, planned.effect = handle, "delete volume "+handle
			if r.Data.Verdict == standing.DataNo {
				planned.data = &standing.Data{Verdict: standing.DataUnknown, Why: "the ledger cannot check that this handle is the volume that it asked for"}
			}
		case r.needsHandle():
			return step{}, fmt.Errorf("its handle is unknown, and asking the driver could name a volume that is in use; look for %q on the backend and pass --handle, or `forget` it", r.Spec.VolumeName)
		default:
			planned.effect = "repeat the call to learn the handle, then delete the volume"
		}
	}
	planned.effect += replacing(r, ledgerv1.ActionDelete)
	planned.write = ordering(r, order)
	return planned, nil
}

// checkDetached refuses a volume that something else still has a right to. The
// sidecar checks again before it acts; this spares the operator the wait.
func checkDetached(r record, found *survey, handle string) error {
	switch {
	case r.Reason == ledgerv1.ReasonNodeGone:
		return fmt.Errorf("node %s is gone, and only its sidecar could reach the volume; `explain` says how to drop the record", r.Spec.Node)
	case len(r.facts.Holders) > 1:
		return fmt.Errorf("PersistentVolumes %s and %s both name its volume; set the one that is not wanted to Retain, and delete it", r.facts.Holders[0].Name, r.facts.Holders[1].Name)
	case r.pv != nil && !r.released():
		return errors.New(stillHasPV(r))
	case r.inService():
		return fmt.Errorf("claim %s still waits for this volume; delete the claim if the volume is not wanted", r.claimName())
	case r.Reason == ledgerv1.ReasonPersistentVolumeGone:
		return errors.New("its PersistentVolume is gone, but no sidecar has recorded that yet; `doctor` says whether one runs")
	case handle == "" || handle == r.id().Handle:
		return nil
	case r.id().Handle != "":
		return fmt.Errorf("its volume is %s, not %s; leave --handle out", r.id().Handle, handle)
	}
	for _, other := range found.recordsOf(pvspec.IDWith(&r.Spec, handle)) {
		if other.pv != nil {
			return fmt.Errorf("%s is the volume of PersistentVolume %s; check the handle", handle, other.pv.Name)
		} else if other.Reason != ledgerv1.ReasonUntracked {
			return fmt.Errorf("%s is the volume of intent %s; check the handle", handle, other.Name)
		}
	}
	return nil
}

// stillHasPV says what to type before a volume can be deleted whose PersistentVolume is not Released.
func stillHasPV(r record) string {
	claim := r.lastClaim()
	if !r.bound() || r.Unused() || claim == nil {
		return fmt.Sprintf("PersistentVolume %s names its volume; if that is not wanted, run `kubectl delete pv %[1]s`, and then this command again", r.pv.Name)
	}
	message := fmt.Sprintf("PersistentVolume %s names its volume, and is bound to claim %s; to delete the volume, run `kubectl delete pvc %s -n %s`", r.pv.Name, nameOf(claim), claim.Name, claim.Namespace)
	if r.pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete || r.facts.Delay() != (ledgerv1.Delay{}) {
		message += ", and then this command again"
	}
	return message
}

// replacing warns that an order takes the place of an open one of another kind.
func replacing(r record, action ledgerv1.Action) string {
	if open := standing.OpenOrder(r.intent); open != nil && open.Action != action {
		return fmt.Sprintf(", in place of the open %s order", open.Action)
	}
	return ""
}

func judgeDelete(written *intent, seen sighting) verdict {
	switch {
	case seen.deletion != nil:
		return verdict{resultDone, "deleted volume " + seen.deletion.Spec.VolumeHandle}
	case seen.gone:
		return verdict{resultFailed, "the intent is gone, and no deletion is on record: someone has forgotten it, another intent has its volume, or no call had made one"}
	case seen.Spec.Hold && seen.Spec.Order == nil:
		return verdict{resultFailed, "a hold has withdrawn the order"}
	case seen.Status.Reason == ledgerv1.ReasonDeletionPaused && seen.Status.Reason != written.Status.Reason:
		return verdict{message: "deletions have been paused"}
	case seen.Status.UnrecordedDeletion != nil:
		return verdict{message: "the driver has deleted the volume, and the sidecar is still trying to record that"}
	default:
		return progress(written, seen)
	}
}
