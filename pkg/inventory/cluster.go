package inventory

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Cluster is what was read of one cluster, live or from a file.
type Cluster struct {
	// Name is the context's or the file's.
	Name string
	// Server is empty for a file.
	Server string
	// ReadAt is when the list of PVs was begun, or saved.
	ReadAt time.Time

	// Intents has only the intents whose volume has no PV.
	PVs, Intents []*Reference
	// UsedClaims are the claims that a pod uses. It is nil if the pods were not read.
	UsedClaims sets.Set[types.NamespacedName]
	// Classes has the StorageClasses by name, if they were read.
	Classes map[string]Class
	// NotChecked has a sentence for each thing that could not be read.
	NotChecked []string
}

// Class is a StorageClass.
type Class struct {
	Driver     string
	Parameters map[string]string
}

// Reference is a PersistentVolume or an intent: something in a cluster that names a volume.
type Reference struct {
	Name string
	// UID is empty for a PV from a manifest.
	UID types.UID
	// ID has no handle if an intent does not know it yet, and is empty for a PV with no driver.
	ID volumeid.ID
	// Claim is the present claim, or else the last one.
	Claim   types.NamespacedName
	Class   string
	Bytes   int64
	Created time.Time
	// UnusedSince is when it lost its claim, if that is known.
	UnusedSince time.Time
	// Reason is what `status` says of the volume.
	Reason string

	// VolumeName is the name under which an intent asked for its volume.
	VolumeName string
	// MayNotExist marks an intent whose volume may never have been made, or may be gone.
	MayNotExist bool
	// Awaited marks an intent whose claim still waits for it.
	Awaited bool
	// Untracked marks an intent that the audit wrote. The audit records whatever the backend lists, so the volume
	// may be another cluster's.
	Untracked bool

	phase corev1.PersistentVolumePhase
	// claimed is true for a PV that has a claim, or may have.
	claimed bool
	// reserved is true for a PV that waits for a claim of one name.
	reserved bool
	// image is the name of the volume's RBD image, if the driver turns out to be ceph-csi.
	image           string
	diskType, scope string
}

// FromPV keeps what the report needs of a PV, and nothing that can be large.
func FromPV(pv *corev1.PersistentVolume) *Reference {
	ref := &Reference{
		Name: pv.Name, UID: pv.UID, ID: volumeid.Of(pv), Class: volumehelpers.GetPersistentVolumeClass(pv),
		Bytes: max(pv.Spec.Capacity.Storage().Value(), 0), Created: pv.CreationTimestamp.Time, phase: pv.Status.Phase,
	}
	var claimUID types.UID
	if claim := pv.Spec.ClaimRef; claim != nil {
		ref.Claim, claimUID = types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, claim.UID
	}
	// A new PV has its claim's UID before it has the phase Bound, and a manifest has no phase.
	ref.claimed = ref.phase != corev1.VolumeReleased && ref.phase != corev1.VolumeFailed && (ref.phase != corev1.VolumeAvailable || claimUID != "")
	ref.reserved = ref.Claim.Name != "" && claimUID == ""
	if changed := pv.Status.LastPhaseTransitionTime; changed != nil && !ref.claimed {
		ref.UnusedSince = changed.Time
	}

	var attributes map[string]string
	if source := pv.Spec.CSI; source != nil {
		attributes = source.VolumeAttributes
	} else if source := pv.Spec.RBD; source != nil {
		ref.ID = volumeid.ID{Driver: rbd.drivers[0], Handle: source.RBDImage} // Kubernetes no longer translates these.
	}
	ref.SetAttributes(attributes)
	if b := backendOf(ref.ID.Driver); b != nil && b.scope != nil {
		ref.scope = b.scope(pv, ref.ID.Handle)
	}
	return ref
}

// SetAttributes reads the disk's type and RBD image from the attributes that the driver gave the volume.
func (ref *Reference) SetAttributes(attributes map[string]string) {
	ref.image = volumeid.RBDImage(ref.ID.Handle, attributes)
	if b := backendOf(ref.ID.Driver); b != nil {
		ref.diskType = b.typeIn(attributes)
	}
}

// idIn returns the ID under which a backend would list the volume.
func (ref *Reference) idIn(b *backend) volumeid.ID {
	id := ref.ID
	id.Driver = b.drivers[0]
	if b == &rbd {
		id.Handle = ref.image
	}
	return id
}
