package harness

import (
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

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

// A Route is a way for a PV that is made by hand to lead to a volume's data.
type Route func(*World, sampledriver.Volume) corev1.PersistentVolumeSource

// ViaHandle is the Route through the driver.
func ViaHandle(w *World, v sampledriver.Volume) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: w.DriverName, VolumeHandle: v.ID}}
}

// ViaHostPath is the Route to the volume's folder on a node.
func ViaHostPath(_ *World, v sampledriver.Volume) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: v.Folder}}
}

// ViaNFS is the Route to the volume's folder on a file server. Nothing in a test mounts it.
func ViaNFS(_ *World, v sampledriver.Volume) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "files.invalid", Path: v.Folder}}
}

// OtherProvisioner does by hand what csi-provisioner does after a rollback, and leaves the same traces.
// No sidecar may be running, and the driver may have no call in progress.
type OtherProvisioner struct{ world *World }

// OtherProvisioner returns the stand-in for the world's driver.
func (w *World) OtherProvisioner() OtherProvisioner { return OtherProvisioner{w} }

// TakeLease writes the driver's Lease, as a provisioner with --leader-election does. The term is one second.
func (o OtherProvisioner) TakeLease() {
	w := o.world
	w.t.Helper()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: SystemNamespace, Name: strings.ReplaceAll(w.DriverName, ".", "-")}}
	_, err := controllerutil.CreateOrUpdate(w.context(), w.Cluster.Client, lease, func() error {
		now := metav1.NowMicro()
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("other-provisioner"), new(int32(1))
		lease.Spec.AcquireTime, lease.Spec.RenewTime = &now, &now
		return nil
	})
	must(w.t, err)
}

// Serve gives a claim its volume, PV and event, unless it has the PV already. It does not wait for the binder.
func (o OtherProvisioner) Serve(claim *corev1.PersistentVolumeClaim) {
	w := o.world
	w.t.Helper()
	name := VolumeName(claim)
	if w.Exists(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}) {
		return
	}
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: *claim.Spec.StorageClassName}}
	w.Refresh(class)
	pv := w.PVReservedFor(claim, "", ViaHandle(w, o.volumeNamed(name)))
	pv.ObjectMeta = metav1.ObjectMeta{
		Name:       name,
		Finalizers: []string{"external-provisioner.volume.kubernetes.io/finalizer"},
		Annotations: map[string]string{
			"pv.kubernetes.io/provisioned-by":                            w.DriverName,
			"volume.kubernetes.io/provisioner-deletion-secret-name":      class.Parameters["csi.storage.k8s.io/provisioner-secret-name"],
			"volume.kubernetes.io/provisioner-deletion-secret-namespace": class.Parameters["csi.storage.k8s.io/provisioner-secret-namespace"],
		},
	}
	pv.Spec.PersistentVolumeReclaimPolicy = *class.ReclaimPolicy
	w.Create(pv)
	w.Create(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: claim.Namespace, GenerateName: claim.Name + "."},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		Source:         corev1.EventSource{Component: w.DriverName + "_other-provisioner"},
		Type:           corev1.EventTypeNormal, Reason: "ProvisioningSucceeded", Message: "Successfully provisioned volume " + name,
		FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(), Count: 1,
	})
}

// volumeNamed finds or makes a volume, as CreateVolume does.
func (o OtherProvisioner) volumeNamed(name string) sampledriver.Volume {
	w := o.world
	w.t.Helper()
	volumes := w.Driver.Volumes()
	if i := slices.IndexFunc(volumes, func(v sampledriver.Volume) bool { return v.Name == name }); i >= 0 {
		return volumes[i]
	}
	volume, err := w.Driver.PlantVolume(sampledriver.Volume{Name: name})
	must(w.t, err)
	return volume
}

// Remove waits until a PV is Released, and sees it off: under the policy Delete with its volume, and
// under Retain without, as when an administrator deletes it.
func (o OtherProvisioner) Remove(pv *corev1.PersistentVolume) {
	w := o.world
	w.t.Helper()
	w.WaitFor(pv, "is Released", func() bool { return pv.Status.Phase == corev1.VolumeReleased })
	if pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		must(w.t, w.Driver.RemoveVolume(pv.Spec.CSI.VolumeHandle))
	}
	must(w.t, client.IgnoreNotFound(w.Cluster.Client.Delete(w.context(), pv)))
	w.StripFinalizers(pv)
	w.WaitGone(pv)
}
