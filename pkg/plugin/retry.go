package plugin

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func newRetry(s *session) *cobra.Command {
	return action{verb: "retry", orders: true, plan: planRetry}.attach(s, &cobra.Command{
		Short: "Have the sidecar try a failing call again now",
		Long: `Have the sidecar try an intent's failing call now, with a new resolve timeout, and
report how that try went. An orphan that is not held is deleted once its handle is known.
An open delete or restore order is given again, not replaced.`,
		Example: `  # The backend is well again: go back to the orphans that were given up
  kubectl volumeledger retry --driver ebs.csi.aws.com --reason Unresolved`,
	})
}

func planRetry(r record, _ *survey) (step, error) {
	if r.Reason == ledgerv1.ReasonNodeGone {
		return step{}, fmt.Errorf("node %s is gone, and only its sidecar could make the call", r.Spec.Node)
	}
	if open := standing.OpenOrder(r.intent); open != nil {
		planned := step{effect: fmt.Sprintf("give the open %s order again", open.Action), write: ordering(r, *open), judge: judgeRestore}
		if open.Action == ledgerv1.ActionDelete {
			planned.judge = oneTry(judgeDelete)
		}
		return planned, nil
	}

	planned := step{write: ordering(r, ledgerv1.Order{Action: ledgerv1.ActionRetry}), judge: oneTry(judgeRetry)}
	switch reason := r.Reason; {
	case r.bound() || r.settled() || reason == ledgerv1.ReasonPersistentVolumeGone:
		return step{}, errors.New("it has no call to try again")
	case r.Spec.Discarded && !r.held() || reason == ledgerv1.ReasonDeleteFailed:
		planned.effect, planned.judge = "try to delete volume "+r.Spec.VolumeHandle+" again", oneTry(judgeDelete)
	case r.inService():
		planned.effect = "try again to give the claim its volume"
	case r.Spec.VolumeHandle != "":
		return step{}, errors.New("its handle is known, so it has no call to try again; use `delete`, `restore` or `forget`")
	case r.facts.Doubt() != "" && r.facts.Doubt() != ledgerv1.ReasonUnresolved:
		return step{}, fmt.Errorf("an orphan held as %s is not replayed, since that could touch a volume in use; use `delete`, `restore` or `forget`", r.facts.Doubt())
	default:
		planned.effect = "repeat the call to learn the handle; the volume is then deleted unless held"
	}
	return planned, nil
}

func judgeRetry(written *intent, seen sighting) verdict {
	switch {
	case seen.Spec.Published != nil:
		return verdict{resultDone, "the volume has PersistentVolume " + seen.Spec.Published.Name}
	case seen.deletion != nil || seen.gone && seen.Spec.Discarded:
		return judgeDelete(written, seen)
	case seen.Spec.VolumeHandle != written.Spec.VolumeHandle && seen.Status.Phase == ledgerv1.PhaseOrphaned:
		return verdict{resultDone, "the volume is " + seen.Spec.VolumeHandle + "; `explain` says what comes next"}
	case seen.gone:
		return verdict{resultDone, "the intent is closed; a claim that still waits gets a new one"}
	default:
		return progress(written, seen)
	}
}

// oneTry ends the wait at the first failure, since one try is what was asked for.
func oneTry(judge func(*intent, sighting) verdict) func(*intent, sighting) verdict {
	return func(written *intent, seen sighting) verdict {
		v := judge(written, seen)
		if v.result == "" && v.message != "" {
			v.result = resultFailed
		}
		return v
	}
}
