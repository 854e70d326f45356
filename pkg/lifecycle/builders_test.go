package lifecycle_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

const (
	name   = "pvc-1"
	handle = "vol-1"
	retain = corev1.PersistentVolumeReclaimRetain
	remove = corev1.PersistentVolumeReclaimDelete
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.MicroTime { return metav1.NewMicroTime(now.Add(-d)) }

// edit is one way in which a case differs from the plain view.
type edit = func(*lifecycle.View)

// view is a confirmed view of an intent that was recorded five minutes ago, by
// another process, and whose claim waits.
func view(edits ...edit) lifecycle.View {
	v := lifecycle.View{
		Now: now, Confirmed: true, Claim: &lifecycle.Claim{UID: "claim"},
		Policy: lifecycle.Policy{
			ClusterID: "here", GracePeriod: time.Minute, ResolveTimeout: time.Hour, CallTimeout: 10 * time.Second, Started: now,
		},
		Intent: &lifecycle.Intent{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: "intent", Generation: 1},
			Spec: v1alpha1.IntentSpec{
				Origin: v1alpha1.OriginProvisioned, ClusterID: "here", VolumeName: name, ReclaimPolicy: remove,
				Claim: &v1alpha1.ClaimReference{Name: "data", UID: "claim"}, Request: &v1alpha1.Request{},
			},
			Status: v1alpha1.IntentStatus{Phase: v1alpha1.PhasePending},
		},
	}
	recorded(5 * time.Minute)(&v)
	all(edits...)(&v)
	return v
}

func all(edits ...edit) edit {
	return func(v *lifecycle.View) {
		for _, edit := range edits {
			edit(v)
		}
	}
}

func cached(v *lifecycle.View)    { v.Confirmed = false }
func certain(v *lifecycle.View)   { v.Memory.Certain = true }
func called(v *lifecycle.View)    { v.Memory.Called = true }
func prepared(v *lifecycle.View)  { v.Memory.Prepared = true }
func inDoubt(v *lifecycle.View)   { v.Intent.Spec.InDoubt = true }
func handled(v *lifecycle.View)   { v.Intent.Spec.VolumeHandle = handle }
func discarded(v *lifecycle.View) { v.Intent.Spec.Discarded = true }
func onHold(v *lifecycle.View)    { v.Intent.Spec.Hold = true }
func retaining(v *lifecycle.View) { v.Intent.Spec.ReclaimPolicy = retain }
func imported(v *lifecycle.View)  { v.Intent.Spec.ClusterID = "elsewhere" }
func suffixed(v *lifecycle.View)  { v.Intent.Name += "-copy" }
func foreign(v *lifecycle.View)   { v.Intent.Spec.Node, v.Policy.Node = "there", "here" }
func noClaim(v *lifecycle.View)   { v.Claim = nil }
func waiting(v *lifecycle.View)   { v.Claim = &lifecycle.Claim{UID: "claim"} }
func recreated(v *lifecycle.View) { v.Claim = &lifecycle.Claim{UID: "another"} }
func shared(v *lifecycle.View)    { v.Intent.Spec.Published.Shared = true }

// reported is a status that was written for the present spec.
func reported(v *lifecycle.View) {
	v.Intent.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionSettled, ObservedGeneration: v.Intent.Generation}}
}

func unusable(v *lifecycle.View) {
	v.Intent.Spec.Volume = &v1alpha1.Volume{Defect: v1alpha1.DefectTooSmall}
}

func clone(v *lifecycle.View) {
	v.Intent.Spec.Source = &v1alpha1.Source{Kind: v1alpha1.SourceKindClaim}
}

func published(v *lifecycle.View) {
	handled(v)
	v.Intent.Spec.Published = &v1alpha1.Publication{Name: name, UID: "pv"}
}

// made is a successful call whose handle is not stored yet.
func made(v *lifecycle.View) {
	spec := v.Intent.Spec
	spec.VolumeHandle = handle
	v.Memory = v.AfterSuccess(&spec)
}

func recorded(d time.Duration) edit {
	return func(v *lifecycle.View) {
		v.Intent.Spec.RecordedAt, v.Intent.CreationTimestamp = ago(d), metav1.NewTime(ago(d).Time)
	}
}

func lost(d time.Duration) edit {
	return func(v *lifecycle.View) {
		v.Claim, v.Intent.Status.ClaimLostAt, v.Intent.Status.Phase = nil, new(ago(d)), v1alpha1.PhaseOrphaned
	}
}

func boundTo(volume string) edit {
	return func(v *lifecycle.View) { v.Claim = &lifecycle.Claim{UID: "claim", VolumeName: volume, Bound: true} }
}

