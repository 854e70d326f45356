package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

var (
	accessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod}
	volumeModes = []corev1.PersistentVolumeMode{corev1.PersistentVolumeFilesystem, corev1.PersistentVolumeBlock}
)

// restoreFlags are as typed. parse turns them into the order's terms.
type restoreFlags struct {
	claim, class, size, volumeMode, fsType string
	accessModes                            []string
}

func newRestore(s *session) *cobra.Command {
	var flags restoreFlags
	var given volumeFlags
	var shape ledgerv1.Restore
	cmd := &cobra.Command{
		Short: "Get volumes back for their claims",
		Long: `Order the sidecar to reserve a volume for its last claim, under the reclaim policy Retain.
Applying that claim's manifest again then brings the data back, and no other claim can take
it. A Released PersistentVolume is kept; any other volume gets one, named like the intent.

With --claim, reserve it for that claim instead, create the claim with your own credentials,
and wait until it is bound. A claim that has lost this very volume gets it back.`,
		Example: `  # A namespace was deleted by mistake. Do this first, and then apply its manifests again
  kubectl volumeledger restore -n shop

  # Get a retained volume back as the claim shop/data
  kubectl volumeledger restore pvc/data -n shop --claim data

  # Nothing is known of a volume that the audit found, so describe it
  kubectl volumeledger restore NAME --volume-mode Filesystem --fs-type ext4 --size 10Gi`,
	}
	given.addFlags(cmd)
	cmd.Flags().StringVar(&flags.claim, "claim", "", "Create a claim of this name for the volume, in the current namespace")
	cmd.Flags().StringVar(&flags.class, "storage-class", "", "The class to show on the PersistentVolume (default: the intent's)")
	cmd.Flags().StringVar(&flags.size, "size", "", "The volume's size, such as 10Gi (default: the intent's)")
	cmd.Flags().StringVar(&flags.volumeMode, "volume-mode", "", "Filesystem or Block (default: the intent's)")
	cmd.Flags().StringVar(&flags.fsType, "fs-type", "", "The file system on the volume (default: the intent's)")
	cmd.Flags().StringSliceVar(&flags.accessModes, "access-mode", nil, "Access modes (default: the intent's, or else ReadWriteOnce)")
	completeFlag(cmd, "volume-mode", oneOf(volumeModes...))
	completeFlag(cmd, "access-mode", oneOf(accessModes...))
	return action{
		verb: "restore", orders: true, sparesHeld: true, byNamespace: true, clash: oneForEachClaim, oneOnly: []string{"handle", "claim"},
		validate: func(timeout time.Duration) error {
			if flags.claim != "" && timeout == 0 {
				return errors.New("--claim needs a --timeout above 0, since the claim is made once the PersistentVolume exists")
			}
			namespace, err := s.namespace()
			if err == nil {
				shape, err = flags.parse(namespace)
			}
			return cmp.Or(err, given.parse(s))
		},
		plan: func(r record, found *survey) (step, error) {
			if ref := r.reservation(); ref != nil && ref.Name == flags.claim && *s.flags.Namespace == "" {
				shape.Claim = ref
			}
			return planRestore(r, found, given, shape)
		},
	}.attach(s, cmd)
}

func (f restoreFlags) parse(namespace string) (ledgerv1.Restore, error) {
	shape := ledgerv1.Restore{StorageClassName: f.class, VolumeMode: corev1.PersistentVolumeMode(f.volumeMode), FSType: f.fsType}
	for _, name := range []struct{ flag, value string }{{"claim", f.claim}, {"storage-class", f.class}} {
		if name.value != "" && len(validation.IsDNS1123Subdomain(name.value)) > 0 {
			return shape, fmt.Errorf("--%s %q is not a valid name: use lower-case letters, digits, '-' and '.', and -n for a namespace", name.flag, name.value)
		}
	}
	if f.claim != "" {
		shape.Claim = &ledgerv1.ClaimReference{Namespace: namespace, Name: f.claim}
	}
	if f.size != "" {
		size, err := resource.ParseQuantity(f.size)
		if err != nil || size.Sign() <= 0 {
			return shape, fmt.Errorf("--size %q is not a size above 0, such as 10Gi", f.size)
		}
		shape.Size = &size
	}
	if f.volumeMode != "" && !slices.Contains(volumeModes, shape.VolumeMode) {
		return shape, fmt.Errorf("--volume-mode %q is not one of %v", f.volumeMode, volumeModes)
	}
	for _, given := range f.accessModes {
		mode := corev1.PersistentVolumeAccessMode(given)
		if !slices.Contains(accessModes, mode) {
			return shape, fmt.Errorf("--access-mode %q is not one of %v", given, accessModes)
		}
		if !slices.Contains(shape.AccessModes, mode) {
			shape.AccessModes = append(shape.AccessModes, mode)
		}
	}
	if len(shape.AccessModes) > 1 && slices.Contains(shape.AccessModes, corev1.ReadWriteOncePod) {
		return shape, errors.New("--access-mode ReadWriteOncePod goes with no other mode")
	}
	return shape, nil
}

