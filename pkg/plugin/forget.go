package plugin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

func newForget(s *session) *cobra.Command {
	return action{
		verb: "forget", plan: planForget, sparesHeld: true,
		caution: "No volume is deleted. One that exists stays on the backend, and on the bill.",
	}.attach(s, &cobra.Command{
		Short: "Drop records, and leave their volumes on the backend",
		Long: `Delete intents and touch no volume. It needs no sidecar.

A live PersistentVolume or a waiting claim gets its intent back, and the audit finds an
untracked volume again. Filters leave out volumes that are in use, on their way or on hold.`,
		Example: `  # You have looked on the backend, and there is no such volume
  kubectl volumeledger forget pvc-0b1c5e0e-7d3a-4c59-9d55-3f6a1e2b8c47

  # These belong to the cluster that the backup came from
  kubectl volumeledger forget --reason Imported`,
	})
}

func planForget(r record, _ *survey) (step, error) {
	var after string
	switch {
	case r.Spec.Hold && r.pv != nil:
		return step{}, fmt.Errorf("the hold would go with it, and PersistentVolume %s could then have the volume deleted; `release` it first", r.pv.Name)
	case r.waits() && r.pv != nil:
		return step{}, fmt.Errorf("PersistentVolume %s could then have the volume deleted early; `restore` or `delete` it instead", r.pv.Name)
	case r.Reason == ledgerv1.ReasonNodeGone:
		after = fmt.Sprintf("whatever is left of the volume stays on node %s", r.Spec.Node)
	case r.Phase == ledgerv1.PhaseRetained:
		after = fmt.Sprintf("volume %s stays, but is no longer protected if a duplicate PersistentVolume of it is deleted", r.Spec.VolumeHandle)
	case r.pv != nil:
		after = fmt.Sprintf("PersistentVolume %s gets its intent back from a running sidecar", r.pv.Name)
	case r.inService():
		after = fmt.Sprintf("claim %s still waits, and gets a new intent from a running sidecar", r.claimName())
	case r.Spec.Discarded:
		after = fmt.Sprintf("the deletion of volume %s has begun, and nothing will see it through", r.Spec.VolumeHandle)
	case r.facts.HeldFor(ledgerv1.ReasonUntracked):
		after = fmt.Sprintf("volume %s stays, and the audit will find it again", r.Spec.VolumeHandle)
	case r.Spec.VolumeHandle != "":
		after = fmt.Sprintf("volume %s stays, with nothing in the cluster to name it", r.Spec.VolumeHandle)
	default:
		after = fmt.Sprintf("a volume named %s may stay, with nothing in the cluster to name it", r.Spec.VolumeName)
	}
	return step{
		effect: "drop the record; " + after, done: "forgotten; " + after, onlyIfAsked: r.inService() || r.bound(),
		write: func(ctx context.Context, c *cluster) (*intent, error) {
			return nil, c.guarded(ctx, r.intent, unchanged, func(current *intent) error {
				return c.intents.Delete(ctx, current.Name, metav1.DeleteOptions{
					Preconditions: &metav1.Preconditions{UID: &current.UID, ResourceVersion: &current.ResourceVersion},
				})
			})
		},
	}, nil
}
