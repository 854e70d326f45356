package plugin

import (
	"maps"
	"slices"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// meanings says what each reason means to someone who has not read the design.
var meanings = map[ledgerv1.Reason]string{
	ledgerv1.ReasonCreating:          "The driver is still at work on the volume, or is out of reach.",
	ledgerv1.ReasonCreateFailed:      "The driver failed or refused to create the volume.",
	ledgerv1.ReasonPublishFailed:     "The volume exists, but its PersistentVolume could not be created.",
	ledgerv1.ReasonNameTaken:         "An unrelated PersistentVolume has the volume's name, so no call is made.",
	ledgerv1.ReasonSourceUnprotected: "The claim to be cloned could not be protected from deletion, so no call is made.",
	ledgerv1.ReasonSecretMissing:     "The secret that the driver needs cannot be read, so no call is made.",

	ledgerv1.ReasonResolving:    "The claim went before the driver named a volume. One may exist.",
	ledgerv1.ReasonGracePeriod:  "The claim went before its volume got a PersistentVolume.",
	ledgerv1.ReasonDeleting:     "The volume is due for deletion.",
	ledgerv1.ReasonDeleteFailed: "The volume is due for deletion, and that has failed.",

	ledgerv1.ReasonPolicyHold:           "The claim is gone, and the sidecar's --orphan-policy, the class or an operator holds the volume.",
	ledgerv1.ReasonRetainPolicy:         "The claim went before the volume was used, but its class says Retain.",
	ledgerv1.ReasonUnresolved:           "The claim is gone, and the driver named no volume before the sidecar gave up asking. One may exist.",
	ledgerv1.ReasonPossibleDuplicate:    "This request was replaced by another, although it may have made a volume.",
	ledgerv1.ReasonPersistentVolumeLost: "The PersistentVolume vanished without the volume being deleted, as when its finalizer is removed by hand.",
	ledgerv1.ReasonSharedData:           "The claim is gone, but its class can map two volumes to the same data, so deleting this one may wipe another.",
	ledgerv1.ReasonImported:             "This record comes from another cluster or from a backup, so it may not tell the volume's whole story.",
	ledgerv1.ReasonStale:                "The claim went while no sidecar of ours was watching, and another provisioner may have served it.",
	ledgerv1.ReasonUntracked:            "The backend lists this volume, and nothing in this cluster names it.",

	reasonClaimGone: "The claim is gone, and no sidecar has noticed yet.",
	reasonPVGone:    "The PersistentVolume is gone, and no sidecar has noticed yet.",
	reasonRetained:  "The PersistentVolume was deleted under the policy Retain, so the volume is kept on purpose.",
}

func knownReasons() []ledgerv1.Reason { return slices.Sorted(maps.Keys(meanings)) }
