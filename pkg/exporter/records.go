package exporter

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// link is what ties an intent to a PersistentVolume: the handle or, until the
// intent has one, the name and claim of the request.
type link struct {
	driver, handle, name string
	claim                types.UID
}

func handleLink(driver, handle string) link {
	return link{driver: driver, handle: request.HandleKey(driver, handle)}
}

// intent is what a census needs of a VolumeProvisioningIntent.
type intent struct {
	group
	handle, volumeName string
	claim              types.UID
	origin             ledgerv1.Origin
	published, retains bool
	bytes              float64
	// since is the start of the phase. deleteAfter may be zero.
	created, since, deleteAfter time.Time
}

func trimIntent(object *ledgerv1.VolumeProvisioningIntent) *intent {
	spec, status := &object.Spec, &object.Status
	in := &intent{
		group:      group{driver: spec.Driver, phase: status.Phase, reason: status.Reason},
		handle:     spec.VolumeHandle,
		volumeName: spec.VolumeName,
		origin:     spec.Origin,
		published:  spec.Published != nil,
		retains:    spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain,
		bytes:      spec.Size.AsApproximateFloat64(),
		created:    object.CreationTimestamp.Time,
		since:      object.CreationTimestamp.Time,
	}
	if spec.Class != nil {
		in.class = spec.Class.Name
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

func (in *intent) link() link {
	if in.handle != "" {
		return handleLink(in.driver, in.handle)
	}
	return link{driver: in.driver, name: in.volumeName, claim: in.claim}
}

// volume is what a census needs of a PersistentVolume.
type volume struct {
	driver, handle, name string
	claim                types.UID
	// provisioned is false for a static volume, which never gets an intent.
	provisioned     bool
	touchedByLedger bool
	created         time.Time
	// doomedSince is zero unless the volume is Released with the policy Delete.
	doomedSince time.Time
}

func trimVolume(pv *corev1.PersistentVolume) *volume {
	v := &volume{
		name:        pv.Name,
		provisioned: pv.Annotations[storagehelpers.AnnDynamicallyProvisioned] != "",
		touchedByLedger: slices.ContainsFunc(pv.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == ledgerv1.FieldManager
		}),
		created: pv.CreationTimestamp.Time,
	}
	v.driver, v.handle = request.Handle(pv)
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

func (v *volume) links() []link {
	return []link{handleLink(v.driver, v.handle), {driver: v.driver, name: v.name, claim: v.claim}}
}

// claim is what a census needs of a PersistentVolumeClaim.
type claim struct {
	volumeName string
}

func trimClaim(pvc *corev1.PersistentVolumeClaim) *claim {
	return &claim{volumeName: pvc.Spec.VolumeName}
}
