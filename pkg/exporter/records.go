package exporter

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// link is what ties an intent to a PersistentVolume: the volume's ID or, until
// the intent has a handle, the name and claim of the request.
type link struct {
	id    volumeid.ID
	name  string
	claim types.UID
}

func (l link) ties(pv link) bool {
	if l.id.Handle != "" {
		return l.id.Same(pv.id)
	}
	return l.id.Driver == pv.id.Driver && l.name == pv.name && l.claim == pv.claim
}

// intent is what a census needs of a VolumeProvisioningIntent.
type intent struct {
	group
	link
	origin                           ledgerv1.Origin
	published, retains, exists, hold bool
	bytes                            float64
	// since is the start of the phase. deleteAfter may be zero.
	created, since, deleteAfter time.Time
}

func trimIntent(object *ledgerv1.VolumeProvisioningIntent) *intent {
	spec, status := &object.Spec, &object.Status
	in := &intent{
		group:     group{driver: spec.Driver, class: pvspec.Last(spec).StorageClassName, phase: status.Phase, reason: status.Reason},
		link:      link{id: pvspec.ID(spec), name: spec.VolumeName},
		exists:    standing.Exists(spec),
		hold:      spec.Hold,
		origin:    spec.Origin,
		published: spec.Published != nil,
		retains:   spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain,
		bytes:     spec.Size.AsApproximateFloat64(),
		created:   object.CreationTimestamp.Time,
		since:     object.CreationTimestamp.Time,
	}
	if object.Unreadable != "" {
		in.reason = ledgerv1.ReasonUnreadable
	}
	if spec.Claim != nil {
		in.claim = spec.Claim.UID
	}
	// An intent is Pending from its creation, however late its first status is written.
	if status.PhaseChangedAt != nil && status.Phase != ledgerv1.PhasePending {
		in.since = status.PhaseChangedAt.Time
	}
	if status.DeleteAfter != nil {
		in.deleteAfter = status.DeleteAfter.Time
	}
	return in
}

// volume is what a census needs of a PersistentVolume.
type volume struct {
	link
	// provisioned is false for a static volume, which needs no intent.
	provisioned     bool
	touchedByLedger bool
	created         time.Time
	// doomedSince is zero unless the volume is Released with the policy Delete.
	doomedSince time.Time
}

func trimVolume(pv *corev1.PersistentVolume) *volume {
	if pvspec.IsStandIn(pv) {
		return &volume{} // It is of no driver, so nothing counts it.
	}
	v := &volume{
		link:        link{id: volumeid.Of(pv), name: pv.Name},
		provisioned: pv.Annotations[pvspec.ProvisionedByAnnotation] != "",
		touchedByLedger: slices.ContainsFunc(pv.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == ledgerv1.FieldManager
		}),
		created: pv.CreationTimestamp.Time,
	}
	if pv.Spec.ClaimRef != nil {
		v.claim = pv.Spec.ClaimRef.UID
	}
	if pv.Status.Phase == corev1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		v.doomedSince = v.created
		if at := pv.Status.LastPhaseTransitionTime; at != nil {
			v.doomedSince = at.Time
		}
	}
	return v
}

// claim is what a census needs of a PersistentVolumeClaim.
type claim struct {
	volumeName string
}

func trimClaim(pvc *corev1.PersistentVolumeClaim) *claim {
	return &claim{volumeName: pvc.Spec.VolumeName}
}
