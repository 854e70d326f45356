package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

var (
	accessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod}
	volumeModes = []corev1.PersistentVolumeMode{corev1.PersistentVolumeFilesystem, corev1.PersistentVolumeBlock}
)

// restoreFlags are as the operator typed them. The method parse turns them into the fields of an order.
type restoreFlags struct {
	claim, class, size, volumeMode, fsType string
	accessModes                            []string
}

// NewRestore returns the command restore.
func NewRestore(s *cli.Session) *cobra.Command {
	var flags restoreFlags
	var given volumeFlags
	var restore ledgerv1.Restore
	cmd := &cobra.Command{
		Short: "Restore volumes to their claims",
		Long: `Order the sidecar to reserve a volume for its last claim, under the reclaim policy Retain. Applying
that claim's manifest again then brings the data back, and no other claim can take it. A restore
ends any hold. A volume whose deletion has begun cannot be restored.

A Released PersistentVolume is kept as it is, so it takes none of the flags that describe a volume.
Any other volume gets a PersistentVolume that is named like the intent, with its last class and
options. A volume that the audit found needs --volume-mode, because mounting a raw block volume
formats it. If it never had a claim, it is reserved for one in default that is named like the intent.

With --claim, the volume is reserved for that claim instead. The command creates the claim with your
own credentials, and waits until it is bound. If the wait ends first, run the same command again.

If the last claim still names the lost PersistentVolume, it is bound again. If a new claim has taken
its name, the command says how to swap the two. It refuses to reserve two volumes for one claim.

-n alone selects each unused volume of that namespace that has had a PersistentVolume, even if it is
on hold. Other filters skip volumes that are on hold.

Permissions: also get and patch on volumeprovisioningintents, and get on persistentvolumes and
persistentvolumeclaims. --claim needs create on persistentvolumeclaims, even for a dry run.`,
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
	cli.CompleteFlag(cmd, "volume-mode", cli.OneOf(volumeModes...))
	cli.CompleteFlag(cmd, "access-mode", cli.OneOf(accessModes...))
	return action{
		verb: "restore", givesOrders: true, skipsHeld: true, byNamespace: true, conflicts: refuseSharedClaims, singleVolumeFlags: []string{"handle", "claim"},
		validate: func(timeout time.Duration) error {
			if flags.claim != "" && timeout == 0 {
				return errors.New("--claim needs a --timeout above 0, since the claim is made once the PersistentVolume exists")
			}
			namespace, err := s.Namespace()
			if err == nil {
				restore, err = flags.parse(namespace)
			}
			return cmp.Or(err, given.parse(s))
		},
		plan: func(v volumes.Volume, cluster *volumes.Cluster) (step, error) {
			if ref := v.ReservedFor(); ref != nil && ref.Name == flags.claim && *s.Flags.Namespace == "" {
				restore.Claim = ref
			}
			return planRestore(v, cluster, given, restore)
		},
	}.attach(s, cmd)
}

func (f restoreFlags) parse(namespace string) (ledgerv1.Restore, error) {
	restore := ledgerv1.Restore{StorageClassName: f.class, VolumeMode: corev1.PersistentVolumeMode(f.volumeMode), FSType: f.fsType}
	for _, name := range []struct{ flag, value string }{{"claim", f.claim}, {"storage-class", f.class}} {
		if name.value != "" && len(validation.IsDNS1123Subdomain(name.value)) > 0 {
			return restore, fmt.Errorf("--%s %q is not a valid name: use lower-case letters, digits, '-' and '.', and -n for a namespace", name.flag, name.value)
		}
	}
	if f.claim != "" {
		restore.Claim = &ledgerv1.ClaimReference{Namespace: namespace, Name: f.claim}
	}
	if f.size != "" {
		size, err := resource.ParseQuantity(f.size)
		if err != nil || size.Sign() <= 0 {
			return restore, fmt.Errorf("--size %q is not a size above 0, such as 10Gi", f.size)
		}
		restore.Size = &size
	}
	if f.volumeMode != "" && !slices.Contains(volumeModes, restore.VolumeMode) {
		return restore, fmt.Errorf("--volume-mode %q is not one of %v", f.volumeMode, volumeModes)
	}
	for _, given := range f.accessModes {
		mode := corev1.PersistentVolumeAccessMode(given)
		if !slices.Contains(accessModes, mode) {
			return restore, fmt.Errorf("--access-mode %q is not one of %v", given, accessModes)
		}
		if !slices.Contains(restore.AccessModes, mode) {
			restore.AccessModes = append(restore.AccessModes, mode)
		}
	}
	if len(restore.AccessModes) > 1 && slices.Contains(restore.AccessModes, corev1.ReadWriteOncePod) {
		return restore, errors.New("--access-mode ReadWriteOncePod cannot be combined with another mode")
	}
	return restore, nil
}

func planRestore(v volumes.Volume, cluster *volumes.Cluster, given volumeFlags, restore ledgerv1.Restore) (step, error) {
	if ref := v.ReservedFor(); ref != nil && volumes.ClaimName(ref) == volumes.ClaimName(restore.Claim) && cluster.Claim(ref.Namespace, ref.Name) == nil {
		return step{effect: "create claim " + volumes.ClaimName(ref) + ", for which the PersistentVolume is reserved", finish: bindClaim(v.PV.Name, ref, true)}, nil
	} else if ref != nil && restore.Claim == nil {
		return step{done: "it is reserved for claim " + volumes.ClaimName(ref) + " already"}, nil
	}
	order := ledgerv1.Order{Action: ledgerv1.ActionRestore, Restore: &restore, SecretRef: given.secret, VolumeHandle: given.handle}
	if v.Released() {
		order.ClaimUID = v.PV.ClaimUID()
	}
	pv, err := cluster.CheckRestore(v, order)
	if err != nil {
		return step{}, err
	}
	if v.Released() || v.Stage().HasHandle() {
		order.VolumeHandle = "" // An order carries a handle only for an intent that lacks one.
	}
	named, ref := restore.Claim != nil, &ledgerv1.ClaimReference{Namespace: pv.Spec.ClaimRef.Namespace, Name: pv.Spec.ClaimRef.Name}
	restore.Claim = ref
	planned := step{effect: "set the PersistentVolume to Retain", status: restoreStatus, reserves: volumes.ClaimName(ref)}
	if !v.Released() {
		planned.effect = fmt.Sprintf("give volume %s a %s PersistentVolume of %s", cmp.Or(v.Spec.VolumeHandle, given.handle), *pv.Spec.VolumeMode, pv.Spec.Capacity.Storage())
	}
	switch claim := cluster.Claim(ref.Namespace, ref.Name); {
	case claim != nil && claim.Spec.VolumeName == pv.Name && claim.DeletionTimestamp == nil:
		// A claim that has lost its PersistentVolume binds again only to one that names its UID.
		ref.UID = claim.UID
		planned.effect += ", and give that back to claim " + volumes.ClaimName(ref)
		planned.finish = bindClaim(pv.Name, ref, false)
	case claim != nil && named:
		return step{}, fmt.Errorf("claim %s exists already; choose another name", volumes.ClaimName(ref))
	case claim != nil:
		planned.note = fmt.Sprintf("; it is reserved for %s, but another claim has that name now, and takes it only if it still waits for a volume; "+
			"to swap, delete that claim, which gives up its data, and run `restore %s%s`", volumes.ClaimName(ref), v.Name, cli.ClaimFlags(ref))
	case named:
		planned.effect += ", for claim " + volumes.ClaimName(ref)
		planned.check, planned.finish = dryRunClaim(claimFor(pv, ref)), bindClaim(pv.Name, ref, true)
	default:
		planned.note = fmt.Sprintf("; it is reserved for claim %s: apply that again, or run `restore %s%s`", volumes.ClaimName(ref), v.Name, cli.ClaimFlags(ref))
	}
	if v.Released() && planned.finish == nil {
		planned.finish = verifyReserved(pv.Name, v.PV.ClaimUID())
	}
	if v.Spec.ProbablyDeleted {
		planned.note += ". WARNING: " + v.Facts.Meaning(ledgerv1.ReasonPersistentVolumeLost)
	}
	planned.effect += replacementNote(v, ledgerv1.ActionRestore)
	planned.write = giveOrder(v, order)
	return planned, nil
}

// refuseSharedClaims refuses to choose between volumes that had the same claim. The newest may be an empty one that a
// deploy tool created in the meantime, and the one that matters may be on hold.
func refuseSharedClaims(items []item, onHold []volumes.Volume) func(item) error {
	perClaim := map[string]int{}
	for _, i := range items {
		perClaim[i.reserves]++
	}
	for _, v := range onHold {
		perClaim[v.ClaimName()]++
	}
	return func(i item) error {
		if n := perClaim[i.reserves]; n > 1 && i.reserves != "" {
			return fmt.Errorf("%d volumes have had claim %s, and only one can get it back; `explain %[2]s` shows them; restore the one you mean by its name", n, i.reserves)
		}
		return nil
	}
}

func restoreStatus(written *standing.Intent, seen observation) orderStatus {
	was, is := written.Spec.Published, seen.Spec.Published
	inPlace := written.Spec.Order.ClaimUID != "" && seen.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain
	switch {
	case is != nil && seen.Spec.Order == nil && (inPlace || is.Name == seen.Name && (was == nil || was.UID != is.UID)):
		return orderStatus{resultDone, "the volume has PersistentVolume " + is.Name + ", with the reclaim policy Retain"}
	case seen.gone:
		return orderStatus{resultFailed, "the intent was deleted before the volume was restored"}
	default:
		return latestFailure(written, seen)
	}
}

// verifyReserved checks the PersistentVolume itself, because an older sidecar removes the order without doing anything.
func verifyReserved(name string, released types.UID) func(context.Context, *volumes.Client) (string, error) {
	return func(ctx context.Context, c *volumes.Client) (string, error) {
		pv, err := c.Kube.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == released {
			err = errors.New("the sidecar has dropped the order and reserved nothing; upgrade it to the plugin's release")
		}
		return "PersistentVolume " + name + " has the reclaim policy Retain", err
	}
}
