package change

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// NewForget returns the command forget.
func NewForget(s *cli.Session) *cobra.Command {
	return action{
		verb: "forget", plan: planForget, skipsHeld: true,
		caution: "No volume is deleted. One that exists stays on the backend, and on the bill.",
	}.attach(s, &cobra.Command{
		Short: "Delete intents, and leave their volumes on the backend",
		Long: `Delete intents, and leave their volumes on the backend. It needs no sidecar.

A PersistentVolume that exists, or a claim that waits, gets its intent back from the sidecar, and the
audit finds an untracked volume again. Filters leave out volumes that are in use, are being
provisioned or are on hold.

It refuses a volume that has a PersistentVolume and is on hold, or waits for a delay or a pause,
because the volume could then be deleted. A Retained intent keeps its volume from being deleted
along with a duplicate PersistentVolume, and forgetting it ends that protection.

Permissions: also get and delete on volumeprovisioningintents.`,
		Example: `  # You have looked on the backend, and there is no such volume
  kubectl volumeledger forget pvc-0b1c5e0e-7d3a-4c59-9d55-3f6a1e2b8c47

  # These belong to the cluster that the backup came from
  kubectl volumeledger forget --reason Imported`,
	})
}

func planForget(v volumes.Volume, _ *volumes.Cluster) (step, error) {
	var after string
	switch {
	case v.Spec.Hold && v.PV != nil:
		return step{}, fmt.Errorf("the hold would be deleted with it, and PersistentVolume %s could then have the volume deleted; `release` it first", v.PV.Name)
	case v.DeletionPostponed() && v.PV != nil:
		return step{}, fmt.Errorf("PersistentVolume %s could then have the volume deleted early; `restore` or `delete` it instead", v.PV.Name)
	case v.Reason == ledgerv1.ReasonNodeGone:
		after = fmt.Sprintf("whatever is left of the volume stays on node %s", v.Spec.Node)
	case v.Phase == ledgerv1.PhaseRetained:
		after = fmt.Sprintf("volume %s stays, but is no longer protected if a duplicate PersistentVolume of it is deleted", v.Spec.VolumeHandle)
	case v.PV != nil:
		after = fmt.Sprintf("PersistentVolume %s gets its intent back from a running sidecar", v.PV.Name)
	case v.Claimed():
		after = fmt.Sprintf("claim %s still waits, and gets a new intent from a running sidecar", v.ClaimName())
	case v.Stage().Deleting():
		after = fmt.Sprintf("the deletion of volume %s has begun, and nothing will finish it", v.Spec.VolumeHandle)
	case v.Facts.HeldFor(ledgerv1.ReasonUntracked):
		after = fmt.Sprintf("volume %s stays, and the audit will find it again", v.Spec.VolumeHandle)
	case v.Stage().HasHandle():
		after = fmt.Sprintf("volume %s stays, with nothing in the cluster to name it", v.Spec.VolumeHandle)
	default:
		after = fmt.Sprintf("a volume named %s may stay, with nothing in the cluster to name it", v.Spec.VolumeName)
	}
	return step{
		effect: "delete the intent; " + after, done: "forgotten; " + after, onlyIfAsked: v.Claimed() || v.FollowsPV(),
		write: func(ctx context.Context, c *volumes.Client) (*standing.Intent, error) {
			return nil, writeIfUnchanged(ctx, c, v.Intent, unchanged, func(current *standing.Intent) error {
				return c.Intents.Delete(ctx, current.Name, metav1.DeleteOptions{
					Preconditions: &metav1.Preconditions{UID: &current.UID, ResourceVersion: &current.ResourceVersion},
				})
			})
		},
	}, nil
}
