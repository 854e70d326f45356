package lifecycle_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const (
	driverName = "example.com"
	name       = "pvc-1"
	handle     = "vol-1"
	retain     = corev1.PersistentVolumeReclaimRetain
	remove     = corev1.PersistentVolumeReclaimDelete
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.MicroTime { return metav1.NewMicroTime(now.Add(-d)) }

// edit is one way in which a case differs from the plain view.
type edit = func(*lifecycle.View)

// view is a confirmed view of an intent that was recorded five minutes ago, by
// an earlier process, and whose claim waits.
func view(edits ...edit) lifecycle.View {
	v := lifecycle.View{Facts: standing.Facts{
		Now: now, Confirmed: true, Claim: &standing.Claim{UID: "claim"}, Seen: standing.Seen{Since: now},
		Class: &classpolicy.Terms{Reclaim: remove, Sharing: v1alpha1.DataSharingNever},
		Sidecar: standing.Sidecar{
			ClusterID: "here", GracePeriod: time.Minute, ResolveTimeout: time.Hour, OrphanPolicy: v1alpha1.OrphanPolicyDelete,
		},
		Intent: &standing.Intent{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: "intent", Generation: 1},
			Spec: v1alpha1.IntentSpec{
				Origin: v1alpha1.OriginProvisioned, ClusterID: "here", VolumeName: name, ReclaimPolicy: remove,
				Driver: driverName, DataSharing: v1alpha1.DataSharingNever,
				Claim: &v1alpha1.ClaimReference{Name: "data", UID: "claim"}, Class: &v1alpha1.ClassReference{Name: "standard"}, Request: &v1alpha1.Request{},
			},
			Status: v1alpha1.IntentStatus{Phase: v1alpha1.PhasePending},
		},
	}}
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

func cached(v *lifecycle.View)         { v.Confirmed = false }
func createdNothing(v *lifecycle.View) { v.Memory.CreatedNothing = true }
func called(v *lifecycle.View)         { v.Memory.Called = true }
func prepared(v *lifecycle.View)       { v.Memory.Prepared = true }
func inDoubt(v *lifecycle.View)        { v.Intent.Spec.InDoubt = true }
func handled(v *lifecycle.View)        { v.Intent.Spec.VolumeHandle = handle }
func discarded(v *lifecycle.View)      { v.Intent.Spec.Discarded = true }
func onHold(v *lifecycle.View)         { v.Intent.Spec.Hold = true }
func retaining(v *lifecycle.View)      { v.Intent.Spec.ReclaimPolicy = retain }
func imported(v *lifecycle.View)       { v.Intent.Spec.ClusterID = "elsewhere" }
func suffixed(v *lifecycle.View)       { v.Intent.Name += "-copy" }
func otherNode(v *lifecycle.View)      { v.Intent.Spec.Node, v.Sidecar.Node = "there", "here" }
func noClaim(v *lifecycle.View)        { v.Claim = nil }
func waiting(v *lifecycle.View)        { v.Claim = &standing.Claim{UID: "claim"} }
func recreated(v *lifecycle.View)      { v.Claim = &standing.Claim{UID: "another"} }

func unusable(v *lifecycle.View) {
	v.Intent.Spec.Volume = &v1alpha1.Volume{Defect: v1alpha1.DefectTooSmall}
}

func clone(v *lifecycle.View) {
	v.Intent.Spec.Source = &v1alpha1.Source{Kind: v1alpha1.SourceKindClaim}
}

func published(v *lifecycle.View) {
	handled(v)
	v.Intent.Spec = pvspec.Follow(v.Intent.Spec, pv().PersistentVolume)
}

// made is a successful call whose handle is not stored yet.
func made(v *lifecycle.View) {
	spec := v.Intent.Spec
	spec.VolumeHandle = handle
	v.Memory = lifecycle.Memory{Called: true, UnstoredResult: &spec}
}

func recorded(d time.Duration) edit {
	return func(v *lifecycle.View) {
		v.Intent.Spec.RecordedAt, v.Intent.CreationTimestamp = ago(d), metav1.NewTime(ago(d).Time)
	}
}

func lost(d time.Duration) edit {
	return func(v *lifecycle.View) {
		v.Claim, v.Intent.Status.ClaimLostAt, v.Intent.Status.Phase = nil, new(ago(d)), v1alpha1.PhaseOrphaned
		v.Seen.Since = ago(d).Time
	}
}

func boundTo(volume string) edit {
	return func(v *lifecycle.View) { v.Claim = &standing.Claim{UID: "claim", VolumeName: volume, Bound: true} }
}

func origin(o v1alpha1.Origin) edit              { return func(v *lifecycle.View) { v.Intent.Spec.Origin = o } }
func heldAs(r v1alpha1.Reason) edit              { return func(v *lifecycle.View) { v.Intent.Spec.HeldAs = r } }
func reason(r v1alpha1.Reason) edit              { return func(v *lifecycle.View) { v.Intent.Status.Reason = r } }
func class(change func(*classpolicy.Terms)) edit { return func(v *lifecycle.View) { change(v.Class) } }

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

func failedTry(answer lifecycle.Answer, change lifecycle.Change) edit {
	return func(v *lifecycle.View) {
		failure := v1alpha1.Failure{Operation: v1alpha1.OperationCreateVolume}
		v.Memory = v.AfterFailedTry(lifecycle.FailedTry{Answer: answer, Failure: failure, Change: change, Sent: true}, lifecycle.Backoff{Start: time.Second, Max: time.Minute})
	}
}

func backingOff(v *lifecycle.View) {
	failedTry(lifecycle.Failed, lifecycle.Unchanged)(v)
	v.Memory.FailedTry = nil
}

// pvEdit is one way in which a PV differs from the provisioned, Bound one.
type pvEdit = func(*standing.PV)

func pv(edits ...pvEdit) standing.PV {
	p := standing.PV{Owned: true, Dynamic: true, PersistentVolume: &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "pv", Finalizers: []string{pvspec.Finalizer}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeReclaimPolicy: remove,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: handle}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}}
	for _, edit := range edits {
		edit(&p)
	}
	return p
}

