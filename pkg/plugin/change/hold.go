package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// NewHold returns the command hold.
func NewHold(s *cli.Session) *cobra.Command {
	return action{verb: "hold", plan: planHold}.attach(s, &cobra.Command{
		Short: "Keep volumes from being deleted",
		Long: `Keep volumes from being deleted, whether as orphans, with a Released PersistentVolume or by order,
and withdraw any open delete order. A hold takes effect as soon as it is written, whether or not a
sidecar runs, and even if the intent has changed since it was listed. Filters leave out volumes that
are in use, so name those.

If the deletion has already begun, the hold stops further calls, but the command fails because the
volume may be gone. Only our sidecar obeys a hold, so run eject before going back to csi-provisioner.

Permissions: also get and patch on volumeprovisioningintents.`,
		Example: `  # Stop the cleanup of all that a driver has pending, orphaned or Released
  kubectl volumeledger hold --driver ebs.csi.aws.com

  # Spare one team's Released volumes from a cleanup
  kubectl volumeledger hold --reason Released -n billing`,
	})
}

func planHold(v volumes.Volume, _ *volumes.Cluster) (step, error) {
	ordered := func(spec ledgerv1.IntentSpec) bool {
		return spec.Order != nil && spec.Order.Action == ledgerv1.ActionDelete
	}
	planned := step{effect: "keep the volume", done: "held", onlyIfAsked: v.FollowsPV() && !v.PV.Released()}
	if ordered(v.Spec) {
		planned.note = "; the Delete order is withdrawn"
	} else if v.Spec.Hold {
		return step{done: "it is held already"}, nil
	}
	// There is no precondition: if the volume has come closer to deletion since it was listed, it needs the hold all
	// the more.
	hold := editSpec(v, func(_, _ *standing.Intent) error { return nil }, func(spec *ledgerv1.IntentSpec) {
		spec.Hold = true
		if ordered(*spec) {
			spec.Order = nil
		}
	})
	planned.write = func(ctx context.Context, c *volumes.Client) (*standing.Intent, error) {
		written, err := hold(ctx, c)
		if err == nil && standing.StageOf(written).Deleting() {
			err = errors.New("the hold is set and stops further calls, but may come too late: the sidecar has begun to delete the volume")
		}
		return written, err
	}
	return planned, nil
}

// NewRelease returns the command release.
func NewRelease(s *cli.Session) *cobra.Command {
	return action{verb: "release", plan: planRelease}.attach(s, &cobra.Command{
		Short: "Lift holds that were set with hold",
		Long: `Lift holds that were set with hold. An orphan that nothing else holds is then deleted. So is the
volume of a PersistentVolume that is Released under the policy Delete, once its deletion delay is
over, unless it may share data with another volume.

The holds that the sidecar sets, by policy or for safety, end only with delete, restore or forget.

Permissions: also get and patch on volumeprovisioningintents.`,
		Example: `  kubectl volumeledger release pvc/data -n shop`,
	})
}

func planRelease(v volumes.Volume, _ *volumes.Cluster) (step, error) {
	reason := v.Reason
	switch {
	case !v.Spec.Hold && reason.Held():
		return step{}, fmt.Errorf("the sidecar holds it as %s, and `release` lifts only a hold set with `hold`; use `delete`, `restore` or `forget`", reason)
	case !v.Spec.Hold:
		return step{done: "it is not held"}, nil
	case v.Facts.HeldAsSharedData() && v.Spec.HeldAs == "":
		return step{}, errors.New("it may share data with another volume, and no sidecar has recorded that yet, so it would be deleted; try again once one runs")
	}
	var after string
	switch open := standing.OpenOrder(v.Intent); {
	case open != nil:
		after = fmt.Sprintf("the open %s order is carried out", open.Action)
	case v.AwaitsReclaim() && v.Facts.HeldAsSharedData():
		after = "it stays held as SharedData until `delete` or `restore`"
	case v.AwaitsReclaim() && (v.Facts.Paused || v.Facts.Delay() != ledgerv1.Delay{}):
		after = fmt.Sprintf("the volume is DELETED with its data once no delay or pause keeps it, since PersistentVolume %s is Released under the policy Delete", v.PV.Name)
	case v.AwaitsReclaim():
		after = fmt.Sprintf("the volume is DELETED with its data, since PersistentVolume %s is Released under the policy Delete", v.PV.Name)
	case v.InUseOrRetained() || v.Claimed():
		after = "the volume stays"
	case v.Spec.HeldAs != "" || reason.Held() && reason != ledgerv1.ReasonPolicyHold:
		after = fmt.Sprintf("it stays held as %s until `delete`, `restore` or `forget`", cmp.Or(v.Spec.HeldAs, reason))
	default:
		after = "the volume is DELETED, unless the sidecar holds it too"
	}
	check := unchanged
	if v.FollowsPV() {
		check = sameSpec // Its status only reflects the PersistentVolume, and may only now show the hold.
	}
	return step{
		effect: "lift the hold; " + after,
		done:   "released; " + after,
		write:  editSpec(v, check, func(spec *ledgerv1.IntentSpec) { spec.Hold = false }),
	}, nil
}
