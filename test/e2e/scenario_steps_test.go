package e2e_test

import (
	"fmt"

	"google.golang.org/grpc/codes"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const operator = "alice"

// standardClaim begins a claim of a new class whose orphans are deleted.
func (s *scenario) standardClaim(name string) harness.ClaimBuilder {
	s.t.Helper()
	return s.Claim(name, s.Class(name).Create())
}

// waitServing returns once the sidecar is past start-up, for which it needs the driver.
func (s *scenario) waitServing() {
	s.t.Helper()
	claim, _ := s.standardClaim("first").Bind()
	s.Delete(claim)
	s.WaitEmpty()
}

// bindAndWrite binds a claim and writes to its volume. It returns the volume's ID last.
func (s *scenario) bindAndWrite(b harness.ClaimBuilder) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, string) {
	s.t.Helper()
	claim, pv := b.BindAndFill()
	s.WaitIntent(claim, ledgerv1.PhaseBound)
	return claim, pv, pv.Spec.CSI.VolumeHandle
}

// holdCreate stores a claim whose first call stops in the driver. The returned function makes that call
// fail, so any later one was decided on after whatever the test has done meanwhile.
func (s *scenario) holdCreate(b harness.ClaimBuilder, stage sampledriver.Stage, code codes.Code) (claim *corev1.PersistentVolumeClaim, fail func()) {
	s.t.Helper()
	call := s.Driver.HoldNextCreate(stage)
	claim = b.Create()
	call.Wait(1)
	return claim, func() {
		s.t.Helper()
		s.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Name: harness.VolumeName(claim), Stage: stage, Code: code, Count: 1})
		call.Release()
	}
}

// orphanVolume deletes a claim while the driver makes its volume, and has that call answered Internal.
func (s *scenario) orphanVolume(b harness.ClaimBuilder) (*corev1.PersistentVolumeClaim, string) {
	s.t.Helper()
	claim, fail := s.holdCreate(b, sampledriver.AfterEffect, codes.Internal)
	volume := s.Driver.WaitVolumeOf(claim)
	s.DeleteAndWait(claim)
	fail()
	return claim, volume
}

// holdDeletion stops the next DeleteVolume in the driver. The returned function makes that call
// fail, so any later one was decided on after whatever the test has done meanwhile.
func (s *scenario) holdDeletion() (call harness.Rule, fail func()) {
	s.t.Helper()
	call = s.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume, Count: 1})
	return call, func() {
		s.t.Helper()
		fault := s.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Internal, Count: 1})
		call.Release()
		fault.Wait(1)
	}
}

// pvEdit shapes a PV that is made by hand.
type pvEdit = func(*corev1.PersistentVolume)

func hostPath(path string) pvEdit {
	return func(pv *corev1.PersistentVolume) {
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}
	}
}

func nfsPath(path string) pvEdit {
	return func(pv *corev1.PersistentVolume) {
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nfs.example.com", Path: path}}
	}
}

// reserve keeps the claims of other tests from taking a PV.
func (s *scenario) reserve(claimName string) pvEdit {
	return func(pv *corev1.PersistentVolume) {
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: s.Namespace, Name: claimName}
	}
}

// bindByHand makes a Retain PV and a new claim for it, and waits until they are bound.
func (s *scenario) bindByHand(claimName, handle string, edits ...pvEdit) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	s.t.Helper()
	pv := s.CreateStaticPV(claimName+"-by-hand", handle, append(edits, s.reserve(claimName))...)
	return s.claimOf(pv, claimName).Bind()
}

// claimOf begins a claim that asks for one PV, so that no provisioner serves it.
func (s *scenario) claimOf(pv *corev1.PersistentVolume, name string) harness.ClaimBuilder {
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: pv.Spec.StorageClassName}}
	return s.Claim(name, class).For(pv)
}

// denySidecarsPVs has admission refuse each PV of the driver that the sidecar creates.
func (s *scenario) denySidecarsPVs() (lift func()) {
	s.t.Helper()
	return s.Deny(admissionv1.Create, "persistentvolumes",
		fmt.Sprintf("object.spec.csi.driver == %q && request.userInfo.username.endsWith(%q)", s.DriverName, harness.SidecarAccount))
}
