package inspect

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

var now = time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }

// orphan is a minute old, has a handle, and was never used, unless an edit says otherwise.
func orphan(reason ledgerv1.Reason, edits ...func(*standing.Intent)) volumes.Volume {
	in := &standing.Intent{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-1", UID: "intent-1"},
		Spec: ledgerv1.IntentSpec{
			Driver: "disk.example.com", Origin: ledgerv1.OriginProvisioned, VolumeName: "pvc-1", VolumeHandle: "vol-1",
			DataSharing: ledgerv1.DataSharingNever,
			RecordedAt:  metav1.MicroTime(*ago(time.Hour)), Size: resource.MustParse("1Gi"),
			Claim:    &ledgerv1.ClaimReference{Namespace: "shop", Name: "data", UID: "1"},
			Template: &ledgerv1.Template{VolumeMode: corev1.PersistentVolumeFilesystem},
		},
		Status: ledgerv1.IntentStatus{Phase: ledgerv1.PhaseOrphaned, Reason: reason, PhaseChangedAt: ago(time.Minute)},
	}
	for _, edit := range edits {
		edit(in)
	}
	return (&volumes.Cluster{Snapshot: standing.Snapshot{Now: now, Intents: []*standing.Intent{in}}}).Index().WithIntent[0]
}

func noHandle(in *standing.Intent) { in.Spec.VolumeHandle, in.Spec.InDoubt = "", true }

func ordered(order ledgerv1.Order) func(*standing.Intent) {
	return func(in *standing.Intent) { in.Spec.Order = &order }
}

func emptyCluster() *volumes.Cluster { return (&volumes.Cluster{}).Index() }

var holds = slices.DeleteFunc(standing.Reasons(), func(reason ledgerv1.Reason) bool { return !reason.Held() })

func TestEveryHeldOrphanIsOfferedCommandsThatWouldNotBeRefused(t *testing.T) {
	cluster := emptyCluster()
	for _, reason := range holds {
		for _, v := range []volumes.Volume{orphan(reason), orphan(reason, noHandle)} {
			var verbs []string
			for _, s := range suggest(v, cluster, "plugin") {
				words := strings.Fields(s.Command)
				var handle string
				if slices.Contains(words, "--handle") {
					handle = "vol-2"
				}
				var refusal error
				switch verbs = append(verbs, words[1]); words[1] {
				case "delete":
					refusal = cluster.CheckDelete(v, handle)
				case "restore":
					_, refusal = cluster.CheckRestore(v, ledgerv1.Order{Action: ledgerv1.ActionRestore, VolumeHandle: handle, Restore: &ledgerv1.Restore{}})
				}
				if refusal != nil {
					t.Errorf("%s: %q is refused: %v", reason, s.Command, refusal)
				}
			}
			if diff := cmp.Diff([]string{"restore", "delete", "forget"}, verbs); diff != "" {
				t.Errorf("%s: commands (-want +got):\n%s", reason, diff)
			}
		}
	}
}

func TestRequestsThatCouldNameAUsedVolumeAreNotReplayed(t *testing.T) {
	for _, reason := range holds {
		if err := orphan(reason, noHandle).CheckRetry(); (err == nil) != (!standing.MayHoldData(reason) || reason == ledgerv1.ReasonUnresolved) {
			t.Errorf("retry of %s: got %v", reason, err)
		}
	}
	for _, reason := range []ledgerv1.Reason{ledgerv1.ReasonPossibleDuplicate, ledgerv1.ReasonPersistentVolumeLost} {
		if err := emptyCluster().CheckDelete(orphan(reason, noHandle), ""); err == nil || !strings.Contains(err.Error(), "--handle") {
			t.Errorf("delete of %s with no handle: got %v, want a request for --handle", reason, err)
		}
	}
}

func TestRetryDoesNotReviveAnOrderThatCameWithARestoredCopy(t *testing.T) {
	v := orphan(ledgerv1.ReasonImported, ordered(ledgerv1.Order{Action: ledgerv1.ActionDelete, IntentUID: "the original"}))
	if v.CheckRetry() == nil {
		t.Error("retry would give the order again")
	}
}

func TestHistoryIsInOrderOfTime(t *testing.T) {
	failure := func(d time.Duration) *ledgerv1.Failure {
		return &ledgerv1.Failure{Operation: ledgerv1.OperationCreateVolume, Message: d.String(), Time: *ago(d)}
	}
	v := orphan(ledgerv1.ReasonPolicyHold, func(in *standing.Intent) {
		in.Spec.Hold = true
		in.Status.ClaimLostAt = new(metav1.MicroTime(*ago(30 * time.Minute)))
		in.Status.Attempts, in.Status.FirstError, in.Status.LastError = 7, failure(20*time.Minute), failure(10*time.Minute)
	})
	got, want := timelineOf(v), []string{"asked for a volume", "claim was deleted", "20m", "7 failed attempts", "on hold"}
	if !slices.EqualFunc(got, want, func(h event, fragment string) bool { return strings.Contains(h.What, fragment) }) {
		t.Errorf("got %+v, want entries with %q", got, want)
	}
}

func TestBytesNeitherWrapNorLoseTheirUnit(t *testing.T) {
	var sum tally
	sized := func(bytes int64) func(*standing.Intent) {
		return func(in *standing.Intent) { in.Spec.Size = *resource.NewQuantity(bytes, resource.BinarySI) }
	}
	sum.add(orphan(ledgerv1.ReasonUnresolved, noHandle, sized(math.MaxInt64)))
	sum.add(orphan(ledgerv1.ReasonUnresolved, noHandle, sized(math.MaxInt64)))
	sum.add(orphan(ledgerv1.ReasonPolicyHold, sized(3<<29)))
	if diff := cmp.Diff([]string{"3", "1.5Gi", "8Ei"}, sum.cells()); diff != "" {
		t.Errorf("cells (-want +got):\n%s", diff)
	}
}

func TestARequestThatTheDriverWillNeverAnswerNeedsItsHandle(t *testing.T) {
	v := orphan(ledgerv1.ReasonResolving, noHandle, func(in *standing.Intent) { in.Status.LastError = &ledgerv1.Failure{Code: "AlreadyExists"} })
	all := suggest(v, emptyCluster(), "plugin")
	i := slices.IndexFunc(all, func(s suggestion) bool { return strings.HasPrefix(s.Command, "plugin delete") })
	if i < 0 || !strings.Contains(all[i].Command, "--handle") || !strings.Contains(all[i].Purpose, "name or tag pvc-1") {
		t.Errorf("got %+v, want a delete with --handle, and where to look", all)
	}
}
