package standing

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// How long a reason may last before the volume needs a person.
const (
	atOnce time.Duration = 0
	// ifLate is counted from when the sidecar was due to act.
	ifLate  = 5 * time.Minute
	ifSlow  = 15 * time.Minute
	nextDay = 24 * time.Hour
	never   = time.Duration(math.MaxInt64)
)

type reasonRow struct {
	needsPerson time.Duration
	// summary tells reasons apart in a table, and meaning says it in full.
	summary, meaning string
}

// reasons describes every reason. One that is not here comes from a later release, and needs a person.
var reasons = map[v1alpha1.Reason]reasonRow{
	// A claim waits.
	v1alpha1.ReasonCreating:          {ifSlow, "being created", "The driver is still at work on the volume, or is out of reach."},
	v1alpha1.ReasonCreateFailed:      {atOnce, "the driver fails", "The driver failed or refused to create the volume."},
	v1alpha1.ReasonPublishFailed:     {atOnce, "its PV is refused", "The volume exists, but its PersistentVolume could not be created."},
	v1alpha1.ReasonNameTaken:         {atOnce, "another PV has its name", "An unrelated PersistentVolume has the volume's name, so no call is made."},
	v1alpha1.ReasonClassMissing:      {atOnce, "its class is gone", "The claim's StorageClass is gone, so no call is made until it is created again."},
	v1alpha1.ReasonSourceUnprotected: {atOnce, "its source is not protected", "The claim to be cloned could not be protected from deletion, so no call is made."},
	v1alpha1.ReasonSecretMissing:     {atOnce, "its secret is missing", "The secret that the driver needs cannot be read, so no call is made."},

	// The volume has had a PV, and no claim uses it.
	v1alpha1.ReasonReleased:             {never, "has data, kept by Retain", "The claim is gone, and the reclaim policy keeps the PersistentVolume and its volume."},
	v1alpha1.ReasonRetained:             {never, "has data, its PV is deleted", "The PersistentVolume was deleted under the policy Retain, so the volume is kept on purpose."},
	v1alpha1.ReasonDeletionDelayed:      {never, "has data, deleted after its delay", "The claim is gone. The volume is deleted when its deletion delay ends."},
	v1alpha1.ReasonInvalidDeletionDelay: {atOnce, "has data, its delay is invalid", "The claim is gone. The volume is kept, since the annotation " + v1alpha1.DeletionDelayAnnotation + " on its class or PersistentVolume is not a duration such as 90m, 24h or 7d."},
	v1alpha1.ReasonReleasedOnHold:       {atOnce, "has data, kept by a hold", "The claim is gone and the reclaim policy is Delete, but an operator holds the volume."},
	v1alpha1.ReasonReleasedNotDeleted:   {atOnce, "its deletion is late", "The claim is gone and the reclaim policy is Delete, but the volume is still there."},
	v1alpha1.ReasonReclaimFailed:        {atOnce, "has data, its PV is Failed", "The PersistentVolume is in the phase Failed, so nothing will delete it or its volume."},
	v1alpha1.ReasonRestoring:            {ifLate, "not reserved yet", "The volume is to be restored, and the sidecar has not done so yet. A claim that is created now gets a new volume."},
	v1alpha1.ReasonReserved:             {nextDay, "waits for its claim", "The PersistentVolume is reserved for a claim, which has not taken it yet."},
	v1alpha1.ReasonAvailable:            {never, "any claim can take it", "The PersistentVolume has no claim, and any claim that it fits can take it."},

	// The sidecar is cleaning up.
	v1alpha1.ReasonResolving:      {ifLate, "being looked for", "The claim went before the driver named a volume. One may exist."},
	v1alpha1.ReasonGracePeriod:    {ifLate, "never used, about to be deleted", "The claim went before its volume got a PersistentVolume."},
	v1alpha1.ReasonDeleting:       {ifLate, "being deleted", "The volume is due for deletion."},
	v1alpha1.ReasonDeleteFailed:   {atOnce, "the driver fails to delete it", "The volume is due for deletion, and that has failed."},
	v1alpha1.ReasonDeletionPaused: {never, "deleted after resume", "The volume is to be deleted, and is kept while deletions are paused."},

	// The sidecar holds the volume.
	v1alpha1.ReasonUntracked:              {atOnce, "may be another cluster's", "The backend lists this volume, and nothing here names it. It may be another cluster's."},
	v1alpha1.ReasonImported:               {atOnce, "from a backup or another cluster", "The intent comes from another cluster or from a backup, or was stored over two minutes after its recordedAt, as by a slow clock. The volume may hold data."},
	v1alpha1.ReasonPossibleDuplicate:      {atOnce, "left by a replaced request", "This request was replaced by another, although it may have made a volume."},
	v1alpha1.ReasonDeletionUnconfirmed:    {atOnce, "may not have been deleted", "The volume was to be deleted, and nothing proves that it was. It may still exist, and hold data."},
	v1alpha1.ReasonPersistentVolumeLost:   {atOnce, "has data, its PV vanished", "The PersistentVolume vanished without the volume being deleted. It may hold data."},
	v1alpha1.ReasonClaimBoundElsewhere:    {atOnce, "its claim has another PV", "Someone bound the claim to another PersistentVolume, which may lead to this volume's data."},
	v1alpha1.ReasonStaticPersistentVolume: {atOnce, "a static PV led to it", "Another PersistentVolume has had this volume's name, ID or claim. The volume may hold data."},
	v1alpha1.ReasonStale:                  {atOnce, "may have been used unseen", "The claim may have been served while no sidecar was watching. The volume may hold data."},
	v1alpha1.ReasonSharedData:             {atOnce, "may share data with another", "The volume was not shown to have data of its own, so deleting it may wipe another."},
	v1alpha1.ReasonUnresolved:             {atOnce, "its ID is unknown", "The driver named no volume before the sidecar gave up asking. One may exist."},
	v1alpha1.ReasonPolicyHold:             {atOnce, "held on request", "The sidecar's flag --orphan-policy=Hold holds this volume."},
	v1alpha1.ReasonRetainPolicy:           {atOnce, "never used, its class retains", "The volume was never used, but its class says Retain."},

	// Only the exporter and the plugin give these, since no sidecar can write them.
	v1alpha1.ReasonClaimGone:            {atOnce, "claim gone, no sidecar has noticed", "The claim is gone or has another volume, and no sidecar has noticed yet."},
	v1alpha1.ReasonPersistentVolumeGone: {atOnce, "PV gone, no sidecar has noticed", "The PersistentVolume is gone, and no sidecar has noticed yet."},
	v1alpha1.ReasonNodeGone:             {atOnce, "its node is gone", "The node is gone, and only its sidecar could reach the volume."},
	v1alpha1.ReasonUnreadable:           {atOnce, "its intent cannot be read", "The intent has a value that cannot be read."},
}

