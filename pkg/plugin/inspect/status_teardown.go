package inspect

import (
	"fmt"
	"slices"
	"strings"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

// reviewOneByOne are the reasons for which status does not suggest a bulk delete: the volume may be someone else's, or
// needs another step first.
var reviewOneByOne = []ledgerv1.Reason{
	ledgerv1.ReasonUntracked, ledgerv1.ReasonImported, ledgerv1.ReasonSharedData, ledgerv1.ReasonPossibleDuplicate,
	ledgerv1.ReasonClaimBoundElsewhere, ledgerv1.ReasonStaticPersistentVolume,
	ledgerv1.ReasonRestoring, ledgerv1.ReasonReserved, ledgerv1.ReasonAvailable, ledgerv1.ReasonNodeGone, ledgerv1.ReasonUnreadable, ledgerv1.ReasonPersistentVolumeGone,
}

// needNoOrder are the reasons of volumes that are deleted with no order, at the latest after resume or release.
var needNoOrder = []ledgerv1.Reason{ledgerv1.ReasonDeleting, ledgerv1.ReasonDeletionPaused, ledgerv1.ReasonReleasedOnHold}

// teardownError says which volumes would outlive the cluster, and how to delete them.
func (s summary) teardownError() error {
	switch {
	case s.Unsettled > 0:
		return cli.ExitError{Status: cli.ExitCleanupNeeded, Message: fmt.Sprintf("A teardown would leave behind %s, and %d in use or retained. %s", output.Count(s.Unsettled, "pending, orphaned or Released volume"), s.Kept, s.teardownSteps())}
	case s.Kept > 0:
		return cli.ExitError{Status: cli.ExitVolumesRemain, Message: fmt.Sprintf("Nothing is pending or orphaned, but a teardown would leave behind %s in use or retained. %s", output.Count(s.Kept, "volume"), s.teardownSteps())}
	default:
		return nil
	}
}

func (s summary) teardownSteps() string {
	// Deleting a claim, which is the first step, can leave its volume with either of these reasons.
	reasons := []string{string(ledgerv1.ReasonReleased), string(ledgerv1.ReasonDeletionDelayed)}
	var inUse, onHold int
	var toReview []*group
	for _, d := range s.Drivers {
		inUse, onHold = inUse+d.InUse.Volumes+d.Provisioning.Volumes, onHold+d.OnHold.Volumes
		for _, g := range d.Unused {
			if slices.Contains(reviewOneByOne, g.Reason) {
				toReview = append(toReview, g)
			} else if !slices.Contains(needNoOrder, g.Reason) && !slices.Contains(reasons, string(g.Reason)) {
				reasons = append(reasons, string(g.Reason))
			}
		}
	}
	steps := []string{"If no data is needed any more:"}
	step := func(needed bool, format string, args ...any) {
		if needed {
			steps = append(steps, output.Line("  "+fmt.Sprintf(format, args...)))
		}
	}
	step(inUse > 0, "# First delete the claims (%d), and the pods that use them.", inUse)
	step(onHold > 0, "%s release NAME   # %s on hold", s.invocation, output.Count(onHold, "volume"))
	step(len(s.Pauses) > 0, "%s resume%s", s.invocation, s.driverFlag)
	step(true, "%s delete%s --reason %s", s.invocation, s.driverFlag, strings.Join(reasons, ","))
	for _, g := range toReview {
		step(true, "%s   # %s as %s, to be reviewed one by one", g.Command, output.Count(g.Volumes, "volume"), g.Reason)
	}
	return strings.Join(steps, "\n")
}
