package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func newHold(s *session) *cobra.Command {
	return action{verb: "hold", plan: planHold}.attach(s, &cobra.Command{
		Short: "Keep volumes from being deleted",
		Long: `Keep volumes from any deletion, as orphans, with a Released PersistentVolume or by order, and
withdraw any open delete order. A hold is in force as soon as it is written, whether or
not a sidecar runs. Filters leave out volumes that are in use: name those.`,
		Example: `  # Stop the cleanup of all that a driver has pending, orphaned or Released
  kubectl volumeledger hold --driver ebs.csi.aws.com

  # Spare one team's Released volumes from a clear-up
  kubectl volumeledger hold --reason Released -n billing`,
	})
}

func planHold(r record, _ *survey) (step, error) {
	ordered := func(spec ledgerv1.IntentSpec) bool {
		return spec.Order != nil && spec.Order.Action == ledgerv1.ActionDelete
	}
	planned := step{effect: "keep the volume", done: "held", onlyIfAsked: r.bound() && !r.pv.Released()}
	if ordered(r.Spec) {
		planned.note = "; the Delete order is withdrawn"
	} else if r.Spec.Hold {
		return step{done: "it is held already"}, nil
	}
	// A volume moves on towards deletion while the operator reads, which is all the more reason to hold it.
	hold := editing(r, func(_, _ *intent) error { return nil }, func(spec *ledgerv1.IntentSpec) {
		spec.Hold = true
		if ordered(*spec) {
			spec.Order = nil
		}
	})
	planned.write = func(ctx context.Context, c *cluster) (*intent, error) {
		written, err := hold(ctx, c)
		if err == nil && written.Spec.Discarded {
			err = errors.New("the hold is set and stops further calls, but may come too late: the sidecar has begun to delete the volume")
		}
		return written, err
	}
	return planned, nil
}

func newRelease(s *session) *cobra.Command {
	return action{verb: "release", plan: planRelease}.attach(s, &cobra.Command{
		Short: "Lift holds that were set with hold",
		Long: `Lift holds that were set with hold. An orphan that nothing else holds is then deleted,
and so is the volume of a PersistentVolume that is Released under the policy Delete.
Holds that the sidecar sets, by policy or for safety, end only with delete, restore or forget.`,
		Example: `  kubectl volumeledger release pvc/data -n shop`,
	})
}

func planRelease(r record, _ *survey) (step, error) {
	reason := r.Reason
	switch {
	case !r.Spec.Hold && reason.Held():
		return step{}, fmt.Errorf("the sidecar holds it as %s, and `release` lifts only a hold set with `hold`; use `delete`, `restore` or `forget`", reason)
	case !r.Spec.Hold:
		return step{done: "it is not held"}, nil
	case r.facts.HeldAfterWait() && r.Spec.HeldAs == "":
		return step{}, errors.New("it may share data with another volume, and no sidecar has recorded that yet, so it would be deleted; try again once one runs")
	}
	var after string
	switch open := standing.OpenOrder(r.intent); {
	case open != nil:
		after = fmt.Sprintf("the open %s order is carried out", open.Action)
	case r.reclaimed() && r.facts.HeldAfterWait():
		after = "it stays held as SharedData until `delete` or `restore`"
	case r.reclaimed() && (r.facts.Paused || r.facts.Delay() != ledgerv1.Delay{}):
		after = fmt.Sprintf("the volume is DELETED with its data once no delay or pause keeps it, since PersistentVolume %s is Released under the policy Delete", r.pv.Name)
	case r.reclaimed():
		after = fmt.Sprintf("the volume is DELETED with its data, since PersistentVolume %s is Released under the policy Delete", r.pv.Name)
	case r.settled() || r.inService():
		after = "the volume stays"
	case r.Spec.HeldAs != "" || reason.Held() && reason != ledgerv1.ReasonPolicyHold:
		after = fmt.Sprintf("it stays held as %s until `delete`, `restore` or `forget`", cmp.Or(r.Spec.HeldAs, reason))
	default:
		after = "the volume is DELETED, unless the sidecar holds it too"
	}
	still := unchanged
	if r.bound() {
		still = sameSpec // Its status only follows the PersistentVolume, and may be catching up with the hold.
	}
	return step{
		effect: "lift the hold; " + after,
		done:   "released; " + after,
		write:  editing(r, still, func(spec *ledgerv1.IntentSpec) { spec.Hold = false }),
	}, nil
}
