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
	return record{intent: in}
}

func noHandle(in *intent) { in.Spec.VolumeHandle, in.Spec.InDoubt = "", true }

func ordered(order ledgerv1.Order) func(*intent) {
	return func(in *intent) { in.Spec.Order = &order }
}

func emptySurvey() *survey { return newSurvey(now, nil, nil, nil) }

func TestOnlyAVolumeWhoseWholeLifeWasSeenIsSaidToHoldNoData(t *testing.T) {
	for name, c := range map[string]struct {
		record record
		want   dataVerdict
	}{
		"never used":       {orphan(ledgerv1.ReasonPolicyHold), dataNo},
		"published":        {orphan(ledgerv1.ReasonDeleteFailed, func(in *intent) { in.Spec.Published = &ledgerv1.Publication{} }), dataYes},
		"imported":         {orphan(ledgerv1.ReasonImported), dataUnknown},
		"stale, but shown": {orphan(ledgerv1.ReasonPolicyHold, func(in *intent) { in.Spec.HeldAs = ledgerv1.ReasonStale }), dataUnknown},
		"class shares":     {orphan(ledgerv1.ReasonPolicyHold, func(in *intent) { in.Spec.DataSharing = ledgerv1.DataSharingByClaimName }), dataUnknown},
		"class unchecked":  {orphan(ledgerv1.ReasonPolicyHold, func(in *intent) { in.Spec.DataSharing = "" }), dataUnknown},
		"claim rescued":    {orphan(ledgerv1.ReasonClaimBoundElsewhere), dataUnknown},
		"static PV":        {orphan(ledgerv1.ReasonStaticPersistentVolume), dataUnknown},
		"superseded":       {orphan(ledgerv1.ReasonPolicyHold, func(in *intent) { in.Spec.Origin = ledgerv1.OriginSuperseded }), dataUnknown},
		"clone":            {orphan(ledgerv1.ReasonPolicyHold, func(in *intent) { in.Spec.Source = &ledgerv1.Source{} }), dataUnknown},
		"hold overridden":  {orphan(ledgerv1.ReasonDeleting, ordered(ledgerv1.Order{Action: ledgerv1.ActionDelete, IntentUID: "intent-1"})), dataUnknown},
		"status dropped":   {orphan("", func(in *intent) { in.Status = ledgerv1.IntentStatus{} }), dataUnknown},
		"a later reason":   {orphan("Quarantined"), dataUnknown},
	} {
		if got := c.record.data(); got.Verdict != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestCleanupOnTimeNeedsNobody(t *testing.T) {
	due := func(d time.Duration) func(*intent) { return func(in *intent) { in.Status.DeleteAfter = ago(d) } }
	waiting := func(d time.Duration) record {
		r := orphan("", func(in *intent) { in.Status.Phase, in.Status.PhaseChangedAt = ledgerv1.PhasePending, ago(d) })
		r.claim = &corev1.PersistentVolumeClaim{}
		return r
	}
	for name, c := range map[string]struct {
		record record
		want   bool
	}{
		"in its grace period": {orphan(ledgerv1.ReasonGracePeriod, due(-time.Hour)), false},
		"just due":            {orphan(ledgerv1.ReasonGracePeriod, due(time.Minute)), false},
		"overdue":             {orphan(ledgerv1.ReasonGracePeriod, due(time.Hour)), true},
		"resolving":           {orphan(ledgerv1.ReasonResolving, func(in *intent) { in.Status.ResolveBy = ago(-time.Hour) }), false},
		"resolving, too long": {orphan(ledgerv1.ReasonResolving, func(in *intent) { in.Status.ResolveBy = ago(time.Hour) }), true},
		"held":                {orphan(ledgerv1.ReasonRetainPolicy), true},
		"pending":             {waiting(time.Minute), false},
		"pending, too long":   {waiting(time.Hour), true},
	} {
		if got := c.record.needsPerson(now); got != c.want {
			t.Errorf("%s: needsPerson is %t", name, got)
		}
	}
}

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
	sum.add(math.MaxInt64, false)
	sum.add(math.MaxInt64, false)
	sum.add(3<<29, true)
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
