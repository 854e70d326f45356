package plugin

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// happening is one line of a volume's history. Not every fact has a time.
type happening struct {
	Time *metav1.Time `json:"time,omitempty"`
	What string       `json:"what"`
	// rank is the time, or for an entry with none the latest time before it.
	rank time.Time
}

// history is kept in the usual order of events, which settles ties between times of one second's precision.
type history []happening

func (h *history) at(t time.Time, format string, args ...any) {
	entry := happening{What: line(fmt.Sprintf(format, args...))}
	if !t.IsZero() {
		entry.rank = t.Truncate(time.Second)
		entry.Time = &metav1.Time{Time: entry.rank}
	} else if len(*h) > 0 {
		entry.rank = slices.MaxFunc(*h, byRank).rank
	}
	*h = append(*h, entry)
}

func byRank(a, b happening) int { return a.rank.Compare(b.rank) }

func (h *history) then(format string, args ...any) { h.at(time.Time{}, format, args...) }

func historyOf(r record) history {
	var h history
	spec, status := r.Spec, r.Status
	h.at(spec.RecordedAt.Time, "%s", beginning(spec))
	if r.facts.HeldFor(ledgerv1.ReasonImported) {
		h.at(r.CreationTimestamp.Time, "This copy of the record was created.")
	}
	if first := status.FirstError; first != nil {
		h.at(first.Time.Time, "%s", describeFailure(first))
	}
	if volume := spec.Volume; volume != nil && volume.Defect != "" {
		h.then("The driver returned a volume that cannot serve the claim (%s).", standing.Defect(&spec))
	}
	h.addPublication(r)
	if status.ClaimLostAt != nil {
		h.at(status.ClaimLostAt.Time, "The sidecar confirmed that the claim was deleted, or bound to another volume.")
	} else if r.Reason == ledgerv1.ReasonClaimGone {
		h.then("The claim was deleted, or bound to another volume.")
	}
	if last := status.LastError; last != nil && status.Attempts > 1 {
		h.at(last.Time.Time, "The latest of %d failed tries: %s", status.Attempts, describeFailure(last))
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
	if spec.Discarded {
		h.then("The sidecar began to delete the volume, so it cannot be restored.")
	}
	slices.SortStableFunc(h, byRank)
	return h
}

func beginning(spec ledgerv1.IntentSpec) string {
	switch spec.Origin {
	case ledgerv1.OriginAudit:
		return "The audit found the volume on the backend, with no PersistentVolume and no intent."
	case ledgerv1.OriginAdopted:
		return "The ledger took on the existing PersistentVolume " + spec.VolumeName + "."
	}
	sentence := fmt.Sprintf("Claim %s asked for a volume", nameOf(spec.Claim))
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

func (h *history) addPublication(r record) {
	pv, published := r.pv, r.Spec.Published
	if published != nil && (pv == nil || pv.UID != published.UID) {
		var noticed time.Time
		if r.Status.Phase == ledgerv1.PhaseRetained || r.Status.Phase == ledgerv1.PhaseOrphaned && r.Spec.Order == nil {
			noticed = r.Since
		}
		h.then("The volume had PersistentVolume %s.", published.Name)
		h.at(noticed, "That PersistentVolume was deleted, under the reclaim policy %s.", r.Spec.ReclaimPolicy)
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
	case r.reservation() != nil:
		h.at(changed, "It was reserved for claim %s.", r.claimName())
	case pv.Released():
		h.at(changed, "Claim %s was deleted, which released the PersistentVolume.", r.claimName())
	case pv.Status.Phase == corev1.VolumeBound:
		h.at(changed, "It was bound to claim %s.", r.claimName())
	}
	if pv.DeletionTimestamp != nil {
		h.then("Someone asked for the PersistentVolume to be deleted.")
	}
}
