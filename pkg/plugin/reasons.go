package plugin

import (
	"maps"
	"slices"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// meanings says what each reason means that is not a hold. standing.Meaning explains those.
var meanings = map[ledgerv1.Reason]string{
	ledgerv1.ReasonCreating:          "The driver is still at work on the volume, or is out of reach.",
	ledgerv1.ReasonCreateFailed:      "The driver failed or refused to create the volume.",
	ledgerv1.ReasonPublishFailed:     "The volume exists, but its PersistentVolume could not be created.",
	ledgerv1.ReasonNameTaken:         "An unrelated PersistentVolume has the volume's name, so no call is made.",
	ledgerv1.ReasonClassMissing:      "The claim's StorageClass is gone, so no call is made until it is created again.",
	ledgerv1.ReasonSourceUnprotected: "The claim to be cloned could not be protected from deletion, so no call is made.",
	ledgerv1.ReasonSecretMissing:     "The secret that the driver needs cannot be read, so no call is made.",

	ledgerv1.ReasonResolving:    "The claim went before the driver named a volume. One may exist.",
	ledgerv1.ReasonGracePeriod:  "The claim went before its volume got a PersistentVolume.",
	ledgerv1.ReasonDeleting:     "The volume is due for deletion.",
	ledgerv1.ReasonDeleteFailed: "The volume is due for deletion, and that has failed.",

	ledgerv1.ReasonUnreadable: "The intent has a value that cannot be read.",

	reasonClaimGone: "The claim is gone or has another volume, and no sidecar has noticed yet.",
	reasonPVGone:    "The PersistentVolume is gone, and no sidecar has noticed yet.",
	reasonRetained:  "The PersistentVolume was deleted under the policy Retain, so the volume is kept on purpose.",
}

var holds = []ledgerv1.Reason{
	ledgerv1.ReasonPolicyHold, ledgerv1.ReasonRetainPolicy, ledgerv1.ReasonUnresolved, ledgerv1.ReasonPossibleDuplicate,
	ledgerv1.ReasonPersistentVolumeLost, ledgerv1.ReasonSharedData, ledgerv1.ReasonImported, ledgerv1.ReasonStale, ledgerv1.ReasonUntracked,
	ledgerv1.ReasonClaimBoundElsewhere, ledgerv1.ReasonStaticPersistentVolume, ledgerv1.ReasonDeletionUnconfirmed,
}

func knownReasons() []ledgerv1.Reason {
	return slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(holds), maps.Keys(meanings))))
}
