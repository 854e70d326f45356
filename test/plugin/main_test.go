// Package plugin_test runs the plugin's binary as an operator would, against a real control plane and sidecar, and
// checks what is left on the backend.
package plugin_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	holdPolicy = "--orphan-policy=Hold"
	audit      = "--audit-interval=1s"
	longGrace  = "--orphan-grace-period=1h"
)

func TestMain(m *testing.M) { harness.Main(m, harness.Options{}) }

// operator is a person at a terminal, in one world.
type operator struct {
	*harness.World
	t          *testing.T
	sidecar    *harness.Sidecar
	class      *storagev1.StorageClass
	kubeconfig string
}

func start(t *testing.T, sidecarFlags ...string) *operator {
	t.Helper()
	return startWith(t, sampledriver.Config{Capabilities: sampledriver.Capabilities{Clone: true, List: true}}, sidecarFlags...)
}

func startWith(t *testing.T, driver sampledriver.Config, sidecarFlags ...string) *operator {
	t.Helper()
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(driver)
	return &operator{World: w, t: t, sidecar: w.StartSidecar(sidecarFlags...), class: w.Class("standard").Create()}
}

// orphan deletes a claim while the sidecar is down, after the driver has created its volume.
func (o *operator) orphan(name string, reason ledgerv1.Reason) *harness.Intent {
	o.t.Helper()
	claim, _ := o.sidecar.KillDuringCreate(o.Claim(name, o.class))
	o.DeleteAndWait(claim)
	o.sidecar = o.sidecar.Restart()
	return o.WaitIntentWhere(claim, "is an orphan with a handle", func(in *harness.Intent) bool {
		return in.Status.Reason == reason && in.Spec.VolumeHandle != ""
	})
}

// inUse binds a claim and puts data on its volume.
func (o *operator) inUse(name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, *harness.Intent) {
	o.t.Helper()
	claim, pv := o.Claim(name, o.class).BindAndFill()
	return claim, pv, o.WaitIntent(claim, ledgerv1.PhaseBound)
}

// retained is a volume with data whose claim and PV were deleted under the policy Retain.
func (o *operator) retained(name string) *harness.Intent {
	o.t.Helper()
	claim, pv, _ := o.inUse(name)
	return o.DeleteRetained(claim, pv)
}

// lose removes a PV by force while no sidecar runs, and waits for the next one to notice.
func (o *operator) lose(pv *corev1.PersistentVolume, in *harness.Intent) {
	o.t.Helper()
	o.sidecar.Kill()
	o.ForceDelete(pv)
	o.sidecar = o.sidecar.Restart()
	o.WaitFor(in, "has lost its PV", func() bool { return in.Status.Reason == ledgerv1.ReasonPersistentVolumeLost })
}

// otherTeam makes a second namespace, and returns the edit that moves a claim there.
func (o *operator) otherTeam() (string, func(*corev1.PersistentVolumeClaim)) {
	o.t.Helper()
	name := o.Name("billing")
	o.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	return name, func(claim *corev1.PersistentVolumeClaim) { claim.Namespace = name }
}

// untracked puts volumes on the backend, and waits for the audit, which must be on, to record them.
func (o *operator) untracked(count int) (found []harness.Intent) {
	o.t.Helper()
	for range count {
		o.Driver.AddVolume(sampledriver.Volume{})
	}
	o.Eventually("the audit has found the volumes", func() error {
		found = slices.DeleteFunc(o.Intents(), func(in harness.Intent) bool { return in.Status.Reason != ledgerv1.ReasonUntracked })
		return harness.Expect(len(found) == count, "it has found %d", len(found))
	})
	return found
}

// wantUntouched fails if anyone has written to the intents' specs.
func (o *operator) wantUntouched(intents ...*harness.Intent) {
	o.t.Helper()
	for _, was := range intents {
		is := was.DeepCopy()
		if o.Refresh(is); is.UID != was.UID || is.Generation != was.Generation {
			o.t.Errorf("intent %s was changed to %+v", was.Name, is.Spec)
		}
	}
}

// wantVolumes checks the backend without waiting, because the work must be finished when the plugin says so.
func (o *operator) wantVolumes(count int) {
	o.t.Helper()
	if volumes := o.Driver.Volumes(); len(volumes) != count {
		o.t.Fatalf("the backend has %d volumes, want %d", len(volumes), count)
	}
}

// withoutSidecar starts neither a driver nor a sidecar.
func withoutSidecar(t *testing.T) *operator {
	t.Parallel()
	return &operator{World: harness.New(t), t: t}
}

func (o *operator) save(name, content string) string {
	o.t.Helper()
	path := filepath.Join(o.Dir, name)
	o.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// olderPV is a volume that another provisioner made under Retain, for a claim that is gone.
func (o *operator) olderPV(short string, claim corev1.ObjectReference) *corev1.PersistentVolume {
	o.t.Helper()
	handle := o.Driver.AddVolume(sampledriver.Volume{}).ID
	return o.CreateStaticPV(short, handle, harness.ProvisionedBy(o.DriverName), func(pv *corev1.PersistentVolume) {
		pv.Spec.ClaimRef, pv.Spec.StorageClassName = &claim, o.class.Name
	})
}

// releasedAgo waits until a PV is Released, and then makes that longer ago.
func (o *operator) releasedAgo(pv *corev1.PersistentVolume, age time.Duration) {
	o.t.Helper()
	o.WaitReleased(pv)
	o.UpdateStatus(pv, func() { pv.Status.LastPhaseTransitionTime = new(metav1.NewTime(time.Now().Add(-age))) })
}

// wantHandle checks that a PV has a volume, and that the volume has the data that Fill gave it.
func (o *operator) wantHandle(pv *corev1.PersistentVolume, handle string) {
	o.t.Helper()
	if got := pv.Spec.CSI.VolumeHandle; got != handle {
		o.t.Fatalf("claim %s has volume %s, want %s", pv.Spec.ClaimRef.Name, got, handle)
	}
	o.Driver.WantIntact(handle)
}

// waitReconciled waits until the sidecar has seen the intent's latest spec.
func (o *operator) waitReconciled(in *harness.Intent) {
	o.t.Helper()
	o.WaitFor(in, "has been reconciled", func() bool { return in.Status.Conditions[0].ObservedGeneration == in.Generation })
}
