package lifecycle_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

// orphan is due for deletion.
var orphan = all(handled, lost(time.Minute), reported)

const marked = "Write discarded"

func TestDiscardWhenDue(t *testing.T) {
	decide(t, lifecycle.Discard, orphan, []decision{
		{"marks first", all(), marked},
		{"deletes once marked", discarded, "DeleteVolume"},
		{"reads past the cache", cached, "Confirm"},
		{"reads past the cache once marked", all(discarded, cached), "Confirm"},
		{"grace period", lost(59 * time.Second), "Rest"},
		{"backoff", all(discarded, backingOff), "Rest"},
		{"another node", foreign, "Rest"},
		{"no handle", func(v *lifecycle.View) { v.Intent.Spec.VolumeHandle = "" }, "Rest"},
		{"loss not noted", func(v *lifecycle.View) { v.Intent.Status.ClaimLostAt = nil }, "Rest"},
		{"claim waits", waiting, "Rest"},
		{"claim is bound to the name", boundTo(name), "Rest"},
		{"claim is bound elsewhere", boundTo("another"), marked},
		{"published", published, "Rest"},
		{"restore is ordered", order(v1alpha1.ActionRestore), "Rest"},
		{"unusable has no grace period", all(unusable, lost(0)), marked},
		{"unusable while the claim waits", all(unusable, waiting), marked},
		{"unusable but bound", all(unusable, boundTo(name)), "Rest"},
		{"marked, then imported", all(discarded, imported), "Rest"},
	})
}

func TestDiscardHolds(t *testing.T) {
	byName := sharing(v1alpha1.DataSharingByClaimName)
	says := func(policy v1alpha1.OrphanPolicy) edit {
		return func(v *lifecycle.View) { v.Intent.Spec.OrphanPolicy = policy }
	}
	decide(t, lifecycle.Discard, orphan, []decision{
		{"by an operator", onHold, "Rest"},
		{"by flag", func(v *lifecycle.View) { v.Policy.OrphanPolicy = v1alpha1.OrphanPolicyHold }, "Rest"},
		{"by the recorded class", says(v1alpha1.OrphanPolicyHold), "Rest"},
		{"by the live class", class(lifecycle.Terms{Reclaim: remove, Orphan: v1alpha1.OrphanPolicyHold}), "Write PolicyHold"},
		{"by a class that has gone since", heldAs(v1alpha1.ReasonPolicyHold), "Rest"},
		{"by the live class, in the cache", all(cached, class(lifecycle.Terms{Reclaim: retain})), "Rest"},
		{"Retain", retaining, "Rest"},
		{"Retain, overridden", all(retaining, says(v1alpha1.OrphanPolicyDelete)), marked},
		{"Retain, which a live class cannot loosen", all(retaining, class(lifecycle.Terms{Reclaim: remove, Orphan: v1alpha1.OrphanPolicyDelete})), "Rest"},
		{"Retain, but unusable", all(retaining, unusable), marked},
		{"always shared", sharing(v1alpha1.DataSharingAlways), "Rest"},
		{"shared by name, with no namesake", byName, marked},
		{"shared with a new claim", all(byName, recreated), "Write SharedData"},
		{"shared with another volume", all(byName, func(v *lifecycle.View) { v.Namesake = true }), "Write SharedData"},
		{"stale", heldAs(v1alpha1.ReasonStale), "Rest"},
		{"untracked", origin(v1alpha1.OriginAudit), "Rest"},
		{"superseded", origin(v1alpha1.OriginSuperseded), "Rest"},
		{"copy", suffixed, "Rest"},
		{"another cluster", imported, "Rest"},
		{"restored late", func(v *lifecycle.View) { v.Intent.CreationTimestamp = metav1.NewTime(now) }, "Rest"},
		{"restored by Velero", func(v *lifecycle.View) { v.Intent.Labels = map[string]string{"velero.io/restore-name": "x"} }, "Rest"},
	})
}

func TestDiscardLooksForOwners(t *testing.T) {
	untracked := origin(v1alpha1.OriginAudit)
	reject := all(unusable, origin(v1alpha1.OriginSuperseded), func(v *lifecycle.View) { v.Intent.Spec.VolumeName = name })
	due := func(in time.Duration, generation int64) edit {
		return func(v *lifecycle.View) {
			v.Intent.Status.DeleteAfter = &metav1.Time{Time: now.Add(in)}
			v.Intent.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionSettled, ObservedGeneration: generation}}
		}
	}
	decide(t, lifecycle.Discard, orphan, []decision{
		{"PV", holder(second, static), "Close"},
		{"doomed PV", holder(second, released), "Close"},
		{"PV after the mark", all(discarded, holder(second)), "Close"},
		{"intent", twin(), "Close"},
		{"intent that may be closing in our favour", all(twin(), func(v *lifecycle.View) { v.Intent.Generation++ }), "Rest"},
		{"intent after the mark", all(discarded, twin()), "Close"},
		{"untracked intent", twin(untracked), marked},
		{"untracked intent on hold", twin(untracked, onHold), "Close"},
		{"untracked intent to be restored", twin(untracked, order(v1alpha1.ActionRestore)), "Close"},
		{"untracked intent that was restored", twin(untracked, published), "Close"},
		{"copy of the same unusable volume", all(unusable, twin(reject)), marked},
		{"copy of the same unusable volume, on hold", all(unusable, twin(reject, onHold)), "Close"},
		{"copy of the same unusable volume, once published", all(unusable, twin(reject, published)), "Close"},
		{"discarded intent", twin(discarded), marked},
		{"intent that is due", twin(due(0, 1)), marked},
		{"intent that is due later", twin(due(time.Second, 1)), "Close"},
		{"intent that was due before a change", twin(due(0, 0)), "Close"},
	})
}

func TestDiscardByOrder(t *testing.T) {
	decide(t, lifecycle.Discard, all(orphan, retaining, order(v1alpha1.ActionDelete)), []decision{
		{"held orphan", all(), marked},
		{"retained volume", published, marked},
		{"no grace period", lost(0), marked},
		{"reads past the cache", cached, "Confirm"},
		{"for another object", orderForAnother, "Rest"},
		{"another action", order(v1alpha1.ActionRetry), "Rest"},
		{"on hold", onHold, "Rest"},
		{"claim waits", waiting, "Refuse"},
		{"PV", holder(second), "Refuse"},
		{"intent", twin(), "Refuse"},
		{"another handle", orderHandle("vol-2"), "Refuse"},
	})
}
