package standing_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

var now = time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }

// orphan is a minute old, has a handle, and was never used, unless an edit says otherwise.
func orphan(reason ledgerv1.Reason, edits ...func(*standing.Intent)) *standing.Intent {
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
	return in
}

func ordered(order ledgerv1.Order) func(*standing.Intent) {
	return func(in *standing.Intent) { in.Spec.Order = &order }
}

// judge sees one intent, beside a claim called shop/waits that has no volume.
func judge(in *standing.Intent) standing.State {
	claim := &standing.ClaimSummary{Key: types.NamespacedName{Namespace: "shop", Name: "waits"}, Claim: standing.Claim{UID: "1"}}
	return slices.Collect(standing.Snapshot{Now: now, Intents: []*standing.Intent{in}, Claims: []*standing.ClaimSummary{claim}}.Volumes())[0].State
}

func TestOnlyAVolumeWhoseWholeLifeWasSeenIsSaidToHoldNoData(t *testing.T) {
	for name, c := range map[string]struct {
		intent *standing.Intent
		want   standing.DataVerdict
	}{
		"never used":       {orphan(ledgerv1.ReasonPolicyHold), standing.DataNo},
		"published":        {orphan(ledgerv1.ReasonDeleteFailed, func(in *standing.Intent) { in.Spec.Published = &ledgerv1.Publication{} }), standing.DataYes},
		"imported":         {orphan(ledgerv1.ReasonImported), standing.DataUnknown},
		"stale, but shown": {orphan(ledgerv1.ReasonPolicyHold, func(in *standing.Intent) { in.Spec.HeldAs = ledgerv1.ReasonStale }), standing.DataUnknown},
		"class shares":     {orphan(ledgerv1.ReasonPolicyHold, func(in *standing.Intent) { in.Spec.DataSharing = ledgerv1.DataSharingByClaimName }), standing.DataUnknown},
		"class unchecked":  {orphan(ledgerv1.ReasonPolicyHold, func(in *standing.Intent) { in.Spec.DataSharing = "" }), standing.DataUnknown},
		"claim rescued":    {orphan(ledgerv1.ReasonClaimBoundElsewhere), standing.DataUnknown},
		"static PV":        {orphan(ledgerv1.ReasonStaticPersistentVolume), standing.DataUnknown},
		"superseded":       {orphan(ledgerv1.ReasonPolicyHold, func(in *standing.Intent) { in.Spec.Origin = ledgerv1.OriginSuperseded }), standing.DataUnknown},
		"clone":            {orphan(ledgerv1.ReasonPolicyHold, func(in *standing.Intent) { in.Spec.Source = &ledgerv1.Source{} }), standing.DataUnknown},
		"hold overridden":  {orphan(ledgerv1.ReasonDeleting, ordered(ledgerv1.Order{Action: ledgerv1.ActionDelete, IntentUID: "intent-1"})), standing.DataUnknown},
		"status dropped":   {orphan("", func(in *standing.Intent) { in.Status = ledgerv1.IntentStatus{} }), standing.DataUnknown},
		"a later reason":   {orphan("Quarantined"), standing.DataUnknown},
	} {
		if got := judge(c.intent).Data; got.Verdict != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestCleanupOnTimeNeedsNobody(t *testing.T) {
	due := func(d time.Duration) func(*standing.Intent) {
		return func(in *standing.Intent) { in.Status.DeleteAfter = ago(d) }
	}
	waiting := func(d time.Duration) *standing.Intent {
		return orphan("", func(in *standing.Intent) {
			in.Status.Phase, in.CreationTimestamp, in.Spec.Claim.Name = ledgerv1.PhasePending, *ago(d), "waits"
		})
	}
	for name, c := range map[string]struct {
		intent *standing.Intent
		want   bool
	}{
		"in its grace period": {orphan(ledgerv1.ReasonGracePeriod, due(-time.Hour)), false},
		"just due":            {orphan(ledgerv1.ReasonGracePeriod, due(time.Minute)), false},
		"overdue":             {orphan(ledgerv1.ReasonGracePeriod, due(time.Hour)), true},
		"resolving":           {orphan(ledgerv1.ReasonResolving, func(in *standing.Intent) { in.Status.ResolveBy = ago(-time.Hour) }), false},
		"resolving, too long": {orphan(ledgerv1.ReasonResolving, func(in *standing.Intent) { in.Status.ResolveBy = ago(time.Hour) }), true},
		"held":                {orphan(ledgerv1.ReasonRetainPolicy), true},
		"pending":             {waiting(time.Minute), false},
		"pending, too long":   {waiting(time.Hour), true},
	} {
		if got := judge(c.intent).NeedsPerson; got != c.want {
			t.Errorf("%s: needsPerson is %t", name, got)
		}
	}
}

// withPV is a cluster whose one volume was made a year ago, and released an hour ago under Delete.
func withPV(edits ...func(*standing.Snapshot)) standing.Snapshot {
	in := orphan("", func(in *standing.Intent) {
		in.Spec.Published, in.Spec.Class = &ledgerv1.Publication{Name: "pvc-1", UID: "pv"}, &ledgerv1.ClassReference{Name: "standard"}
		in.Status = ledgerv1.IntentStatus{Phase: ledgerv1.PhaseBound, PhaseChangedAt: ago(365 * 24 * time.Hour)}
	})
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-1", UID: "pv", CreationTimestamp: *in.Status.PhaseChangedAt, Annotations: map[string]string{}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete, StorageClassName: "standard",
			ClaimRef:               &corev1.ObjectReference{Namespace: "shop", Name: "data", UID: "1"},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: in.Spec.Driver, VolumeHandle: "vol-1"}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeReleased, LastPhaseTransitionTime: ago(time.Hour)},
	}
	s := standing.Snapshot{Now: now, Intents: []*standing.Intent{in}, PVs: []*corev1.PersistentVolume{pv}}
	for _, edit := range edits {
		edit(&s)
	}
	return s
}

