package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const provisionerAnnotation = "volume.kubernetes.io/storage-provisioner"

// seedBound leaves n Bound claims of the run's driver as csi-provisioner would, with no sidecar's help.
func (r *run) seedBound(n int) {
	claims := r.createClaims(n, r.plain)
	r.inParallel(n, func(ctx context.Context, i int) error {
		name := harness.VolumeName(claims[i])
		volume, err := r.Driver.InsertVolume(sampledriver.Volume{Name: name})
		if err != nil {
			return err
		}
		return r.Cluster.Client.Create(ctx, provisioned(claims[i], name, r.DriverName, volume.ID))
	})
	r.await("the seeded claims are Bound", n, r.bound)
}

// seedOtherDriver stores n claims and PVs of another driver that name each other, in two requests
// for each. They are in SystemNamespace, which the run does not watch.
func (r *run) seedOtherDriver(n int) {
	const driver = "neighbour.example.com"
	r.inParallel(n, func(ctx context.Context, i int) error {
		claim := r.otherDriversClaim(i).Annotate(provisionerAnnotation, driver).Annotate("pv.kubernetes.io/bind-completed", "yes").Object()
		name := "pvc-" + string(uuid.NewUUID())
		claim.Spec.VolumeName = name
		if err := r.Cluster.Client.Create(ctx, claim); err != nil {
			return err
		}
		return r.Cluster.Client.Create(ctx, provisioned(claim, name, driver, "volume-of-"+name))
	})
}

// otherDriversClaim gives names that sort as their numbers do.
func (r *run) otherDriversClaim(i int) harness.ClaimBuilder {
	return r.plain(fmt.Sprintf("neighbour-%06d", i)).With(func(claim *corev1.PersistentVolumeClaim) { claim.Namespace = harness.SystemNamespace })
}

func provisioned(claim *corev1.PersistentVolumeClaim, name, driver, handle string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{harness.ProvisionedByAnnotation: driver}, Finalizers: []string{harness.PVFinalizer}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              *claim.Spec.StorageClassName,
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:                      &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: handle}},
		},
	}
}