func planRestore(r record, found *survey, given volumeFlags, shape ledgerv1.Restore) (step, error) {
	if ref := r.reservation(); ref != nil && nameOf(ref) == nameOf(shape.Claim) && found.claim(ref.Namespace, ref.Name) == nil {
		return step{effect: "create claim " + nameOf(ref) + ", for which the PersistentVolume is reserved", finish: claiming(r.pv.Name, ref, true)}, nil
	} else if ref != nil && shape.Claim == nil {
		return step{done: "it is reserved for claim " + nameOf(ref) + " already"}, nil
	}
	if err := checkRestorable(r, found, given, shape); err != nil {
		return step{}, err
	}
	order := ledgerv1.Order{Action: ledgerv1.ActionRestore, Restore: &shape, SecretRef: given.secret}
	if r.released() {
		order.ClaimUID = r.pv.ClaimUID()
	} else if r.Spec.VolumeHandle == "" {
		order.VolumeHandle = given.handle
	}
	pv, err := expectedPV(r, order)
	if err != nil {
		return step{}, err
	}
	named, ref := shape.Claim != nil, &ledgerv1.ClaimReference{Namespace: pv.Spec.ClaimRef.Namespace, Name: pv.Spec.ClaimRef.Name}
	shape.Claim = ref
	for _, other := range found.recordsByClaim[nameOf(ref)] {
		if other.bound() && (other.Reason == ledgerv1.ReasonReserved || other.Reason == ledgerv1.ReasonRestoring) && other.Name != r.Name {
			return step{}, fmt.Errorf("PersistentVolume %s is reserved for claim %s already; give this one another claim with --claim", other.pv.Name, nameOf(ref))
		}
	}
	planned := step{effect: "set the PersistentVolume to Retain", judge: judgeRestore, reserves: nameOf(ref)}
	if !r.released() {
		planned.effect = fmt.Sprintf("give volume %s a %s PersistentVolume of %s", cmp.Or(r.Spec.VolumeHandle, given.handle), *pv.Spec.VolumeMode, pv.Spec.Capacity.Storage())
	}
	switch claim := found.claim(ref.Namespace, ref.Name); {
	case claim != nil && claim.Spec.VolumeName == pv.Name && claim.DeletionTimestamp == nil:
		// A claim that has lost its PersistentVolume binds again only to one that names its UID.
		ref.UID = claim.UID
		planned.effect += ", and give that back to claim " + nameOf(ref)
		planned.finish = claiming(pv.Name, ref, false)
	case claim != nil && named:
		return step{}, fmt.Errorf("claim %s exists already; choose another name", nameOf(ref))
	case claim != nil:
		planned.note = fmt.Sprintf("; it is reserved for %s, but another claim has that name now, and takes it only if it still waits for a volume; "+
			"to swap, delete that claim, which gives up its data, and run `restore %s%s`", nameOf(ref), r.Name, claimFlags(ref))
	case named:
		planned.effect += ", for claim " + nameOf(ref)
		planned.check, planned.finish = tryingClaim(claimFor(pv, ref)), claiming(pv.Name, ref, true)
	default:
		planned.note = fmt.Sprintf("; it is reserved for claim %s: apply that again, or run `restore %s%s`", nameOf(ref), r.Name, claimFlags(ref))
	}
	if r.released() && planned.finish == nil {
		planned.finish = seeingReserved(pv.Name, r.pv.ClaimUID())
	}
	if r.Spec.ProbablyDeleted {
		planned.note += ". WARNING: " + r.facts.Meaning(ledgerv1.ReasonPersistentVolumeLost)
	}
	planned.effect += replacing(r, ledgerv1.ActionRestore)
	planned.write = ordering(r, order)
	return planned, nil
}