func origin(o v1alpha1.Origin) edit { return func(v *lifecycle.View) { v.Intent.Spec.Origin = o } }
func heldAs(r v1alpha1.Reason) edit { return func(v *lifecycle.View) { v.Intent.Spec.HeldAs = r } }
func reason(r v1alpha1.Reason) edit { return func(v *lifecycle.View) { v.Intent.Status.Reason = r } }
func class(t lifecycle.Terms) edit  { return func(v *lifecycle.View) { v.Class = &t } }

func sharing(s v1alpha1.DataSharing) edit {
	return func(v *lifecycle.View) { v.Intent.Spec.DataSharing = s }
}

func order(action v1alpha1.Action) edit {
	return func(v *lifecycle.View) {
		v.Intent.Spec.Order = &v1alpha1.Order{Action: action, IntentUID: v.Intent.UID, IssuedAt: ago(time.Second)}
	}
}

func orderHandle(h string) edit {
	return func(v *lifecycle.View) { v.Intent.Spec.Order.VolumeHandle = h }
}

func orderForAnother(v *lifecycle.View) { v.Intent.Spec.Order.IntentUID = "another" }

func setback(answer driver.Answer, change lifecycle.Change) edit {
	return func(v *lifecycle.View) {
		failure := v1alpha1.Failure{Operation: v1alpha1.OperationCreateVolume}
		v.Memory = v.AfterSetback(lifecycle.Setback{Answer: answer, Failure: failure, Change: change}, lifecycle.Backoff{Start: time.Second, Max: time.Minute})
	}
}

func backingOff(v *lifecycle.View) {
	setback(driver.Failed, lifecycle.Unchanged)(v)
	v.Memory.Setback = nil
}

// pvEdit is one way in which a PV differs from the provisioned, Bound one.
type pvEdit = func(*lifecycle.PV)

func pv(edits ...pvEdit) lifecycle.PV {
	p := lifecycle.PV{Name: name, UID: "pv", Created: now, Policy: remove, Phase: corev1.VolumeBound, Dynamic: true, Finalized: true}
	for _, edit := range edits {
		edit(&p)
	}
	return p
}

func released(p *lifecycle.PV)    { p.Phase = corev1.VolumeReleased }
func kept(p *lifecycle.PV)        { p.Policy = retain }
func alien(p *lifecycle.PV)       { p.Dynamic, p.Foreign = false, true }
func elsewhere(p *lifecycle.PV)   { p.Elsewhere = true }
func static(p *lifecycle.PV)      { p.Dynamic = false }
func terminating(p *lifecycle.PV) { p.Terminating = true }
func unfinalized(p *lifecycle.PV) { p.Finalized = false }
func second(p *lifecycle.PV)      { p.Name, p.UID = "second", "second" }

func named(edits ...pvEdit) edit { return func(v *lifecycle.View) { v.Named = new(pv(edits...)) } }

func holder(edits ...pvEdit) edit {
	return func(v *lifecycle.View) { v.Holders = append(v.Holders, pv(edits...)) }
}

// other is a second intent with the handle.
func other(edits ...edit) *lifecycle.Intent {
	rename := func(v *lifecycle.View) {
		v.Intent.Name, v.Intent.Spec.VolumeName, v.Intent.UID = "pvc-2", "pvc-2", types.UID("twin")
	}
	return view(rename, handled, all(edits...)).Intent
}

func twin(edits ...edit) edit {
	return func(v *lifecycle.View) { v.Twins = append(v.Twins, other(edits...)) }
}

// decision is a case. Its wanted outcome is the action, followed by the marks
// that it sets or the phase and reason that it reports.
type decision struct {
	name  string
	given edit
	want  string
}

func decide(t *testing.T, decider func(lifecycle.View) lifecycle.Step, base edit, cases []decision) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			v := view(base, c.given)
			before := v.Intent.DeepCopy()
			if got := outcome(before, decider(v)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func outcome(before *lifecycle.Intent, step lifecycle.Step) string {
	words := []string{string(step.Action)}
	add := func(set bool, word string) {
		if set && word != "" {
			words = append(words, word)
		}
	}
	if was, spec := &before.Spec, step.Spec; step.Action == lifecycle.Write {
		add(spec.InDoubt && !was.InDoubt, "doubt")
		add(spec.VolumeHandle != was.VolumeHandle, "handle")
		add(spec.Published != was.Published && (was.Published == nil || *spec.Published != *was.Published), "published")
		add(spec.Discarded && !was.Discarded, "discarded")
		add(spec.HeldAs != was.HeldAs, string(spec.HeldAs))
	}
	add(step.IfUnchanged, "if unchanged")
	if status := step.Status; status != nil && step.Action != lifecycle.Refuse {
		add(true, string(status.Phase))
		add(true, string(status.Reason))
	}
	return strings.Join(words, " ")
}