func TestStateOfAVolumeWithAPV(t *testing.T) {
	type snapshot = standing.Snapshot
	delay := func(value string) func(*snapshot) {
		return func(s *snapshot) { s.PVs[0].Annotations[ledgerv1.DeletionDelayAnnotation] = value }
	}
	pause := func(name string) func(*snapshot) {
		return func(s *snapshot) { s.Pauses = []*ledgerv1.DeletionPause{{ObjectMeta: metav1.ObjectMeta{Name: name}}} }
	}
	phase := func(phase corev1.PersistentVolumePhase) func(*snapshot) {
		return func(s *snapshot) { s.PVs[0].Status.Phase = phase }
	}
	changed := func(at *metav1.Time) func(*snapshot) {
		return func(s *snapshot) { s.PVs[0].Status.LastPhaseTransitionTime = at }
	}
	retain := func(s *snapshot) { s.PVs[0].Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain }
	reserved := func(s *snapshot) { s.PVs[0].Status.Phase, s.PVs[0].Spec.ClaimRef.UID = corev1.VolumeAvailable, "" }
	noIntent := func(s *snapshot) { s.Intents = nil }
	for name, c := range map[string]struct {
		cluster     snapshot
		reason      ledgerv1.Reason
		age         time.Duration
		needsPerson bool
	}{
		"in use":                     {withPV(phase(corev1.VolumeBound)), "", time.Hour, false},
		"just released":              {withPV(changed(ago(time.Second))), ledgerv1.ReasonDeleting, time.Second, false},
		"late":                       {withPV(), ledgerv1.ReasonReleasedNotDeleted, time.Hour, true},
		"under Retain":               {withPV(retain), ledgerv1.ReasonReleased, time.Hour, false},
		"with no time of release":    {withPV(retain, changed(nil)), ledgerv1.ReasonReleased, 0, false},
		"delayed":                    {withPV(delay("2h")), ledgerv1.ReasonDeletionDelayed, time.Hour, false},
		"its delay has just ended":   {withPV(delay("59m")), ledgerv1.ReasonDeleting, time.Hour, false},
		"its delay is invalid":       {withPV(delay("a week")), ledgerv1.ReasonInvalidDeletionDelay, time.Hour, true},
		"all are paused":             {withPV(pause("all")), ledgerv1.ReasonDeletionPaused, time.Hour, false},
		"its driver is paused":       {withPV(pause("disk.example.com")), ledgerv1.ReasonDeletionPaused, time.Hour, false},
		"another driver is paused":   {withPV(pause("other")), ledgerv1.ReasonReleasedNotDeleted, time.Hour, true},
		"delayed and paused":         {withPV(delay("2h"), pause("all")), ledgerv1.ReasonDeletionDelayed, time.Hour, false},
		"delayed, of no known class": {withPV(delay("2h"), noIntent), ledgerv1.ReasonSharedData, time.Hour, true},
		"on hold":                    {withPV(delay("2h"), func(s *snapshot) { s.Intents[0].Spec.Hold = true }), ledgerv1.ReasonReleasedOnHold, time.Hour, true},
		"Failed":                     {withPV(phase(corev1.VolumeFailed)), ledgerv1.ReasonReclaimFailed, time.Hour, true},
		"reserved":                   {withPV(retain, reserved), ledgerv1.ReasonReserved, time.Hour, false},
		"reserved for over a day":    {withPV(retain, reserved, changed(ago(25*time.Hour))), ledgerv1.ReasonReserved, 25 * time.Hour, true},
		"its node is gone":           {withPV(func(s *snapshot) { s.Intents[0].Spec.Node, s.Nodes = "a", sets.New("b") }), ledgerv1.ReasonNodeGone, time.Hour, true},
		"its PV has just gone": {withPV(func(s *snapshot) {
			s.PVs, s.Intents[0].Spec.ReclaimPolicy = nil, corev1.PersistentVolumeReclaimRetain
		}), ledgerv1.ReasonRetained, 0, false},
	} {
		volumes := slices.Collect(c.cluster.Volumes())
		if got := volumes[0].State; len(volumes) != 1 || got.Reason != c.reason || got.Age(now) != c.age || got.NeedsPerson != c.needsPerson || got.Data.Verdict != standing.DataYes {
			t.Errorf("%s: got %d volumes, and %+v", name, len(volumes), got)
		}
	}
}