// oneForEachClaim does not guess between volumes that had the same claim: the newest may
// be an empty one, which a deploy tool made in between, and one on hold the one that matters.
func oneForEachClaim(items []item, onHold []record) func(item) error {
	volumes := map[string]int{}
	for _, i := range items {
		volumes[i.reserves]++
	}
	for _, r := range onHold {
		volumes[r.claimName()]++
	}
	return func(i item) error {
		if n := volumes[i.reserves]; n > 1 && i.reserves != "" {
			return fmt.Errorf("%d volumes have had claim %s, and only one can get it back; `explain %[2]s` shows them; restore the one you mean by its name", n, i.reserves)
		}
		return nil
	}
}

func checkRestorable(r record, found *survey, given volumeFlags, shape ledgerv1.Restore) error {
	switch {
	case r.Spec.Discarded:
		return errors.New("it is too late: the sidecar has begun to delete the volume")
	case r.pv != nil && !r.released():
		return fmt.Errorf("its volume has PersistentVolume %s already", r.pv.Name)
	case r.released() && (given.secret != nil || !equality.Semantic.DeepEqual(shape, ledgerv1.Restore{Claim: shape.Claim})):
		return errors.New("a Released PersistentVolume is restored as it is; leave out all flags that describe it, but --claim")
	}
	if err := checkDetached(r, found, given.handle); err != nil || r.released() {
		return err
	}
	if found.pvByName[r.Name] != nil {
		return errors.New("a PersistentVolume of another volume has the intent's name; write this volume's PersistentVolume by hand")
	}
	if missing := lacking(r, given.handle, shape); missing != "" {
		return errors.New("the ledger knows too little of the volume, and a guess could harm it; pass" + missing)
	}
	return nil
}

// lacking gives the flags that a restore still needs.
func lacking(r record, handle string, shape ledgerv1.Restore) (flags string) {
	if r.Spec.VolumeHandle == "" && handle == "" {
		flags += " --handle HANDLE"
	}
	if pvspec.Last(&r.Spec).Template == nil && shape.VolumeMode == "" {
		flags += " --volume-mode MODE"
	}
	if r.Spec.Size.Sign() <= 0 && shape.Size == nil {
		flags += " --size SIZE"
	}
	return flags
}

func judgeRestore(written *intent, seen sighting) verdict {
	was, is := written.Spec.Published, seen.Spec.Published
	inPlace := written.Spec.Order.ClaimUID != "" && seen.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain
	switch {
	case is != nil && seen.Spec.Order == nil && (inPlace || is.Name == seen.Name && (was == nil || was.UID != is.UID)):
		return verdict{resultDone, "the volume has PersistentVolume " + is.Name + ", with the reclaim policy Retain"}
	case seen.gone:
		return verdict{resultFailed, "the intent went before the volume was restored"}
	default:
		return progress(written, seen)
	}
}

// seeingReserved does not take the sidecar's word, since an older one drops the order and does nothing.
func seeingReserved(name string, released types.UID) func(context.Context, *cluster) (string, error) {
	return func(ctx context.Context, c *cluster) (string, error) {
		pv, err := c.kube.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == released {
			err = errors.New("the sidecar has dropped the order and reserved nothing; upgrade it to the plugin's release")
		}
		return "PersistentVolume " + name + " has the reclaim policy Retain", err
	}
}

// expectedPV is what the sidecar will make of the order.
func expectedPV(r record, order ledgerv1.Order) (*corev1.PersistentVolume, error) {
	ordered := r.DeepCopy()
	ordered.Spec.Order, ordered.Spec.VolumeHandle = &order, cmp.Or(r.Spec.VolumeHandle, order.VolumeHandle)
	if r.released() {
		ordered.Spec.Current = &ledgerv1.Current{Claim: r.lastClaim()}
		pv := pvspec.Reserved(r.pv.PersistentVolume, ordered)
		if r.pv.Terminating() {
			pv.Name = r.Name // It is made anew.
		}
		return pv, nil
	}
	pv, err := pvspec.Restored(ordered, "")
	if err == nil && order.Restore.FSType != "" && *pv.Spec.VolumeMode == corev1.PersistentVolumeBlock {
		return nil, errors.New("a Block volume has no file system; leave --fs-type out")
	}
	return pv, err
}