// Reasons lists those that this release knows.
func Reasons() []v1alpha1.Reason { return slices.Sorted(maps.Keys(reasons)) }

// Summary says in a few words what a reason means.
func Summary(reason v1alpha1.Reason) string { return reasons[reason].summary }

// MayHoldData reports whether a hold is there because the volume may contain data, and not
// just by policy. Such an orphan is not replayed either, since some drivers destroy the
// volume that a replay finds.
func MayHoldData(hold v1alpha1.Reason) bool {
	return hold != "" && hold != v1alpha1.ReasonPolicyHold && hold != v1alpha1.ReasonRetainPolicy
}

// Meaning explains why this volume has a reason.
func (f Facts) Meaning(reason v1alpha1.Reason) string {
	spec, meaning := &f.Intent.Spec, reasons[reason].meaning
	switch {
	case reason == v1alpha1.ReasonPersistentVolumeLost && spec.ProbablyDeleted:
		return "The volume was probably deleted by another provisioner, since claim and PersistentVolume went while no sidecar ran. " +
			"If the finalizer was removed by hand instead, it still exists and may hold data."
	case reason == v1alpha1.ReasonPolicyHold:
		meaning = cmp.Or(f.policyHoldCause(), meaning)
	case reason == v1alpha1.ReasonSharedData:
		meaning += " Cause: " + f.sharingCause() + "."
	case reason == v1alpha1.ReasonPossibleDuplicate && spec.SupersededAfter != "":
		meaning += " Its last error: " + strings.TrimSuffix(spec.SupersededAfter, ".") + "."
	case reason == v1alpha1.ReasonNodeGone:
		meaning = fmt.Sprintf("Node %s is gone, and only its sidecar could reach the volume.", spec.Node)
	}
	if f.Stage().Deleting() && meaning != "" && reason != v1alpha1.ReasonDeletionUnconfirmed {
		meaning += " Its deletion had begun, so it may be gone."
	}
	return meaning
}

// ExplainHint comes between the meaning of a hold and the intent's name, in the intent's status.
const ExplainHint = " Run: kubectl volumeledger explain "

// policyHoldCause says who asked for a PolicyHold, unless it was the flag.
func (f Facts) policyHoldCause() string {
	spec, status := &f.Intent.Spec, &f.Intent.Status
	switch {
	case spec.Hold:
		return "An operator holds this volume."
	case classpolicy.Recorded(spec).Orphan == v1alpha1.OrphanPolicyHold || f.classNow().Orphan == v1alpha1.OrphanPolicyHold:
		return fmt.Sprintf("The annotation %s on class %s holds this volume.", v1alpha1.OrphanPolicyAnnotation, pvspec.Last(spec).StorageClassName)
	case f.Sidecar.OrphanPolicy != v1alpha1.OrphanPolicyHold && spec.HeldAs != "" && status.Reason == v1alpha1.ReasonPolicyHold:
		// The cause is gone, or is a flag that only the sidecar can see.
		said, _, _ := strings.Cut(status.Message, ExplainHint)
		return said
	default:
		return ""
	}
}

func (f Facts) sharingCause() string {
	spec := &f.Intent.Spec
	if spec.DataSharing == v1alpha1.DataSharingNever {
		return cmp.Or(spec.DataSharingCause, f.classNow().Cause, "its class, its claim or the flags have changed")
	}
	return cmp.Or(spec.DataSharingCause, f.classNow().Cause, "its class was not checked when the volume was made")
}
