package plugin

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// record is an intent, with the one judgement of its volume.
type record struct {
	*intent
	*standing.State
	facts *standing.Facts
	// pv is a PersistentVolume that names the volume, if one does.
	pv *standing.PV
}

func newRecord(volume *standing.Volume) record {
	r := record{intent: volume.Intent, State: &volume.State, facts: &volume.Facts, pv: volume.ServedBy()}
	if r.pv == nil && len(volume.Holders) > 0 {
		r.pv = &volume.Holders[0]
	}
	return r
}

// id is known from the PersistentVolume before the handle is on the intent.
func (r record) id() volumeid.ID {
	if r.Spec.VolumeHandle == "" && r.pv != nil {
		return volumeid.Of(r.pv.PersistentVolume)
	}
	return pvspec.ID(&r.Spec)
}

// hasIntent is false for a PersistentVolume that no intent follows.
func (r record) hasIntent() bool { return r.UID != "" }

func (r record) unreadable() bool { return r.Unreadable != "" }

// inService reports a volume that is in use or on its way to a claim.
func (r record) inService() bool { return !r.Unused() && !r.unreadable() }

// bound reports a volume that is its PersistentVolume's business.
func (r record) bound() bool { return r.pv != nil && r.Phase == ledgerv1.PhaseBound }

// released reports one whose PersistentVolume has lost its claim.
func (r record) released() bool { return r.bound() && r.pv.Released() && r.pv.ClaimUID() != "" }

// reclaimed reports one that a provisioner with no ledger would delete, or has failed to.
func (r record) reclaimed() bool {
	return r.bound() && r.pv.Released() && r.pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// waits reports a volume that only this release's sidecar would keep.
func (r record) waits() bool {
	switch r.Reason {
	case ledgerv1.ReasonDeletionPaused:
		return true
	case ledgerv1.ReasonDeleting, ledgerv1.ReasonReleasedNotDeleted, ledgerv1.ReasonReclaimFailed, ledgerv1.ReasonNodeGone:
		return false
	default:
		return r.reclaimed()
	}
}

// settled reports a volume that is in use, or is kept on purpose.
func (r record) settled() bool {
	return !r.unreadable() && (r.bound() && !r.reclaimed() && r.DueAt.IsZero() || r.Phase == ledgerv1.PhaseRetained)
}

func (r record) held() bool { return r.Spec.Hold || r.Reason.Held() }

func (r record) since() time.Time { return cmp.Or(r.Since, r.facts.Now) }

// lastClaim is the one that the PersistentVolume names, or else the last that the intent saw.
func (r record) lastClaim() *ledgerv1.ClaimReference {
	if r.pv != nil && r.pv.Spec.ClaimRef != nil {
		ref := r.pv.Spec.ClaimRef
		return &ledgerv1.ClaimReference{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}
	}
	return pvspec.Last(&r.Spec).Claim
}

func (r record) claimName() string { return nameOf(r.lastClaim()) }

func nameOf(claim *ledgerv1.ClaimReference) string {
	if claim == nil {
		return ""
	}
	return claim.Namespace + "/" + claim.Name
}

// reservation is the claim that a restored PersistentVolume waits for, or nil.
func (r record) reservation() *ledgerv1.ClaimReference {
	if !r.bound() || r.pv.Spec.ClaimRef == nil || r.pv.ClaimUID() != "" {
		return nil
	}
	return r.lastClaim()
}

// needsHandle reports an intent whose request is not replayed even on an
// order, because the answer could be a volume that is or was in use.
func (r record) needsHandle() bool {
	return r.Spec.VolumeHandle == "" && (r.facts.HeldFor(ledgerv1.ReasonPossibleDuplicate) || r.facts.HeldFor(ledgerv1.ReasonPersistentVolumeLost))
}
