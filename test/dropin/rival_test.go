package dropin_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// upstreamCloneFinalizer is what csi-provisioner puts on the source of a clone.
const upstreamCloneFinalizer = "provisioner.storage.kubernetes.io/cloning-protection"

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
	stored, _ := u.sidecar.DieCreating(claim)
	return stored
}

func (u *upstream) retain(pv *corev1.PersistentVolume) {
	u.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	u.WaitFinalizer(pv, harness.PVFinalizer, false)
}

func (u *upstream) stop() { u.sidecar.Kill() }

// standIn leaves by hand the traces that csi-provisioner would.
type standIn struct{ world }

func (s standIn) start(elected bool) {
	if elected {
		s.OtherProvisioner().TakeLease()
	}
}

// protectSource puts the finalizer on a clone's source.
func (s standIn) protectSource(claim *corev1.PersistentVolumeClaim) {
	if from := claim.Spec.DataSource; from != nil {
		source := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: from.Name}}
		s.Update(source, func() { controllerutil.AddFinalizer(source, upstreamCloneFinalizer) })
	}
}

// serve sends no event, so that each test shows that the Lease or a PV alone is sign enough of another provisioner.
func (s standIn) serve(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	s.protectSource(claim)
	s.OtherProvisioner().CreatePV(claim)
	return s.WaitBound(claim)
}

func (s standIn) crashWhileServing(claim harness.ClaimBuilder) *corev1.PersistentVolumeClaim {
	stored := claim.Create()
	s.protectSource(stored)
	s.OtherProvisioner().CreateVolume(stored)
	return stored
}

func (s standIn) retain(pv *corev1.PersistentVolume) {
	s.Update(pv, func() {
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		controllerutil.RemoveFinalizer(pv, harness.PVFinalizer)
	})
}

func (standIn) stop() {}
