package harness

import (
	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// CreateSnapshot has the sample driver snapshot a claim's volume, and stores the ready VolumeSnapshot
// and content that the snapshot controller would. They carry no finalizers, and deleting them tells
// the driver nothing. The cluster needs the snapshot CRDs.
func (w *World) CreateSnapshot(name string, source *corev1.PersistentVolumeClaim) (*snapshotv1.VolumeSnapshot, *snapshotv1.VolumeSnapshotContent) {
	w.t.Helper()
	pv := w.WaitBound(source)
	taken, err := w.Driver.InsertSnapshot(sampledriver.Snapshot{VolumeID: pv.Spec.CSI.VolumeHandle})
	w.Must(err)
	size := pv.Spec.Capacity.Storage().Value()

	snapshot := &snapshotv1.VolumeSnapshot{
		ObjectMeta: metav1.ObjectMeta{Namespace: source.Namespace, Name: name},
		Spec:       snapshotv1.VolumeSnapshotSpec{Source: snapshotv1.VolumeSnapshotSource{PersistentVolumeClaimName: new(source.Name)}},
	}
	w.Create(snapshot)
	content := &snapshotv1.VolumeSnapshotContent{
		ObjectMeta: metav1.ObjectMeta{Name: "snapcontent-" + string(snapshot.UID)},
		Spec: snapshotv1.VolumeSnapshotContentSpec{
			VolumeSnapshotRef: corev1.ObjectReference{Namespace: snapshot.Namespace, Name: name, UID: snapshot.UID},
			Driver:            w.DriverName,
			DeletionPolicy:    snapshotv1.VolumeSnapshotContentDelete,
			Source:            snapshotv1.VolumeSnapshotContentSource{VolumeHandle: new(pv.Spec.CSI.VolumeHandle)},
			SourceVolumeMode:  pv.Spec.VolumeMode,
		},
	}
	w.Create(content)
	w.UpdateStatus(content, func() {
		content.Status = &snapshotv1.VolumeSnapshotContentStatus{
			SnapshotHandle: new(taken.ID), ReadyToUse: new(true), RestoreSize: &size,
		}
	})
	w.UpdateStatus(snapshot, func() {
		snapshot.Status = &snapshotv1.VolumeSnapshotStatus{
			BoundVolumeSnapshotContentName: new(content.Name), ReadyToUse: new(true), RestoreSize: resource.NewQuantity(size, resource.BinarySI),
		}
	})
	return snapshot, content
}
