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

// otherProvisioner is the provisioner that has the driver before or after ours.
type otherProvisioner interface {
	// start takes the driver over, and with elected its lease too.
	start(elected bool)
	// serve returns once a stored claim is Bound.
	serve(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume
	// crashWhileServing kills the provisioner with the claim's volume made, and no PV for it.
	crashWhileServing(claim harness.ClaimBuilder) *corev1.PersistentVolumeClaim
	// retain changes a PV's policy, and returns once the PV has lost the provisioner's finalizer.
	retain(pv *corev1.PersistentVolume)
	stop()
}

// withEachOtherProvisioner runs a test against csi-provisioner, and against a simulation of it that needs no other project's binary.
func withEachOtherProvisioner(t *testing.T, test func(w world, other otherProvisioner)) {
	t.Helper()
	t.Parallel()
	t.Run("simulated", func(t *testing.T) {
		w := newWorld(t)
		w.StartDriver(sampledriver.Config{Capabilities: copying})
		test(w, simulated{w})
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
	stored, _ := u.sidecar.KillDuringCreate(claim)
	return stored
}

func (u *upstream) retain(pv *corev1.PersistentVolume) {
	u.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	u.WaitFinalizer(pv, harness.PVFinalizer, false)
}

func (u *upstream) stop() { u.sidecar.Kill() }

// simulated leaves by hand the traces that csi-provisioner would.
type simulated struct{ world }

func (s simulated) start(elected bool) {
	if elected {
		s.OtherProvisioner().TakeLease()
	}
}

// protectSource puts the finalizer on a clone's source.
func (s simulated) protectSource(claim *corev1.PersistentVolumeClaim) {
	if from := claim.Spec.DataSource; from != nil {
		source := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: from.Name}}
		s.Update(source, func() { controllerutil.AddFinalizer(source, upstreamCloneFinalizer) })
	}
}

// serve sends no event, so that each test shows that the Lease or a PV alone is sign enough of another provisioner.
func (s simulated) serve(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	s.protectSource(claim)
	s.OtherProvisioner().CreatePV(claim)
	return s.WaitBound(claim)
}

func (s simulated) crashWhileServing(claim harness.ClaimBuilder) *corev1.PersistentVolumeClaim {
	stored := claim.Create()
	s.protectSource(stored)
	s.OtherProvisioner().CreateVolume(stored)
	return stored
}

func (s simulated) retain(pv *corev1.PersistentVolume) {
	s.Update(pv, func() {
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		controllerutil.RemoveFinalizer(pv, harness.PVFinalizer)
	})
}

func (simulated) stop() {}
