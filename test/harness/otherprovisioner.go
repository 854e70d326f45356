package harness

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// OtherProvisioner does by hand what csi-provisioner does after a rollback, and leaves the same traces.
// No sidecar may be running, and the driver may have no call in progress.
type OtherProvisioner struct{ world *World }

// OtherProvisioner returns the simulated one for the world's driver.
func (w *World) OtherProvisioner() OtherProvisioner { return OtherProvisioner{w} }

// TakeLease writes the driver's Lease, as a provisioner with --leader-election does. The term is one second.
func (o OtherProvisioner) TakeLease() {
	w := o.world
	w.t.Helper()
	lease := w.Lease()
	_, err := controllerutil.CreateOrUpdate(w.context(), w.Cluster.Client, lease, func() error {
		now := metav1.NowMicro()
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("other-provisioner"), new(int32(1))
		lease.Spec.AcquireTime, lease.Spec.RenewTime = &now, &now
		return nil
	})
	w.Must(err)
}

// CreateVolume finds or makes a claim's volume, as the CSI call does. The claim's source, if it has one, must be another claim.
func (o OtherProvisioner) CreateVolume(claim *corev1.PersistentVolumeClaim) sampledriver.Volume {
	w := o.world
	w.t.Helper()
	if volume, found := w.Driver.VolumeNamed(VolumeName(claim)); found {
		return volume
	}
	volume := sampledriver.Volume{Name: VolumeName(claim), Size: claim.Spec.Resources.Requests.Storage().Value()}
	if from := claim.Spec.DataSource; from != nil {
		source := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: from.Name}}
		volume.Source.VolumeID = w.WaitBound(source).Spec.CSI.VolumeHandle
	}
	return w.Driver.AddVolume(volume)
}

// CreatePV gives a claim its volume and its PV, but no event. It does not wait for the binder.
func (o OtherProvisioner) CreatePV(claim *corev1.PersistentVolumeClaim) {
	w := o.world
	w.t.Helper()
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: *claim.Spec.StorageClassName}}
	w.Refresh(class)
	pv := w.PVReservedFor(claim, "", ViaHandle(w, o.CreateVolume(claim)))
	pv.ObjectMeta = metav1.ObjectMeta{
		Name:       VolumeName(claim),
		Finalizers: []string{PVFinalizer},
		Annotations: map[string]string{
			ProvisionedByAnnotation:                                      w.DriverName,
			"volume.kubernetes.io/provisioner-deletion-secret-name":      class.Parameters["csi.storage.k8s.io/provisioner-secret-name"],
			"volume.kubernetes.io/provisioner-deletion-secret-namespace": class.Parameters["csi.storage.k8s.io/provisioner-secret-namespace"],
		},
	}
	pv.Spec.PersistentVolumeReclaimPolicy = *class.ReclaimPolicy
	w.Create(pv)
}

// Serve is CreatePV and the event that follows it. It does nothing for a claim that has its PV already.
func (o OtherProvisioner) Serve(claim *corev1.PersistentVolumeClaim) {
	w := o.world
	w.t.Helper()
	name := VolumeName(claim)
	if w.Exists(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}) {
		return
	}
	o.CreatePV(claim)
	w.Create(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: claim.Namespace, GenerateName: claim.Name + "."},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		Source:         corev1.EventSource{Component: w.DriverName + "_other-provisioner"},
		Type:           corev1.EventTypeNormal, Reason: "ProvisioningSucceeded", Message: "Successfully provisioned volume " + name,
		FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(), Count: 1,
	})
}

// Remove waits until a PV is Released, and deletes it: under the policy Delete with its volume, and
// under Retain without, as when an administrator deletes it.
func (o OtherProvisioner) Remove(pv *corev1.PersistentVolume) {
	w := o.world
	w.t.Helper()
	w.WaitReleased(pv)
	if pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		w.Must(w.Driver.RemoveVolume(pv.Spec.CSI.VolumeHandle))
	}
	w.Must(client.IgnoreNotFound(w.Cluster.Client.Delete(w.context(), pv)))
	w.StripFinalizers(pv)
	w.WaitGone(pv)
}
