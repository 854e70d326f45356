package plugin

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

var errDiscarded = errors.New("it is too late: the sidecar has begun to delete the volume")

func newHold(s *session) *cobra.Command {
	return action{verb: "hold", plan: planHold}.attach(s, &cobra.Command{
		Short: "Keep volumes from being deleted as orphans",
		Long: `Keep volumes from being deleted as orphans, and withdraw any open delete order.
A hold is in force as soon as it is written, whether or not a sidecar runs.
It does not protect a volume that has a PersistentVolume: set that one's reclaim policy to Retain.`,
		Example: `  # Stop the cleanup of all that a driver has pending or orphaned
  kubectl volumeledger hold --driver ebs.csi.aws.com`,
	})
}

func planHold(r record, _ *survey) (step, error) {
	ordered := func(spec ledgerv1.IntentSpec) bool {
		return spec.Order != nil && spec.Order.Action == ledgerv1.ActionDelete
	}
	planned := step{effect: "keep the volume", done: "held"}
	switch {
	case r.Spec.Discarded:
		return step{}, errDiscarded
	case ordered(r.Spec):
		planned = step{effect: "keep the volume, and withdraw the Delete order", done: "held, and the Delete order is withdrawn"}
	case r.phase() == ledgerv1.PhaseBound && r.pv != nil:
		return step{}, fmt.Errorf("a hold does not protect a volume that has a PersistentVolume; set the reclaim policy of %s to Retain", r.pv.Name)
	case r.Spec.Hold:
		return step{done: "it is held already"}, nil
	}
	// An orphan moves on towards deletion while the operator reads, which is all the more reason to hold it.
	inTime := func(_, fresh *intent) error {
		if fresh.Spec.Discarded {
			return errDiscarded
		}
		if fresh.Spec.Published != nil && r.Spec.Published == nil {
			return unchanged(r.intent, fresh)
		}
		return nil
	}
	planned.write = editing(r, inTime, func(spec *ledgerv1.IntentSpec) {
		spec.Hold = true
		if ordered(*spec) {
			spec.Order = nil
		}
	})
	return planned, nil
}

func newRelease(s *session) *cobra.Command {
	return action{verb: "release", plan: planRelease}.attach(s, &cobra.Command{
		Short: "Lift holds that were set with hold",
		Long: `Lift holds that were set with hold. An orphan that nothing else holds is then deleted.
Holds that the sidecar sets, by policy or for safety, end only with delete, restore or forget.`,
		Example: `  kubectl volumeledger release pvc/data -n shop`,
	})
}

func planRelease(r record, _ *survey) (step, error) {
	reason := r.reason()
	switch {
	case !r.Spec.Hold && reason.Held():
		return step{}, fmt.Errorf("the sidecar holds it as %s, and `release` lifts only a hold set with `hold`; use `delete`, `restore` or `forget`", reason)
	case !r.Spec.Hold:
		return step{done: "it is not held"}, nil
	}
	var after string
	switch open := r.pendingOrder(); {
	case open != nil:
		after = fmt.Sprintf("the open %s order is carried out", open.Action)
	case r.settled() || r.inService():
		after = "the volume stays"
	case reason.Held() && reason != ledgerv1.ReasonPolicyHold:
		after = fmt.Sprintf("it stays held as %s until `delete`, `restore` or `forget`", reason)
	default:
		after = "the volume is DELETED, unless the sidecar holds it too"
	}
	return step{
		effect: "lift the hold; " + after,
		done:   "released; " + after,
		write:  editing(r, unchanged, func(spec *ledgerv1.IntentSpec) { spec.Hold = false }),
	}, nil
}
