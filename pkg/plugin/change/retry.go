package change

import (
	"fmt"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// NewRetry returns the command retry.
func NewRetry(s *cli.Session) *cobra.Command {
	return action{verb: "retry", givesOrders: true, plan: planRetry}.attach(s, &cobra.Command{
		Short: "Have the sidecar try a failing call again now",
		Long: `Have the sidecar try an intent's failing call now, with a new resolve timeout, and report how that
attempt went. An orphan that is not held is deleted once its handle is known. An open delete or
restore order is given again, not replaced.

It applies to Pending intents, to orphans with the reason Resolving, SecretMissing, Unresolved or
DeleteFailed, and to those with PolicyHold or RetainPolicy that have no handle.

Permissions: also get and patch on volumeprovisioningintents, and get on volumedeletions.`,
		Example: `  # The backend has recovered: retry the orphans on which the sidecar gave up
  kubectl volumeledger retry --driver ebs.csi.aws.com --reason Unresolved`,
	})
}

func planRetry(v volumes.Volume, _ *volumes.Cluster) (step, error) {
	if err := v.CheckRetry(); err != nil {
		return step{}, err
	}
	if open := standing.OpenOrder(v.Intent); open != nil {
		planned := step{effect: fmt.Sprintf("give the open %s order again", open.Action), write: giveOrder(v, *open), status: restoreStatus}
		if open.Action == ledgerv1.ActionDelete {
			planned.status = untilFirstFailure(deleteStatus)
		}
		return planned, nil
	}

	planned := step{write: giveOrder(v, ledgerv1.Order{Action: ledgerv1.ActionRetry}), status: untilFirstFailure(retryStatus)}
	switch {
	case v.RetriesDelete():
		planned.effect, planned.status = "try to delete volume "+v.Spec.VolumeHandle+" again", untilFirstFailure(deleteStatus)
	case v.Claimed():
		planned.effect = "try again to give the claim its volume"
	default:
		planned.effect = "repeat the call to learn the handle; the volume is then deleted unless held"
	}
	return planned, nil
}

func retryStatus(written *standing.Intent, seen observation) orderStatus {
	switch stage := standing.StageOf(seen.Intent); {
	case stage.HadPV():
		return orderStatus{resultDone, "the volume has PersistentVolume " + seen.Spec.Published.Name}
	case seen.deletion != nil || seen.gone && stage.Deleting():
		return deleteStatus(written, seen)
	case seen.Spec.VolumeHandle != written.Spec.VolumeHandle && seen.Status.Phase == ledgerv1.PhaseOrphaned:
		return orderStatus{resultDone, "the volume is " + seen.Spec.VolumeHandle + "; `explain` says what comes next"}
	case seen.gone:
		return orderStatus{resultDone, "the intent is closed; a claim that still waits gets a new one"}
	default:
		return latestFailure(written, seen)
	}
}

// untilFirstFailure ends the wait at the first failure, because the operator asked for one attempt.
func untilFirstFailure(status func(*standing.Intent, observation) orderStatus) func(*standing.Intent, observation) orderStatus {
	return func(written *standing.Intent, seen observation) orderStatus {
		current := status(written, seen)
		if current.result == "" && current.message != "" {
			current.result = resultFailed
		}
		return current
	}
}
