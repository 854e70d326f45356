package volumes

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Volume is an intent with the state that package standing gives it. A PersistentVolume that has no intent is given a
// made-up one, with no UID.
type Volume struct {
	*standing.Intent
	*standing.State
	Facts *standing.Facts
	// PV is a PersistentVolume that names the volume, if one does.
	PV *standing.PV
}

func newVolume(volume *standing.Volume) Volume {
	v := Volume{Intent: volume.Intent, State: &volume.State, Facts: &volume.Facts, PV: volume.CurrentPV()}
	if v.PV == nil && len(volume.PVs) > 0 {
		v.PV = &volume.PVs[0]
	}
	return v
}

// ID identifies the volume on the backend. If the handle is not on the intent yet, it comes from the PersistentVolume.
func (v Volume) ID() volumeid.ID {
	if !v.Stage().HasHandle() && v.PV != nil {
		return volumeid.Of(v.PV.PersistentVolume)
	}
	return pvspec.ID(&v.Spec)
}

// HasIntent is false for a PersistentVolume that has no intent.
func (v Volume) HasIntent() bool { return v.UID != "" }

// Stage is how far the volume has come, going by its intent alone.
func (v Volume) Stage() standing.Stage { return v.Facts.Stage() }

// IsUnreadable reports whether the intent has a value that cannot be decoded.
func (v Volume) IsUnreadable() bool { return v.Unreadable != "" }

// Claimed reports whether a claim uses the volume or waits for it.
func (v Volume) Claimed() bool { return !v.Unused() && !v.IsUnreadable() }

// FollowsPV reports whether the intent follows a PersistentVolume that exists, whatever the phase of that is.
func (v Volume) FollowsPV() bool { return v.PV != nil && v.Phase == ledgerv1.PhaseBound }

// Released reports whether the volume's PersistentVolume has lost its claim.
func (v Volume) Released() bool { return v.FollowsPV() && v.PV.Released() && v.PV.ClaimUID() != "" }

// AwaitsReclaim reports whether the volume's PersistentVolume is Released or Failed and has the reclaim policy Delete.
// csi-provisioner would delete such a volume, or has failed to.
func (v Volume) AwaitsReclaim() bool {
	return v.FollowsPV() && v.PV.Released() && v.PV.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// DeletionPostponed reports whether a delay, a pause or a hold is all that keeps the volume. csi-provisioner and older
// sidecars would delete it.
func (v Volume) DeletionPostponed() bool {
	switch v.Reason {
	case ledgerv1.ReasonDeletionPaused:
		return true
	case ledgerv1.ReasonDeleting, ledgerv1.ReasonReleasedNotDeleted, ledgerv1.ReasonReclaimFailed, ledgerv1.ReasonNodeGone:
		return false
	default:
		return v.AwaitsReclaim()
	}
}

// InUseOrRetained reports whether the volume is in use or is retained on purpose.
func (v Volume) InUseOrRetained() bool {
	return !v.IsUnreadable() && (v.FollowsPV() && !v.AwaitsReclaim() && v.DueAt.IsZero() || v.Phase == ledgerv1.PhaseRetained)
}

// HasHold reports whether an operator or the sidecar holds the volume.
func (v Volume) HasHold() bool { return v.Spec.Hold || v.Reason.Held() }

// StateSince is when the volume came to its state, or now if that is unknown.
func (v Volume) StateSince() time.Time { return cmp.Or(v.Since, v.Facts.Now) }

// LastClaim is the claim that the PersistentVolume names, or else the last that the intent recorded.
func (v Volume) LastClaim() *ledgerv1.ClaimReference {
	if v.PV != nil && v.PV.Spec.ClaimRef != nil {
		ref := v.PV.Spec.ClaimRef
		return &ledgerv1.ClaimReference{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}
	}
	return pvspec.Last(&v.Spec).Claim
}

// ClaimName is the NAMESPACE/NAME of the last claim, or empty.
func (v Volume) ClaimName() string { return ClaimName(v.LastClaim()) }

// ClaimName is a claim's NAMESPACE/NAME, or empty for nil.
func ClaimName(claim *ledgerv1.ClaimReference) string {
	if claim == nil {
		return ""
	}
	return claim.Namespace + "/" + claim.Name
}

// ReservedFor is the claim for which a restored PersistentVolume is reserved, or nil.
func (v Volume) ReservedFor() *ledgerv1.ClaimReference {
	if !v.FollowsPV() || v.PV.Spec.ClaimRef == nil || v.PV.ClaimUID() != "" {
		return nil
	}
	return v.LastClaim()
}

// Meaning describes the volume's state in a sentence or two.
func (v Volume) Meaning() string {
	switch {
	case v.Reason != "":
		return cmp.Or(v.Facts.Meaning(v.Reason), v.Status.Message)
	case !v.FollowsPV():
		return "The request is recorded, and the volume may or may not exist yet."
	default:
		return fmt.Sprintf("PersistentVolume %s names the volume.", v.PV.Name)
	}
}

// DescribeFailure says which call failed and why.
func DescribeFailure(f *ledgerv1.Failure) string {
	if f.Code == "" {
		return fmt.Sprintf("%s failed: %s", f.Operation, f.Message)
	}
	return fmt.Sprintf("%s failed with %s: %s", f.Operation, f.Code, strings.TrimPrefix(f.Message, "rpc error: code = "+f.Code+" desc = "))
}
