package plugin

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
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

var now = time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }

// orphan is a minute old, has a handle, and was never used, unless an edit says otherwise.
func orphan(reason ledgerv1.Reason, edits ...func(*intent)) record {
	in := &intent{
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
	return (&survey{Snapshot: standing.Snapshot{Now: now, Intents: []*intent{in}}}).judged().records[0]
}

func noHandle(in *intent) { in.Spec.VolumeHandle, in.Spec.InDoubt = "", true }

func ordered(order ledgerv1.Order) func(*intent) {
	return func(in *intent) { in.Spec.Order = &order }
}

func emptySurvey() *survey { return (&survey{}).judged() }

var holds = slices.DeleteFunc(standing.Reasons(), func(reason ledgerv1.Reason) bool { return !reason.Held() })

func TestEveryHeldOrphanIsOfferedCommandsThatItsPlansAccept(t *testing.T) {
	found := emptySurvey()
	for _, reason := range holds {
		for _, r := range []record{orphan(reason), orphan(reason, noHandle)} {
			var verbs []string
			for _, s := range suggest(r, found, "plugin") {
				words := strings.Fields(s.Command)
				var handle string
				if slices.Contains(words, "--handle") {
					handle = "vol-2"
				}
				var refusal error
				switch verbs = append(verbs, words[1]); words[1] {
				case "delete":
					_, refusal = planDelete(r, found, volumeFlags{handle: handle})
				case "restore":
					_, refusal = planRestore(r, found, volumeFlags{handle: handle}, ledgerv1.Restore{})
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
		if _, err := planRetry(orphan(reason, noHandle), emptySurvey()); (err == nil) != (!standing.MayHoldData(reason) || reason == ledgerv1.ReasonUnresolved) {
			t.Errorf("retry of %s: got %v", reason, err)
		}
	}
	for _, reason := range []ledgerv1.Reason{ledgerv1.ReasonPossibleDuplicate, ledgerv1.ReasonPersistentVolumeLost} {
		if _, err := planDelete(orphan(reason, noHandle), emptySurvey(), volumeFlags{}); err == nil || !strings.Contains(err.Error(), "--handle") {
			t.Errorf("delete of %s with no handle: got %v, want a request for --handle", reason, err)
		}
	}
}

func TestRetryDoesNotReviveAnOrderThatCameWithARestoredCopy(t *testing.T) {
	r := orphan(ledgerv1.ReasonImported, ordered(ledgerv1.Order{Action: ledgerv1.ActionDelete, IntentUID: "the original"}))
	if planned, err := planRetry(r, emptySurvey()); err == nil {
		t.Errorf("retry would %s", planned.effect)
	}
}

func TestHistoryIsInOrderOfTime(t *testing.T) {
	failure := func(d time.Duration) *ledgerv1.Failure {
		return &ledgerv1.Failure{Operation: ledgerv1.OperationCreateVolume, Message: d.String(), Time: *ago(d)}
	}
	r := orphan(ledgerv1.ReasonPolicyHold, func(in *intent) {
		in.Spec.Hold = true
		in.Status.ClaimLostAt = new(metav1.MicroTime(*ago(30 * time.Minute)))
		in.Status.Attempts, in.Status.FirstError, in.Status.LastError = 7, failure(20*time.Minute), failure(10*time.Minute)
	})
	got, want := historyOf(r), []string{"asked for a volume", "claim was deleted", "20m", "7 failed tries", "on hold"}
	if !slices.EqualFunc(got, want, func(h happening, fragment string) bool { return strings.Contains(h.What, fragment) }) {
		t.Errorf("got %+v, want entries with %q", got, want)
	}
}

func TestBytesNeitherWrapNorLoseTheirUnit(t *testing.T) {
	var sum tally
	sized := func(bytes int64) func(*intent) {
		return func(in *intent) { in.Spec.Size = *resource.NewQuantity(bytes, resource.BinarySI) }
	}
	sum.add(orphan(ledgerv1.ReasonUnresolved, noHandle, sized(math.MaxInt64)))
	sum.add(orphan(ledgerv1.ReasonUnresolved, noHandle, sized(math.MaxInt64)))
	sum.add(orphan(ledgerv1.ReasonPolicyHold, sized(3<<29)))
	if diff := cmp.Diff([]string{"3", "1.5Gi", "8Ei"}, sum.cells()); diff != "" {
		t.Errorf("cells (-want +got):\n%s", diff)
	}
}

func TestSuggestedCommandsQuoteWhatTheShellWouldRead(t *testing.T) {
	for word, want := range map[string]string{"arn:aws:eks:eu/prod": "arn:aws:eks:eu/prod", "my cluster": "'my cluster'", "it's": `'it'\''s'`} {
		if got := shellWord(word); got != want {
			t.Errorf("shellWord(%q) = %s, want %s", word, got, want)
		}
	}
}

func TestARequestThatTheDriverWillNeverAnswerNeedsItsHandle(t *testing.T) {
	r := orphan(ledgerv1.ReasonResolving, noHandle, func(in *intent) { in.Status.LastError = &ledgerv1.Failure{Code: "AlreadyExists"} })
	all := suggest(r, emptySurvey(), "plugin")
	i := slices.IndexFunc(all, func(s suggestion) bool { return strings.HasPrefix(s.Command, "plugin delete") })
	if i < 0 || !strings.Contains(all[i].Command, "--handle") || !strings.Contains(all[i].Purpose, "name or tag pvc-1") {
		t.Errorf("got %+v, want a delete with --handle, and where to look", all)
	}
}
