package restore_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestEtcdRestoredFromASnapshot(t *testing.T) {
	t.Parallel()
	// With a stock Lease, a slow restore would end the sidecar, and its cache of the future with it.
	w, sidecar := onOwnCluster(t, "--leader-election-lease-duration=1h", "--leader-election-renew-deadline=30m")
	e, sidecar := createVolumeSet(w, sidecar)
	w.Driver.SetModes(sampledriver.Modes{})
	class := w.Class("more").Create()
	regretted, regrettedPV := w.Claim("regretted", class).BindAndFill()
	w.WaitIntent(regretted, ledgerv1.PhaseBound)
	inFlight, inFlightVolume := sidecar.KillDuringCreate(w.Claim("in-flight", class))
	backup, err := w.Cluster.BackUp(t.Context())
	harness.Must(t, err)

	// All of this is about to be forgotten, except by the backend and the sidecar's cache.
	sidecar = sidecar.Restart()
	w.WaitBound(inFlight)
	w.Driver.Fill(inFlightVolume)
	_, unrecorded := w.Claim("unrecorded", class).BindAndFill()
	outage := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Unavailable})
	w.Delete(regretted)
	outage.Wait(1)
	w.Must(w.Cluster.Restore(t.Context(), backup))
	outage.Release()

	intact := append([]string{inFlightVolume, unrecorded.Spec.CSI.VolumeHandle}, e.volumes...)
	w.Driver.WantKept(intact...)
	w.Driver.WantNoMoreCalls(sampledriver.DeleteVolume)

	// Kubernetes asks that every controller be restarted after a restore.
	sidecar.Restart()
	if got := w.WaitBound(inFlight).Spec.CSI.VolumeHandle; got != inFlightVolume {
		t.Errorf("the claim is bound to %s, want its first volume %s", got, inFlightVolume)
	}
	w.WaitIntent(regretted, ledgerv1.PhaseBound)
	w.WaitIntent(e.retained, ledgerv1.PhaseRetained)
	w.WaitReason(e.held, ledgerv1.ReasonRetainPolicy)
	w.Driver.WantKept(intact...)
	w.Driver.WantFilled(regrettedPV.Spec.CSI.VolumeHandle)
}

func TestOrphanThatWasUsedAfterTheSnapshotSurvivesTheRestore(t *testing.T) {
	t.Parallel()
	const grace = 5 * time.Minute
	w, sidecar := onOwnCluster(t, "--orphan-grace-period="+grace.String())
	class := w.Class("standard").Create()
	orphan := func(name string) *harness.Intent {
		claim, _ := sidecar.KillDuringCreate(w.Claim(name, class))
		w.DeleteAndWait(claim)
		sidecar = sidecar.Restart()
		return w.WaitReason(claim, ledgerv1.ReasonGracePeriod)
	}
	recent, old := orphan("recent"), orphan("old")
	sidecar.Kill()
	backup, err := w.Cluster.BackUp(t.Context())
	harness.Must(t, err)

	sidecar = sidecar.Restart()
	for _, intent := range []*harness.Intent{recent, old} {
		w.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionRestore})
		w.WaitFor(intent, "is restored", func() bool { return intent.Status.Phase == ledgerv1.PhaseBound })
		w.Driver.Fill(intent.Spec.VolumeHandle)
	}
	sidecar.Kill()
	w.Must(w.Cluster.Restore(t.Context(), backup))

	// One snapshot stands for two, of which both are older than the grace period.
	backdate(t, w, recent, 10*time.Minute)
	backdate(t, w, old, 20*time.Minute)
	restarted := time.Now().Truncate(time.Second)
	sidecar.Restart()
	w.Driver.WantKept(recent.Spec.VolumeHandle, old.Spec.VolumeHandle)
	w.WaitFor(old, "is held as Stale", func() bool { return old.Status.Reason == ledgerv1.ReasonStale })
	w.WaitFor(recent, "has a full grace period", func() bool {
		return recent.Status.Reason == ledgerv1.ReasonGracePeriod && !recent.Status.DeleteAfter.Time.Before(restarted.Add(grace))
	})
	w.Driver.WantKept(recent.Spec.VolumeHandle, old.Spec.VolumeHandle)
}

func TestIntentUnattendedForFifteenMinutesIsStale(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	class := w.Class("standard").Create()
	leak := func(name string, age time.Duration) (*corev1.PersistentVolumeClaim, string) {
		claim, volume := sidecar.LeakVolume(w.Claim(name, class))
		backdate(t, w, &w.IntentsOf(claim)[0], age)
		sidecar = sidecar.Restart()
		return claim, volume
	}
	recent, _ := leak("recent", 12*time.Minute)
	w.WaitNoIntent(recent)
	w.Driver.WaitVolumes(0)

	old, volume := leak("old", 16*time.Minute)
	w.WaitReason(old, ledgerv1.ReasonStale)
	w.Driver.WantKept(volume)
	if calls := w.Driver.CreateRequests(harness.VolumeName(old)); len(calls) != 1 {
		t.Errorf("there were %d calls, want no replay", len(calls))
	}
}

// backdate moves each time in an intent back. The API server lets nobody do that, so it writes to the test's own etcd.
func backdate(t *testing.T, w *harness.World, intent *harness.Intent, by time.Duration) {
	t.Helper()
	w.Refresh(intent)
	older := intent.DeepCopy()
	older.APIVersion, older.Kind, older.ResourceVersion = ledgerv1.SchemeGroupVersion.String(), "VolumeProvisioningIntent", ""
	value, err := json.Marshal(older)
	harness.Must(t, err)
	value = proxy.ShiftTimes(value, -by)
	put, err := json.Marshal(map[string][]byte{"key": fmt.Appendf(nil, "/registry/%s/%s/%s", ledgerv1.GroupName, ledgerv1.Plural, intent.Name), "value": value})
	harness.Must(t, err)
	response, err := http.Post(w.Cluster.EtcdURL()+"/v3/kv/put", "application/json", bytes.NewReader(put))
	harness.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("etcd answers %s", response.Status)
	}
	w.WaitFor(intent, "is older", func() bool { return intent.Spec.RecordedAt.Before(&older.Spec.RecordedAt) })
}
