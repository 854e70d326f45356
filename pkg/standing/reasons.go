package standing

import (
	"cmp"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// MayHoldData reports whether a hold is for doubt about the data, and not just by
// policy. Such an orphan is not replayed either, since some drivers destroy the
// volume that a replay finds.
func MayHoldData(hold v1alpha1.Reason) bool {
	return hold != "" && hold != v1alpha1.ReasonPolicyHold && hold != v1alpha1.ReasonRetainPolicy
}

var holdMeanings = map[v1alpha1.Reason]string{
	v1alpha1.ReasonUntracked:              "The backend lists this volume, and nothing here names it. It may be another cluster's.",
	v1alpha1.ReasonImported:               "The intent comes from another cluster or from a backup, or was stored over two minutes after its recordedAt, as by a slow clock. The volume may hold data.",
	v1alpha1.ReasonPossibleDuplicate:      "This request was replaced by another, although it may have made a volume.",
	v1alpha1.ReasonDeletionUnconfirmed:    "The volume was to be deleted, and nothing proves that it was. It may still exist, and hold data.",
	v1alpha1.ReasonPersistentVolumeLost:   "The PersistentVolume vanished without the volume being deleted. It may hold data.",
	v1alpha1.ReasonClaimBoundElsewhere:    "Someone bound the claim to another PersistentVolume, which may lead to this volume's data.",
	v1alpha1.ReasonStaticPersistentVolume: "Another PersistentVolume has had this volume's name, ID or claim. The volume may hold data.",
	v1alpha1.ReasonStale:                  "The claim may have been served while no sidecar was watching. The volume may hold data.",
	v1alpha1.ReasonSharedData:             "The volume was not shown to have data of its own, so deleting it may wipe another.",
	v1alpha1.ReasonUnresolved:             "The driver named no volume before the sidecar gave up asking. One may exist.",
	v1alpha1.ReasonPolicyHold:             "The orphan policy, or an operator, holds this volume.",
	v1alpha1.ReasonRetainPolicy:           "The volume was never used, but its class says Retain.",
}

// Meaning explains a hold. It is empty for any other reason.
func Meaning(spec *v1alpha1.IntentSpec, hold v1alpha1.Reason) string {
	meaning := holdMeanings[hold]
	if meaning != "" && spec.Discarded && hold != v1alpha1.ReasonDeletionUnconfirmed {
		meaning += " Its deletion had begun, so it may be gone."
	}
	switch {
	case hold == v1alpha1.ReasonPersistentVolumeLost && spec.ProbablyDeleted:
		return "The volume was probably deleted by another provisioner, since claim and PersistentVolume went while no sidecar ran. " +
			"If the finalizer was removed by hand instead, it still exists and may hold data."
	case hold == v1alpha1.ReasonSharedData:
		cause := "its class was not checked when the request was recorded"
		if spec.DataSharing == v1alpha1.DataSharingNever {
			cause = "its class, its claim or the flags have changed"
		}
		return meaning + " Cause: " + cmp.Or(spec.DataSharingCause, cause) + "."
	default:
		return meaning
	}
}
