package standing

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Intent is short for the ledger's record of a volume.
type Intent = v1alpha1.VolumeProvisioningIntent

const (
	// restoreGap is how long after its recording an intent must have been created
	// to count as a restored copy. It allows for throttling.
	restoreGap         = 2 * time.Minute
	veleroRestoreLabel = "velero.io/restore-name"
)

// Imported reports whether an intent comes from another cluster or from a backup.
func Imported(intent *Intent, clusterID types.UID) bool {
	return intent.Spec.ClusterID != clusterID || intent.Spec.HeldAs == v1alpha1.ReasonImported ||
		metav1.HasLabel(intent.ObjectMeta, veleroRestoreLabel) ||
		intent.CreationTimestamp.Sub(intent.Spec.RecordedAt.Time) > restoreGap ||
		StageOf(intent).Open() && CreatedByOthers(intent)
}

// CreatedByOthers detects a restored copy however quickly it was restored: the
// managed fields show who wrote spec.recordedAt.
func CreatedByOthers(intent *Intent) bool {
	return slices.ContainsFunc(intent.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != v1alpha1.FieldManager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:recordedAt"`))
	})
}

// NamedAfterVolume reports whether an intent is named like its volume, with no suffix. CreateVolume
// is called only for such an intent, so two intents never call for one volume name.
func NamedAfterVolume(intent *Intent) bool { return intent.Name == intent.Spec.VolumeName }

// Follows reports whether a PV is the one that an intent follows.
func Follows(intent *Intent, pv PV) bool {
	return intent.Spec.Published != nil && intent.Spec.Published.UID == pv.UID
}

// SameNode is false for another node's copy of a request, which may have the
// handle of a volume on this node and yet be another volume.
func SameNode(intent *Intent, node string) bool {
	return intent.Spec.Node == node || StageOf(intent).HadPV() || NamedAfterVolume(intent)
}

// Tracked is false for a volume that the audit found, and that no operator has acted on.
// Such an intent is closed if another has its volume, and never stops a deletion.
func Tracked(intent *Intent) bool {
	spec := &intent.Spec
	return spec.Origin != v1alpha1.OriginAudit || StageOf(intent) != StageFound || spec.Hold || spec.Order != nil
}

// Ordered reports whether an operator has ordered an action on this very object.
func Ordered(intent *Intent, action v1alpha1.Action) bool {
	order := intent.Spec.Order
	return order != nil && order.Action == action && order.IntentUID == intent.UID
}

// OpenOrder returns the order to delete or restore that the sidecar has yet to finish, or nil.
func OpenOrder(intent *Intent) *v1alpha1.Order {
	if Ordered(intent, v1alpha1.ActionDelete) || Ordered(intent, v1alpha1.ActionRestore) {
		return intent.Spec.Order
	}
	return nil
}

// OrderCovers reports whether an intent's order was given for a PV as it is now: Released
// by the claim that the operator saw.
func OrderCovers(intent *Intent, pv PV) bool {
	order := OpenOrder(intent)
	return order != nil && Follows(intent, pv) && !pv.OtherNode && pv.Released() && order.ClaimUID != "" && order.ClaimUID == pv.ClaimUID()
}

// Unusable reports whether the driver's volume cannot serve its claim.
func Unusable(spec *v1alpha1.IntentSpec) bool { return spec.Volume != nil && spec.Volume.Defect != "" }

// Defect says what makes a volume unusable.
func Defect(spec *v1alpha1.IntentSpec) string {
	if spec.Volume.Defect == v1alpha1.DefectTooSmall && spec.Request != nil {
		return fmt.Sprintf("%s: it has %s, and the claim asked for %s", spec.Volume.Defect, &spec.Size, resource.NewQuantity(spec.Request.RequiredBytes, resource.BinarySI))
	}
	return string(spec.Volume.Defect)
}

// PVName is the name of the PV that an intent has, had or is about to get.
func PVName(intent *Intent) string {
	switch {
	case Ordered(intent, v1alpha1.ActionRestore):
		return intent.Name
	case StageOf(intent).HadPV():
		return intent.Spec.Published.Name
	default:
		return intent.Spec.VolumeName
	}
}

// Identifiers are the names and IDs by which a PV can refer to an open intent's volume. See volumeid.Mentions.
func Identifiers(intent *Intent) []string {
	if !StageOf(intent).Open() {
		return nil
	}
	return volumeid.Words(intent.Spec.VolumeName, intent.Spec.VolumeHandle)
}

// CleaningUp reports whether an intent is an orphan that is still replayed, or is to be deleted.
// One that a pause keeps is not, or the pause would come to stop new claims.
func CleaningUp(intent *Intent) bool {
	status := &intent.Status
	return StageOf(intent).Open() && status.Phase == v1alpha1.PhaseOrphaned && status.Reason != v1alpha1.ReasonDeletionPaused &&
		(!status.Reason.Held() || status.ResolveBy != nil)
}
