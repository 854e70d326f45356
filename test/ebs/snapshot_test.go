package ebs_test

import (
	"testing"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSnapshotRestore(t *testing.T) {
	withEachProvisioner(t, func(w *world) {
		class := w.Class("standard").Create()
		_, source := w.Claim("source", class).Bind()
		snapshotID := w.ec2.createSnapshot(handle(source))
		snapshot := w.importSnapshot(snapshotID)
		_, restored := w.Claim("restored", class).RestoreOf(snapshot).Bind()

		w.DeleteAndWait(w.interrupt(w.Claim("abandoned", class).RestoreOf(snapshot)))
		w.startSidecar()

		volumes := w.wantOutcome(outcomes{ours: {bound: 2}, upstream: {bound: 2, leaked: 1}})
		for id, want := range map[string]string{handle(source): "", handle(restored): snapshotID} {
			if got := volumes[id].SnapshotID; got != want {
				w.t.Errorf("volume %s is from snapshot %q, want %q", id, got, want)
			}
		}
	})
}

// importSnapshot stores a pre-provisioned VolumeSnapshot, as ready as the snapshot controller would leave it.
func (w *world) importSnapshot(id string) *snapshotv1.VolumeSnapshot {
	w.t.Helper()
	meta := metav1.ObjectMeta{Namespace: w.Namespace, Name: id}
	snapshot := &snapshotv1.VolumeSnapshot{ObjectMeta: meta}
	snapshot.Spec.Source.VolumeSnapshotContentName = &id
	w.Create(snapshot)
	content := &snapshotv1.VolumeSnapshotContent{ObjectMeta: metav1.ObjectMeta{Name: id}, Spec: snapshotv1.VolumeSnapshotContentSpec{
		Driver: driverName, DeletionPolicy: snapshotv1.VolumeSnapshotContentRetain,
		Source:            snapshotv1.VolumeSnapshotContentSource{SnapshotHandle: &id},
		VolumeSnapshotRef: corev1.ObjectReference{Namespace: w.Namespace, Name: id, UID: snapshot.UID},
	}}
	w.Create(content)
	w.UpdateStatus(content, func() {
		content.Status = &snapshotv1.VolumeSnapshotContentStatus{SnapshotHandle: &id, ReadyToUse: new(true)}
	})
	w.UpdateStatus(snapshot, func() {
		snapshot.Status = &snapshotv1.VolumeSnapshotStatus{BoundVolumeSnapshotContentName: &id, ReadyToUse: new(true)}
	})
	return snapshot
}