func released(p *standing.PV) { p.Status.Phase = corev1.VolumeReleased }
func kept(p *standing.PV)     { p.Spec.PersistentVolumeReclaimPolicy = retain }
func otherDriver(p *standing.PV) {
	p.Owned, p.Dynamic, p.OtherDriver, p.Spec.CSI.Driver = false, false, true, "other"
}
func elsewhere(p *standing.PV)   { p.OtherNode = true }
func static(p *standing.PV)      { p.Dynamic = false }
func terminating(p *standing.PV) { p.DeletionTimestamp = new(metav1.NewTime(now)) }
func unfinalized(p *standing.PV) { p.Finalizers = nil }
func otherVolume(p *standing.PV) { p.Spec.CSI.VolumeHandle = "vol-2" }
func second(p *standing.PV)      { p.Name, p.UID = "second", "second" }

func follows(edits ...pvEdit) edit {
	return func(v *lifecycle.View) { v.Intent.Spec = pvspec.Follow(v.Intent.Spec, pv(edits...).PersistentVolume) }
}

func named(edits ...pvEdit) edit { return func(v *lifecycle.View) { v.NamedPV = new(pv(edits...)) } }

func holder(edits ...pvEdit) edit {
	return func(v *lifecycle.View) { v.PVs = append(v.PVs, pv(edits...)) }
}

// other is a second intent with the handle.
func other(edits ...edit) *standing.Intent {
	rename := func(v *lifecycle.View) {
		v.Intent.Name, v.Intent.Spec.VolumeName, v.Intent.UID = "pvc-2", "pvc-2", types.UID("other")
	}
	return view(rename, handled, all(edits...)).Intent
}

func sameHandle(edits ...edit) edit {
	return func(v *lifecycle.View) { v.OtherIntents = append(v.OtherIntents, other(edits...)) }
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

func outcome(before *standing.Intent, step lifecycle.Step) string {
	words := []string{string(step.Action)}
	add := func(set bool, word string) {
		if set && word != "" {
			words = append(words, word)
		}
	}
	if was, spec := &before.Spec, step.Spec; step.Action == lifecycle.WriteSpec {
		add(spec.InDoubt && !was.InDoubt, "doubt")
		add(spec.VolumeHandle != was.VolumeHandle, "handle")
		add(spec.Published != was.Published && (was.Published == nil || *spec.Published != *was.Published), "published")
		add(spec.ProbablyDeleted && !was.ProbablyDeleted, "probably deleted")
		add(spec.HeldAs != was.HeldAs, string(spec.HeldAs))
	}
	if status := step.Status; status != nil {
		add(true, string(status.Phase))
		add(true, string(status.Reason))
	}
	return strings.Join(words, " ")
}
