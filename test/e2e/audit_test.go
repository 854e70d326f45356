package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// auditedWorld has a driver that lists in the given way, and has volumes that nothing names.
func auditedWorld(t *testing.T, listing backend.Listing, leaks int) (w *harness.World, leaked []string) {
	w = harness.New(t)
	w.StartDriver(sampledriver.Config{
		Capabilities:  sampledriver.Capabilities{List: true},
		VolumeContext: map[string]string{"pool": "blue"},
		Backend:       sampledriver.Backend{PageSize: 2, Modes: sampledriver.Modes{Listing: listing}},
	})
	for range leaks {
		leaked = append(leaked, addUnrecordedVolume(w))
	}
	return w, leaked
}

func addUnrecordedVolume(w *harness.World) string {
	return w.Driver.AddVolume(sampledriver.Volume{Size: 3 << 30}).ID
}

func startAudit(w *harness.World, flags ...string) *harness.Sidecar {
	return w.StartSidecarWith(harness.SidecarOptions{HTTP: true, Flags: append([]string{"--audit-interval=200ms", "--kube-api-qps=100"}, flags...)})
}

// waitListings waits until that many more listings have begun.
func waitListings(w *harness.World, more int) {
	begun := func() (count int) {
		for _, call := range w.Driver.Calls(sampledriver.ListVolumes, "") {
			if call.Request.(*csi.ListVolumesRequest).GetStartingToken() == "" {
				count++
			}
		}
		return count
	}
	want := begun() + more
	w.Eventually("the audit goes on", func() error { return harness.Expect(begun() >= want, "it has not") })
}

func auditFindings(w *harness.World) []harness.Intent {
	return slices.DeleteFunc(w.Intents(), func(i harness.Intent) bool { return i.Spec.Origin != ledgerv1.OriginAudit })
}

// waitFindings waits until the audit's intents are for exactly these volumes, and all held.
func waitFindings(w *harness.World, handles ...string) (found []harness.Intent) {
	w.Eventually(fmt.Sprintf("the Untracked intents are for %v", handles), func() error {
		var got []string
		found = auditFindings(w)
		for _, intent := range found {
			if intent.Status.Phase != ledgerv1.PhaseOrphaned || intent.Status.Reason != ledgerv1.ReasonUntracked {
				return harness.Expect(false, "%s is %s, %s", intent.Name, intent.Status.Phase, intent.Status.Reason)
			}
			got = append(got, intent.Spec.VolumeHandle)
		}
		slices.Sort(got)
		return harness.Expect(slices.Equal(got, slices.Sorted(slices.Values(handles))), "they are for %v", got)
	})
	return found
}

func auditSeries(w *harness.World, name string, value int) string {
	return fmt.Sprintf("volume_ledger_audit_%s{driver=%q} %d", name, w.DriverName, value)
}

func wantNoDeleteCalls(t *testing.T, w *harness.World) {
	t.Helper()
	if calls := w.Driver.Calls(sampledriver.DeleteVolume, ""); len(calls) > 0 {
		t.Errorf("the driver got %d DeleteVolume calls", len(calls))
	}
}

func TestAuditHoldsWhatNothingNames(t *testing.T) {
	t.Parallel()
	w, leaked := auditedWorld(t, "", 3)
	w.CreateStaticPV("static", addUnrecordedVolume(w))
	sidecar := startAudit(w)
	w.Claim("data", w.Class("standard").Create()).Bind()

	for _, intent := range waitFindings(w, leaked...) {
		if spec := intent.Spec; !strings.HasPrefix(intent.Name, "untracked-") || spec.Size.String() != "3Gi" ||
			spec.ReclaimPolicy != corev1.PersistentVolumeReclaimRetain || spec.Volume.Context["pool"] != "blue" {
			t.Errorf("intent %s is %+v", intent.Name, spec)
		}
	}
	sidecar.WaitLog("other clusters' volumes")
	waitSeries(w, sidecar, auditSeries(w, "untracked_volumes", 3), auditSeries(w, "missing_volumes", 0))
	if strings.Contains(sidecar.Get("/metrics"), auditSeries(w, "last_success_timestamp_seconds", 0)+"\n") {
		t.Errorf("the time of the last success is not set")
	}

	// A PV settles a finding. Absence from the listing does not, and nor does a restart.
	w.CreateStaticPV("late", leaked[0])
	w.Must(w.Driver.RemoveVolume(leaked[1]))
	sidecar.Restart()
	waitListings(w, 5)
	waitFindings(w, leaked[1:]...)
	wantNoDeleteCalls(t, w)
}

