package harness

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// What csi-provisioner writes on a PV. The tests spell these out, so that they notice if the sidecar's own constants change.
const (
	ProvisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
	PVFinalizer             = "external-provisioner.volume.kubernetes.io/finalizer"
)

// CreateStaticPV stores a PV for a volume of the world's driver, named Name(short), as an administrator or a
// backup tool would. It has 1Gi, ReadWriteOnce, policy Retain and no class, unless an edit changes that.
func (w *World) CreateStaticPV(short, handle string, edits ...func(*corev1.PersistentVolume)) *corev1.PersistentVolume {
	w.t.Helper()
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name(short)},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: w.DriverName, VolumeHandle: handle}},
		},
	}
	for _, edit := range edits {
		edit(pv)
	}
	w.Create(pv)
	return pv
}

// PVReservedFor describes a PV named Name(short) that an administrator writes for one claim, which need
// not be stored yet. It has the policy Retain, and is not stored.
func (w *World) PVReservedFor(claim *corev1.PersistentVolumeClaim, short string, source corev1.PersistentVolumeSource) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name(short)},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               claim.Spec.Resources.Requests,
			AccessModes:            claim.Spec.AccessModes,
			StorageClassName:       *claim.Spec.StorageClassName,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: source,
		},
	}
}

// ProvisionedBy is the edit that names a PV's provisioner.
func ProvisionedBy(provisioner string) func(*corev1.PersistentVolume) {
	return func(pv *corev1.PersistentVolume) {
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, ProvisionedByAnnotation, provisioner)
	}
}

// UnderDelete is the edit that gives a PV the reclaim policy Delete.
func UnderDelete(pv *corev1.PersistentVolume) {
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
}

// Finalized is the edit that gives a PV the provisioner's finalizer.
func Finalized(pv *corev1.PersistentVolume) { pv.Finalizers = append(pv.Finalizers, PVFinalizer) }

// ZoneAffinity ties a PV to the nodes that have one value of a label.
func ZoneAffinity(key, zone string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
	}}}}
}

// A PVSource is a way for a static PV to reach a volume's data.
type PVSource func(*World, sampledriver.Volume) corev1.PersistentVolumeSource

// ViaHandle is the PVSource through the driver.
func ViaHandle(w *World, v sampledriver.Volume) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: w.DriverName, VolumeHandle: v.ID}}
}

// ViaHostPath is the PVSource to the volume's folder on a node.
func ViaHostPath(_ *World, v sampledriver.Volume) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: v.Folder}}
}

// ViaNFS is the PVSource to the volume's folder on a file server. Nothing in a test mounts it.
func ViaNFS(_ *World, v sampledriver.Volume) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "files.invalid", Path: v.Folder}}
}

// SetReclaimPolicy changes a PV's policy.
func (w *World) SetReclaimPolicy(pv *corev1.PersistentVolume, policy corev1.PersistentVolumeReclaimPolicy) {
	w.t.Helper()
	w.Update(pv, func() { pv.Spec.PersistentVolumeReclaimPolicy = policy })
}

// WaitReleased waits until the PV is Released, and refreshes it.
func (w *World) WaitReleased(pv *corev1.PersistentVolume) {
	w.t.Helper()
	w.WaitFor(pv, "is Released", func() bool { return pv.Status.Phase == corev1.VolumeReleased })
}

// DeleteRetained deletes a claim and its PV under the policy Retain, and returns the intent that is left.
func (w *World) DeleteRetained(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) *Intent {
	w.t.Helper()
	w.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	w.DeleteAndWait(claim, pv)
	return w.WaitVolumePhase(pv.Spec.CSI.VolumeHandle, ledgerv1.PhaseRetained)
}
