package dropin_test

import (
	"fmt"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// What csi-provisioner writes.
const (
	provisionedBy          = "pv.kubernetes.io/provisioned-by"
	volumeFinalizer        = "external-provisioner.volume.kubernetes.io/finalizer"
	upstreamCloneFinalizer = "provisioner.storage.kubernetes.io/cloning-protection"
)

// rival is the provisioner that has the driver before or after ours.
type rival interface {
	// start takes the driver over, and with elected its lease too.
	start(elected bool)
	// serve returns once a stored claim is Bound.
	serve(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume
	// crashWhileServing ends the rival with the claim's volume made, and no PV for it.
	crashWhileServing(claim harness.ClaimBuilder) *corev1.PersistentVolumeClaim
	// retain changes a PV's policy, and returns once nothing holds the PV for the rival.
	retain(pv *corev1.PersistentVolume)
	stop()
}

// withEachRival runs a test against csi-provisioner, and against a stand-in that needs no other project's binary.
func withEachRival(t *testing.T, test func(w world, r rival)) {
	t.Helper()
	t.Parallel()
	t.Run("stand-in", func(t *testing.T) {
		w := newWorld(t)
		w.StartDriver(sampledriver.Config{Capabilities: copying})
		test(w, standIn{w})
	})
	t.Run("upstream", func(t *testing.T) {
		binary := harness.UpstreamProvisioner.Path(t)
		w := newWorld(t)
		w.StartDriver(sampledriver.Config{Capabilities: copying})
		test(w, &upstream{world: w, binary: binary})
	})
}

// electionFlags give a lease that is quick to take over, yet outlasts the pauses of a loaded machine.
func electionFlags(elected bool) []string {
	return []string{
		fmt.Sprint("--leader-election=", elected),
		"--leader-election-lease-duration=6s", "--leader-election-renew-deadline=5s", "--leader-election-retry-period=500ms",
	}
}

type upstream struct {
	world
	binary  string
	sidecar *harness.Sidecar
}

func (u *upstream) start(elected bool) {
	u.sidecar = u.StartSidecarWith(harness.SidecarOptions{Binary: u.binary, Flags: electionFlags(elected)})
}

func (u *upstream) serve(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return u.WaitBound(claim)
}

func (u *upstream) crashWhileServing(claim harness.ClaimBuilder) *corev1.PersistentVolumeClaim {
	return crashDuring(u.Driver, u.sidecar, claim)
}

func (u *upstream) retain(pv *corev1.PersistentVolume) {
	u.Update(pv, func() { pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain })
	u.waitFinalizer(pv, volumeFinalizer, false)
}

func (u *upstream) stop() { u.sidecar.Kill() }

// standIn leaves by hand the traces that csi-provisioner would.
type standIn struct{ world }

func (s standIn) start(elected bool) {
	if !elected {
		return
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: strings.ReplaceAll(s.DriverName, ".", "-")}}
	s.Update(lease, func() {
		now := metav1.NowMicro()
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("old-provisioner"), new(int32(1))
		lease.Spec.AcquireTime, lease.Spec.RenewTime = &now, &now
	})
}

// createVolume is idempotent by name, as the driver is.
func (s standIn) createVolume(claim *corev1.PersistentVolumeClaim) sampledriver.Volume {
	for _, volume := range s.Driver.Volumes() {
		if volume.Name == harness.VolumeName(claim) {
			return volume
		}
	}
	wanted := sampledriver.Volume{Name: harness.VolumeName(claim), Size: claim.Spec.Resources.Requests.Storage().Value()}
	if from := claim.Spec.DataSource; from != nil {
		source := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: from.Name}}
		wanted.Source.VolumeID = handle(s.WaitBound(source))
		s.Update(source, func() { controllerutil.AddFinalizer(source, upstreamCloneFinalizer) })
	}
	volume, err := s.Driver.PlantVolume(wanted)
	s.must(err)
	return volume
}

func (s standIn) serve(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	volume := s.createVolume(claim)
	s.CreateStaticPV("", volume.ID, s.asProvisioned, func(pv *corev1.PersistentVolume) {
		pv.Name, pv.Spec.StorageClassName = volume.Name, *claim.Spec.StorageClassName
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	})
	return s.WaitBound(claim)
}

func (s standIn) crashWhileServing(claim harness.ClaimBuilder) *corev1.PersistentVolumeClaim {
	stored := claim.Create()
	s.createVolume(stored)
	return stored
}

func (s standIn) retain(pv *corev1.PersistentVolume) {
	s.Update(pv, func() {
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		controllerutil.RemoveFinalizer(pv, volumeFinalizer)
	})
}

func (standIn) stop() {}

// asProvisioned makes a static PV look like one of csi-provisioner's.
func (w world) asProvisioned(pv *corev1.PersistentVolume) {
	pv.Annotations, pv.Finalizers = map[string]string{provisionedBy: w.DriverName}, []string{volumeFinalizer}
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
}
