package restore_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestEtcdRestoredFromASnapshot(t *testing.T) {
	t.Parallel()
	w, sidecar := onOwnCluster(t)
	e, sidecar := buildEstate(w, sidecar)
	w.Driver.SetModes(sampledriver.Modes{})
	class := w.Class("more").Create()
	regretted, regrettedPV := w.Claim("regretted", class).BindAndFill()
	w.WaitIntent(regretted, ledgerv1.PhaseBound)
	inFlight, inFlightVolume := sidecar.DieCreating(w.Claim("in-flight", class))
	backup, err := w.Cluster.BackUp(t.Context())
	if err != nil {
		t.Fatal(err)
	}

	// All of this is about to be forgotten, except by the backend and the sidecar's cache.
	sidecar = sidecar.Restart()
	w.WaitBound(inFlight)
	w.Driver.Fill(inFlightVolume)
	_, unrecorded := w.Claim("unrecorded", class).BindAndFill()
	outage := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Unavailable})
	w.Delete(regretted)
	outage.Wait(1)
	if err := w.Cluster.Restore(t.Context(), backup); err != nil {
		t.Fatal(err)
	}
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
	w.Driver.WantData(regrettedPV.Spec.CSI.VolumeHandle, "data of "+regrettedPV.Spec.CSI.VolumeHandle)
}

func TestIntentUnattendedForAnHourIsStale(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	class := w.Class("standard").Create()
	leak := func(name string, age time.Duration) (*corev1.PersistentVolumeClaim, string) {
		claim, volume := sidecar.DieCreating(w.Claim(name, class))
		w.Driver.Fill(volume)
		w.DeleteAndWait(claim)
		backdate(t, w, &w.IntentsOf(claim)[0], age)
		sidecar = sidecar.Restart()
		return claim, volume
	}
	recent, _ := leak("recent", 55*time.Minute)
	w.WaitNoIntent(recent)
	w.Driver.WaitVolumes(0)

	old, volume := leak("old", 65*time.Minute)
	w.WaitReason(old, ledgerv1.ReasonStale)
	w.Driver.WantKept(volume)
	if calls := w.Driver.CreateRequests(harness.VolumeName(old)); len(calls) != 1 {
		t.Errorf("there were %d calls, want no replay", len(calls))
	}
}

// backdate makes an intent older. The API server lets nobody do that, so it writes to the test's own etcd.
func backdate(t *testing.T, w *harness.World, intent *harness.Intent, by time.Duration) {
	t.Helper()
	older := intent.DeepCopy()
	older.APIVersion, older.Kind, older.ResourceVersion = ledgerv1.SchemeGroupVersion.String(), "VolumeProvisioningIntent", ""
	older.CreationTimestamp.Time, older.Spec.RecordedAt.Time = older.CreationTimestamp.Add(-by), older.Spec.RecordedAt.Add(-by)
	value, err := json.Marshal(older)
	if err != nil {
		t.Fatal(err)
	}
	put, err := json.Marshal(map[string][]byte{"key": fmt.Appendf(nil, "/registry/%s/%s/%s", ledgerv1.GroupName, ledgerv1.Plural, intent.Name), "value": value})
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.Post(etcdURL(t, w.Cluster)+"/v3/kv/put", "application/json", bytes.NewReader(put))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("etcd answers %s", response.Status)
	}
	w.WaitFor(intent, "is older", func() bool { return intent.Spec.RecordedAt.Equal(&older.Spec.RecordedAt) })
}

func etcdURL(t *testing.T, cluster *harness.Cluster) string {
	t.Helper()
	args, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", cluster.Process(controlplane.Etcd).PID()))
	if err != nil {
		t.Skipf("etcd's address cannot be read on this system: %v", err)
	}
	_, rest, _ := strings.Cut(string(args), "--listen-client-urls=")
	url, _, _ := strings.Cut(rest, "\x00")
	return url
}
