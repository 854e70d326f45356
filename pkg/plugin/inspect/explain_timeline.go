package inspect

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// event is one line of a volume's timeline. Not every event has a known time.
type event struct {
	Time *metav1.Time `json:"time,omitempty"`
	What string       `json:"what"`
	// sortTime is what the timeline is sorted by. For an event with no time, it is the latest time of those added
	// before it.
	sortTime time.Time
}

// timeline is built in the usual order of events. That order decides between events of the same second.
type timeline []event

func (h *timeline) at(t time.Time, format string, args ...any) {
	entry := event{What: output.Line(fmt.Sprintf(format, args...))}
	if !t.IsZero() {
		entry.sortTime = t.Truncate(time.Second)
		entry.Time = &metav1.Time{Time: entry.sortTime}
	} else if len(*h) > 0 {
		entry.sortTime = slices.MaxFunc(*h, bySortTime).sortTime
	}
	*h = append(*h, entry)
}

func bySortTime(a, b event) int { return a.sortTime.Compare(b.sortTime) }

func (h *timeline) then(format string, args ...any) { h.at(time.Time{}, format, args...) }

func timelineOf(v volumes.Volume) timeline {
	var h timeline
	spec, status := v.Spec, v.Status
	h.at(spec.RecordedAt.Time, "%s", describeOrigin(spec))
	if v.Facts.HeldFor(ledgerv1.ReasonImported) {
		h.at(v.CreationTimestamp.Time, "This copy of the record was created.")
	}
	if first := status.FirstError; first != nil {
		h.at(first.Time.Time, "%s", volumes.DescribeFailure(first))
	}
	if volume := spec.Volume; volume != nil && volume.Defect != "" {
		h.then("The driver returned a volume that cannot serve the claim (%s).", standing.Defect(&spec))
	}
	h.addPV(v)
	if status.ClaimLostAt != nil {
		h.at(status.ClaimLostAt.Time, "The sidecar confirmed that the claim was deleted, or bound to another volume.")
	} else if v.Reason == ledgerv1.ReasonClaimGone {
		h.then("The claim was deleted, or bound to another volume.")
	}
	if last := status.LastError; last != nil && status.Attempts > 1 {
		h.at(last.Time.Time, "The latest of %d failed attempts: %s", status.Attempts, volumes.DescribeFailure(last))
	}
	if refused := status.RefusedOrder; refused != nil {
		h.at(refused.IssuedAt.Time, "An operator ordered %s, and the sidecar refused: %s", refused.Action, refused.Message)
	}
	if spec.Hold {
		h.then("An operator put it on hold.")
	}
	if order := spec.Order; order != nil {
		h.at(order.IssuedAt.Time, "An operator ordered %s.", order.Action)
	}
	if v.Stage().Deleting() {
		h.then("The sidecar began to delete the volume, so it cannot be restored.")
	}
	slices.SortStableFunc(h, bySortTime)
	return h
}

func describeOrigin(spec ledgerv1.IntentSpec) string {
	switch spec.Origin {
	case ledgerv1.OriginAudit:
		return "The audit found the volume on the backend, with no PersistentVolume and no intent."
	case ledgerv1.OriginAdopted:
		return "The ledger adopted the existing PersistentVolume " + spec.VolumeName + "."
	}
	sentence := fmt.Sprintf("Claim %s asked for a volume", volumes.ClaimName(spec.Claim))
	if spec.Class != nil {
		sentence += " of class " + spec.Class.Name
	}
	if source := spec.Source; source != nil {
		sentence += fmt.Sprintf(", filled from %s %s/%s", source.Kind, source.Namespace, source.Name)
	}
	if spec.SelectedNode != "" {
		sentence += ", for node " + spec.SelectedNode
	}
	return sentence + ", and the request was recorded."
}

func (h *timeline) addPV(v volumes.Volume) {
	pv, published := v.PV, v.Spec.Published
	if v.Stage().HadPV() && (pv == nil || pv.UID != published.UID) {
		var noticed time.Time
		if v.Status.Phase == ledgerv1.PhaseRetained || v.Status.Phase == ledgerv1.PhaseOrphaned && v.Spec.Order == nil {
			noticed = v.Since
		}
		h.then("The volume had PersistentVolume %s.", published.Name)
		h.at(noticed, "That PersistentVolume was deleted, under the reclaim policy %s.", v.Spec.ReclaimPolicy)
	}
	if pv == nil {
		return
	}
	h.at(pv.CreationTimestamp.Time, "PersistentVolume %s was created for the volume.", pv.Name)
	var changed time.Time
	if pv.Status.LastPhaseTransitionTime != nil {
		changed = pv.Status.LastPhaseTransitionTime.Time
	}
	switch {
	case v.ReservedFor() != nil:
		h.at(changed, "It was reserved for claim %s.", v.ClaimName())
	case pv.Released():
		h.at(changed, "Claim %s was deleted, which released the PersistentVolume.", v.ClaimName())
	case pv.Status.Phase == corev1.VolumeBound:
		h.at(changed, "It was bound to claim %s.", v.ClaimName())
	}
	if pv.DeletionTimestamp != nil {
		h.then("Someone asked for the PersistentVolume to be deleted.")
	}
}