func TestAuditCopesWithRepeatedAndSkippedEntries(t *testing.T) {
	t.Parallel()
	for _, listing := range []backend.Listing{backend.ListRepeats, backend.ListSkips} {
		t.Run(string(listing), func(t *testing.T) {
			t.Parallel()
			w, leaked := auditedWorld(t, listing, 5)
			pv := w.CreateStaticPV("static", addUnrecordedVolume(w))
			startAudit(w)
			waitFindings(w, leaked...)
			waitListings(w, 4)
			if events := w.Events(pv); len(events) > 0 {
				t.Errorf("a volume that exists was reported: %s", events[0].Message)
			}
			wantNoDeleteCalls(t, w)
		})
	}
}

func TestAuditConcludesNothingFromIncompleteListings(t *testing.T) {
	t.Parallel()
	for listing, cause := range map[backend.Listing]string{backend.ListAborts: "Aborted", backend.ListLoops: "loop"} {
		t.Run(string(listing), func(t *testing.T) {
			t.Parallel()
			w, leaked := auditedWorld(t, listing, 5)
			pv := w.CreateStaticPV("static", "no-such-volume")
			sidecar := startAudit(w)
			sidecar.WaitLog(cause)
			waitListings(w, 10)
			if findings, events := auditFindings(w), w.Events(pv); len(findings)+len(events) > 0 {
				t.Errorf("the audit recorded %d intents and %d events", len(findings), len(events))
			}
			waitSeries(w, sidecar, auditSeries(w, "last_success_timestamp_seconds", 0))

			w.Driver.SetModes(sampledriver.Modes{})
			waitFindings(w, leaked...)
		})
	}
}

func TestAuditWarnsOnceOfADriverThatCannotList(t *testing.T) {
	t.Parallel()
	for _, announced := range []bool{true, false} {
		t.Run(fmt.Sprint("announced=", announced), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{
				Capabilities: sampledriver.Capabilities{List: announced},
				Backend:      sampledriver.Backend{Modes: sampledriver.Modes{Listing: backend.ListUnimplemented}},
			})
			sidecar := startAudit(w, "--audit-interval=10ms")
			const warning = "does not implement ListVolumes"
			sidecar.WaitLog(warning)
			w.Claim("data", w.Class("standard").Create()).Bind()
			if warnings, calls := strings.Count(sidecar.Logs(), warning), len(w.Driver.Calls(sampledriver.ListVolumes, "")); warnings != 1 || calls > 1 {
				t.Errorf("there were %d warnings and %d calls", warnings, calls)
			}
		})
	}
}

func TestAuditStopsAtItsCap(t *testing.T) {
	t.Parallel()
	w, leaked := auditedWorld(t, "", 5)
	slices.Sort(leaked)
	sidecar := startAudit(w, "--audit-max-untracked=2")
	sidecar.WaitLog("--audit-max-untracked is reached")
	waitListings(w, 3)
	waitFindings(w, leaked[:2]...)
	waitSeries(w, sidecar, auditSeries(w, "untracked_volumes", 5))

	w.CreateStaticPV("static", leaked[0])
	waitFindings(w, leaked[1:3]...)
}

func TestAuditReportsAMissingVolumeOnce(t *testing.T) {
	t.Parallel()
	w, _ := auditedWorld(t, "", 0)
	sidecar := startAudit(w)
	class := w.Class("standard").Create()
	w.Claim("sound", class).Bind()
	claim, pv := w.Claim("lost", class).Bind()
	w.Must(w.Driver.RemoveVolume(pv.Spec.CSI.VolumeHandle))

	w.WaitEvent(pv, "VolumeMissing", pv.Spec.CSI.VolumeHandle)
	waitSeries(w, sidecar, auditSeries(w, "missing_volumes", 1))
	waitListings(w, 4)
	if event := w.WaitEvent(pv, "VolumeMissing"); event.Count != 1 || event.Type != corev1.EventTypeWarning {
		t.Errorf("the event is %s, with count %d", event.Type, event.Count)
	}
	w.WaitIntent(claim, ledgerv1.PhaseBound)
	wantNoDeleteCalls(t, w)

	w.Delete(claim)
	waitSeries(w, sidecar, auditSeries(w, "missing_volumes", 0))
}

func TestAuditLeavesAVolumeThatIsBeingCreated(t *testing.T) {
	t.Parallel()
	w, _ := auditedWorld(t, "", 0)
	gate := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	claim := w.Claim("slow", w.Class("standard").Create()).Create()
	startAudit(w)
	gate.Wait(1)
	waitListings(w, 5)
	if findings := auditFindings(w); len(findings) > 0 {
		t.Errorf("the volume was recorded as %s", findings[0].Name)
	}

	leak := addUnrecordedVolume(w)
	gate.Release()
	w.WaitBound(claim)
	waitFindings(w, leak)
}