func TestAVolumeThatIsKeptIsNotDueWhateverItsStatusStillSays(t *testing.T) {
	retained := withPV().Intents[0]
	retained.Spec.ReclaimPolicy, retained.Status.Reason = corev1.PersistentVolumeReclaimRetain, ledgerv1.ReasonDeletionDelayed
	hold := func(in *standing.Intent) { in.Spec.Hold = true }
	restore := ordered(ledgerv1.Order{Action: ledgerv1.ActionRestore, IntentUID: "intent-1"})
	for name, c := range map[string]struct {
		intent *standing.Intent
		want   ledgerv1.Reason
	}{
		"its delayed PV went under Retain": {retained, ledgerv1.ReasonRetained},
		"held in its grace period":         {orphan(ledgerv1.ReasonGracePeriod, hold), ledgerv1.ReasonPolicyHold},
		"held during a pause":              {orphan(ledgerv1.ReasonDeletionPaused, hold), ledgerv1.ReasonPolicyHold},
		"restored in its grace period":     {orphan(ledgerv1.ReasonGracePeriod, restore), ledgerv1.ReasonRestoring},
		"restored during a pause":          {orphan(ledgerv1.ReasonDeletionPaused, restore), ledgerv1.ReasonRestoring},
	} {
		c.intent.Status.DeleteAfter = ago(-time.Hour)
		for _, pauses := range [][]*ledgerv1.DeletionPause{nil, {{ObjectMeta: metav1.ObjectMeta{Name: ledgerv1.PauseAll}}}} {
			got := slices.Collect(standing.Snapshot{Now: now, Intents: []*standing.Intent{c.intent}, Pauses: pauses}.Volumes())[0].State
			if got.Reason != c.want || !got.DueAt.IsZero() {
				t.Errorf("%s, with %d pauses: got %s, due at %s", name, len(pauses), got.Reason, got.DueAt)
			}
		}
	}
}

func TestAClaimWaitsFromWhenItWasHandedToTheDriver(t *testing.T) {
	const provisioner = "volume.kubernetes.io/storage-provisioner"
	late := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "late"}, Provisioner: "disk.example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
	for name, c := range map[string]struct {
		edit  func(*corev1.PersistentVolumeClaim)
		waits bool
	}{
		"its pod has a node": {func(*corev1.PersistentVolumeClaim) {}, true},
		"it has had no pod":  {func(c *corev1.PersistentVolumeClaim) { c.Annotations = nil }, false},
		"its node was full":  {func(c *corev1.PersistentVolumeClaim) { delete(c.Annotations, "volume.kubernetes.io/selected-node") }, true},
		"it has its volume":  {func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = "pv" }, false},
		"no such driver":     {func(c *corev1.PersistentVolumeClaim) { c.Annotations[provisioner] = "made-up" }, false},
		"it has a populator": {func(c *corev1.PersistentVolumeClaim) {
			c.Spec.DataSourceRef = &corev1.TypedObjectReference{Kind: "Import"}
		}, false},
	} {
		claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &late.Name}, ObjectMeta: metav1.ObjectMeta{
			CreationTimestamp: *ago(24 * time.Hour),
			Annotations:       map[string]string{provisioner: late.Provisioner, "volume.kubernetes.io/selected-node": "a"},
			ManagedFields:     []metav1.ManagedFieldsEntry{{Time: ago(time.Minute), FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + provisioner + `":{}}}}`)}},
		}}
		c.edit(claim)
		got := standing.Snapshot{Classes: []*storagev1.StorageClass{late}, Claims: []*standing.ClaimSummary{standing.SummarizeClaim(claim)}}.WaitingClaims()
		if (len(got) == 1) != c.waits || c.waits && !got[0].Request.Since.Equal(ago(time.Minute).Time) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
