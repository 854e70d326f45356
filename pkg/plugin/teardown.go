package plugin

import (
	"fmt"
	"slices"
	"strings"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// takenSingly are the reasons for which no command is suggested that deletes them all at once:
// the volume may be someone else's, or needs another step first.
var takenSingly = []ledgerv1.Reason{
	ledgerv1.ReasonUntracked, ledgerv1.ReasonImported, ledgerv1.ReasonSharedData, ledgerv1.ReasonPossibleDuplicate,
	ledgerv1.ReasonClaimBoundElsewhere, ledgerv1.ReasonStaticPersistentVolume,
	ledgerv1.ReasonRestoring, ledgerv1.ReasonReserved, ledgerv1.ReasonAvailable, ledgerv1.ReasonNodeGone, ledgerv1.ReasonUnreadable, ledgerv1.ReasonPersistentVolumeGone,
}

// goUnasked are those of volumes that go by themselves, or after resume or release.
var goUnasked = []ledgerv1.Reason{ledgerv1.ReasonDeleting, ledgerv1.ReasonDeletionPaused, ledgerv1.ReasonReleasedOnHold}

// teardownError says what would stay, and what to type so that it does not.
func (s summary) teardownError() error {
	switch {
	case s.Unsettled > 0:
		return exitError{exitUnsettled, fmt.Sprintf("A teardown would leave behind %s, and %d in use or retained. %s", count(s.Unsettled, "unsettled volume"), s.Kept, s.teardownSteps())}
	case s.Kept > 0:
		return exitError{exitVolumesRemain, fmt.Sprintf("All is settled, but a teardown would leave behind %s in use or retained. %s", count(s.Kept, "volume"), s.teardownSteps())}
	default:
		return nil
	}
}

func (s summary) teardownSteps() string {
	// A claim that is deleted in the first step can leave either of these.
	reasons := []string{string(ledgerv1.ReasonReleased), string(ledgerv1.ReasonDeletionDelayed)}
	var inUse, onHold int
	var singly []*group
	for _, d := range s.Drivers {
		inUse, onHold = inUse+d.InUse.Volumes+d.Provisioning.Volumes, onHold+d.OnHold.Volumes
		for _, g := range d.Unused {
			if slices.Contains(takenSingly, g.Reason) {
				singly = append(singly, g)
			} else if !slices.Contains(goUnasked, g.Reason) && !slices.Contains(reasons, string(g.Reason)) {
				reasons = append(reasons, string(g.Reason))
			}
		}
	}
	steps := []string{"If no data is needed any more:"}
	step := func(needed bool, format string, args ...any) {
		if needed {
			steps = append(steps, line("  "+fmt.Sprintf(format, args...)))
		}
	}
	step(inUse > 0, "# First delete the claims (%d), and the pods that use them.", inUse)
	step(onHold > 0, "%s release NAME   # %s on hold", s.invocation, count(onHold, "volume"))
	step(len(s.Pauses) > 0, "%s resume%s", s.invocation, s.driverFlag)
	step(true, "%s delete%s --reason %s", s.invocation, s.driverFlag, strings.Join(reasons, ","))
	for _, g := range singly {
		step(true, "%s   # %s as %s, to be settled one by one", g.Command, count(g.Volumes, "volume"), g.Reason)
	}
	return strings.Join(steps, "\n")
}
