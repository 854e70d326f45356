package main

import "strings"

// loop is a guard in the code that carries decisions out, which an end-to-end
// test must notice. A slash leads from the test's name to that of one case.
func loop(name, file, text, without, test string) guard {
	run := "^" + strings.NewReplacer("/", "$/^", " ", "_").Replace(test) + "$"
	return guard{name, "pkg/" + file, text, without, tests{suite{pkg: "./test/e2e", endToEnd: true}, run}}
}

// unheeded is a loop's read whose error must end the pass. The read is the text right before the check.
func unheeded(name, file, read, test string) guard {
	return loop(name, file, read+"if err != nil", read+"if false && err != nil", test)
}

const (
	cleanupLoop = "controller/cleanup/cleanup.go"
	volumeLoop  = "controller/volume/volume.go"
	intentView  = "controller/intent/observe.go"
	claimLoop   = "controller/claim/claim.go"

	orphanKept   = "TestOrphanIsKeptForWhatNoCacheShows/"
	releasedKept = "TestReleasedVolumeIsKeptForWhatNoCacheShows/"
	notClosed    = "TestIntentDoesNotGiveWayToWhatOnlyACacheShows/"
	notReplayed  = "TestRequestIsNotReplayedOverWhatNoCacheShows/"
)

// loopGuards make a view a confirmed one, and tie each act to the object that was decided on.
var loopGuards = []guard{
	loop("cleanup loop: the intent is unchanged", cleanupLoop, `CheckUnchanged(ctx, intent); err != nil`, `CheckUnchanged(ctx, intent); false`,
		"TestDiscardedVolumeIsKeptOnceItsIntentNoLongerAsks/forgotten while PVs are listed"),
	loop("cleanup loop: twins are read", cleanupLoop, `controller.Others(intents, intents[self])`, `view.Twins`, orphanKept+"a twin"),
	loop("cleanup loop: the claim is read", cleanupLoop, `view.Claim, view.Class =`, `_, view.Class =`, orphanKept+"a claim of the name"),
	loop("cleanup loop: the class is read", cleanupLoop, `view.Claim, view.Class =`, `view.Claim, _ =`, orphanKept+"a hold on the class"),
	loop("cleanup loop: PVs are listed", cleanupLoop, `findings.Holders,`, `view.Holders,`, "TestPVThatTheCacheHasNotSeenKeepsAnOrphansVolume"),
	loop("cleanup loop: namesake PVs", cleanupLoop, `findings.Namesake`, `false`, orphanKept+"a PV made by hand"),
	loop("cleanup loop: namesake intents, by the record", cleanupLoop, `spec.DataSharing == v1alpha1.DataSharingByClaimName || `, ``,
		orphanKept+"a predecessor whose class is gone"),
	loop("cleanup loop: namesake intents, by the class", cleanupLoop, `view.Class != nil &&`, `false &&`, orphanKept+"a predecessor whose class shares now"),
	unheeded("cleanup loop: the claim is unreadable", cleanupLoop, "LiveClaim(ctx, key)\n\t", "TestFailedReadStopsTheDeletionOfAnOrphan/persistentvolumeclaims"),
	unheeded("cleanup loop: PVs are unreadable", cleanupLoop, "Claim: key,\n\t})\n\t", "TestFailedReadStopsTheDeletionOfAnOrphan/persistentvolumes"),
	unheeded("cleanup loop: namesakes are unreadable", cleanupLoop, "key.Namespace)\n\t\t", orphanKept+"predecessors that cannot be listed"),

	loop("volume loop: another provisioner", volumeLoop, ` || !r.Builder.OwnsVolume(pv)`, ``, "TestReleasedPVThatIsNotWhollyOursKeepsItsVolume/another provisioner"),
	loop("volume loop: another driver", volumeLoop, ` || !r.Cluster.Serves(pv)`, ``, "TestReleasedPVThatIsNotWhollyOursKeepsItsVolume/another driver"),
	loop("volume loop: attachments", volumeLoop, `r.Cluster.Attached(pv.Name)`, `false`, "TestAttachedVolumeIsNotDeleted"),
	loop("volume loop: the PV is read", volumeLoop, `pv, err := r.Cluster.LiveVolume(ctx, name)`, `pv := cached.pv`, "TestPolicyThatTheCacheHasNotSeenKeepsAReleasedVolume"),
	loop("volume loop: PVs are listed", volumeLoop, `seen.Others = others(findings.Holders, pv)`, `_ = findings`, releasedKept+"a second PV"),
	loop("volume loop: the release is old", volumeLoop, ` && time.Since(released.Time).Abs() < freshRelease`, ``, releasedKept+"a second PV"),
	loop("volume loop: the deletion was put off", volumeLoop, `return !delayed &&`, `return (true || delayed) &&`, "TestDeletionThatWasPutOffListsThePVsHoweverFreshTheRelease"),
	loop("volume loop: the same PV", volumeLoop, ` || pv.UID != cached.pv.UID`, ``, "TestChecksOfOnePVDoNotCountForItsSuccessor"),
	loop("volume loop: doomed since the cache", volumeLoop, ` || seen.PV.Doomed() && !cached.PV.Doomed()`, ``, "TestChecksOfARetainedPVDoNotCountOnceItIsDoomed"),
	loop("volume loop: the handle's intents are read", volumeLoop, `seen.Named, seen.Intents =`, `seen.Named, _ =`, releasedKept+"a retained intent"),
	loop("volume loop: the name's intent is read", volumeLoop, `seen.Named, seen.Intents =`, `_, seen.Intents =`, releasedKept+"an intent that has yet to note the PV"),
	loop("volume loop: a handle between two reads", volumeLoop, `named != nil && id.Same(`, `false && id.Same(`,
		"TestReleasedVolumeWaitsForAnIntentThatGetsItsHandleBetweenTwoReads"),
	unheeded("volume loop: intents are unreadable", volumeLoop, "r.liveIntents(ctx, name, id)\n\t", releasedKept+"intents that cannot be read"),
	loop("volume loop: the listing fails", volumeLoop, `{Volume: id}); err != nil`, `{Volume: id}); false`, releasedKept+"a listing that fails"),
	loop("volume loop: doomed after the secret", "controller/volume/reclaim.go", ` || !r.Cluster.VolumeFacts(live).Doomed()`, ``,
		"TestPVThatChangesWhileItsSecretIsReadKeepsItsVolume/retained"),
	loop("volume loop: the same PV after the secret", "controller/volume/reclaim.go", ` || live.UID != pv.UID`, ``,
		"TestPVThatChangesWhileItsSecretIsReadKeepsItsVolume/replaced"),
	loop("volume loop: the UID of a deletion", "controller/volume/reclaim.go", `, client.Preconditions{UID: &pv.UID}`, ``,
		"TestPVThatTakesTheNameOfAReclaimedOneIsLeftAlone/delete"),
	loop("volume loop: the UID of a patch", "controller/volume/finalizer.go", `patch.Metadata.UID = pv.UID`, ``,
		"TestPVThatTakesTheNameOfAReclaimedOneIsLeftAlone/patch"),
	loop("volume loop: the version of a patch", "controller/volume/finalizer.go", `edit != dropAnyVersion`, `false`,
		"TestPVTurnedToDeleteAsItsFinalizerIsDroppedStillLosesItsVolume"),

	loop("intent loop: an order's PVs are listed", intentView, `p.view.Twins, p.view.Holders =`, `p.view.Twins, _ =`, "TestOrderIsRefusedForWhatNoCacheShows/a PV"),
	loop("intent loop: an order's twins are read", intentView, `p.view.Twins, p.view.Holders =`, `_, p.view.Holders =`, "TestOrderIsRefusedForWhatNoCacheShows/a twin"),
	loop("intent loop: a finding's twins are read", intentView, `intent.Spec.Origin == v1alpha1.OriginAudit &&`, `false &&`, notClosed+"a twin"),
	loop("intent loop: other PVs are read", intentView, `holder.Name != named`, `false`, notClosed+"a PV"),
	loop("intent loop: the PV is read", intentView, `p.Cluster.LiveVolume(ctx, named)`, `p.Cluster.Volume(named), error(nil)`, notReplayed+"a PV"),
	loop("intent loop: the intent is read", intentView, `p.Latest = intent`, `intent = p.Latest`, notReplayed+"a handle"),
	loop("intent loop: the claim is read", intentView, `p.view.Claim = cluster.ClaimFacts(claim)`, ``, notReplayed+"a binding"),
	loop("intent loop: a late first call", "controller/intent/act.go", `CheckUnchanged(ctx, p.Latest); err != nil`, `CheckUnchanged(ctx, p.Latest); false`,
		"TestLateFirstCallIsNotSentOnceAnotherProcessHasAnswered"),
	loop("intent loop: a PV of another request", "controller/intent/publish.go", `!request.Accounts(`, `false && !request.Accounts(`,
		"TestRivalsPVInAnotherZoneLeavesOurVolumeOnTheLedger"),

	loop("claim loop: the claim is read", claimLoop, ` && claim != nil && claim.ResourceVersion == cached.ResourceVersion`, ` && (true || claim != nil)`,
		"TestViewOfAClaimThatOutlastsItsVolumeMakesNoOther"),
	loop("claim loop: the PV is read", claimLoop, `err != nil || pv != nil`, `err != nil || false && pv != nil`, notReplayed+"a PV and no intent"),
	loop("claim loop: another process's intent", "ledger/recording.go", `rand.Text()`, `rand.Text()[:0]`,
		"TestIntentThatAnotherProcessRecordedAtTheSameMomentIsInDoubtBeforeACall"),
	loop("claim loop: another claim's name", claimLoop, `if intent.Spec.Claim != nil &&`, `if true || intent.Spec.Claim != nil &&`,
		"TestClaimWhoseVolumeNameIsAnothersIsToldAndGetsNoCall"),

	loop("every loop: a rival's PVs", "controller/env.go", `rival.After(policy.RivalUntil)`, `false`, "TestOrphanIsStaleAfterSignsOfAnotherProvisioner/it has made a PV"),
	loop("every loop: the lease", "sidecar/sidecar.go", `s.driver.Guard(elector.Check)`, ``, "TestLeaderThatCannotRenewStopsCallingBeforeItsLeaseEnds"),
}
