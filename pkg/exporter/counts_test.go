package exporter

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const driver = "ebs.csi.aws.com"

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

type (
	intentEdit func(*ledgerv1.VolumeProvisioningIntent)
	volumeEdit func(*corev1.PersistentVolume)
)

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }

// newIntent is an hour old and Pending, for the claim with the UID "claim".
func newIntent(edits ...intentEdit) *standing.Intent {
	object := &ledgerv1.VolumeProvisioningIntent{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-claim", UID: uuid.NewUUID(), CreationTimestamp: *ago(time.Hour)},
		Spec: ledgerv1.IntentSpec{
			Driver: driver, Origin: ledgerv1.OriginProvisioned, VolumeName: "pvc-claim", Size: resource.MustParse("1Ki"),
			Claim: &ledgerv1.ClaimReference{UID: "claim"}, Class: &ledgerv1.ClassReference{Name: "fast"},
		},
		Status: ledgerv1.IntentStatus{Phase: ledgerv1.PhasePending},
	}
	for _, edit := range edits {
		edit(object)
	}
	return trimIntent(object)
}

func withHandle(in *ledgerv1.VolumeProvisioningIntent) { in.Spec.VolumeHandle = "vol-1" }

func published(in *ledgerv1.VolumeProvisioningIntent) {
	withHandle(in)
	in.Spec.Published = &ledgerv1.Publication{Name: "pvc-claim", UID: "pv"}
}

func orphaned(reason ledgerv1.Reason, deleteAfter *metav1.Time) intentEdit {
	return func(in *ledgerv1.VolumeProvisioningIntent) {
		in.Status = ledgerv1.IntentStatus{Phase: ledgerv1.PhaseOrphaned, Reason: reason, PhaseChangedAt: ago(10 * time.Minute), DeleteAfter: deleteAfter}
	}
}

// newVolume is a minute old, and is what newIntent asks for.
func newVolume(edits ...volumeEdit) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: "pvc-claim", UID: "pv", CreationTimestamp: *ago(time.Minute),
			Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": driver},
		},
		Spec: corev1.PersistentVolumeSpec{
			ClaimRef:                      &corev1.ObjectReference{UID: "claim"},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: "vol-1"}},
		},
	}
	for _, edit := range edits {
		edit(pv)
	}
	return trimVolume(pv)
}

func unrelated(pv *corev1.PersistentVolume) {
	pv.Spec.ClaimRef.UID, pv.Spec.CSI.VolumeHandle = "other", "vol-2"
}

func standIn(pv *corev1.PersistentVolume) {
	pv.Labels = map[string]string{ledgerv1.StandInLabel: "true"}
}

func released(pv *corev1.PersistentVolume) {
	pv.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumeReleased, LastPhaseTransitionTime: ago(time.Second)}
}

func present[R any](records ...*R) []*R {
	return slices.DeleteFunc(records, func(record *R) bool { return record == nil })
}

func claimOf(volume string) *standing.ClaimSummary {
	return &standing.ClaimSummary{Claim: standing.Claim{UID: "claim", VolumeName: volume}}
}

func of(intents ...*standing.Intent) view {
	return view{Snapshot: standing.Snapshot{Now: now, Intents: present(intents...)}}
}

func TestTheStatusIsCheckedAgainstTheCluster(t *testing.T) {
	const pending, bound, claimGone = "Pending/", "Bound/", "Orphaned/ClaimGone"
	audited := func(in *ledgerv1.VolumeProvisioningIntent) { in.Spec.Origin = ledgerv1.OriginAudit }
	wasBound := func(in *ledgerv1.VolumeProvisioningIntent) { in.Status.Phase = ledgerv1.PhaseBound }
	retains := func(in *ledgerv1.VolumeProvisioningIntent) {
		in.Spec.ReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	}
	superseded := func(in *ledgerv1.VolumeProvisioningIntent) { in.Spec.Origin = ledgerv1.OriginSuperseded }
	for name, test := range map[string]struct {
		intent *standing.Intent
		claim  *standing.ClaimSummary
		volume *corev1.PersistentVolume
		want   string
	}{
		"the claim waits":                 {newIntent(), claimOf(""), nil, pending},
		"the claim is ahead of the PV":    {newIntent(), claimOf("pvc-claim"), nil, pending},
		"an unrelated PV has the name":    {newIntent(), claimOf(""), newVolume(unrelated), pending},
		"the claim is gone":               {newIntent(), nil, nil, claimGone},
		"the claim is bound elsewhere":    {newIntent(withHandle), claimOf("static"), nil, claimGone},
		"the request was given up":        {newIntent(superseded), claimOf(""), nil, "Orphaned/PossibleDuplicate"},
		"the audit has just found it":     {newIntent(audited, withHandle), nil, nil, "Orphaned/Untracked"},
		"a Bound one has lost its PV":     {newIntent(published, wasBound), nil, nil, "Orphaned/PersistentVolumeGone"},
		"the lost PV was to be retained":  {newIntent(published, wasBound, retains), nil, nil, "Retained/"},
		"the PV came and went":            {newIntent(published), claimOf("pvc-claim"), nil, "Orphaned/PersistentVolumeGone"},
		"the PV is ahead of the handle":   {newIntent(), nil, newVolume(), bound},
		"the PV is ahead of the status":   {newIntent(published), claimOf(""), newVolume(), bound},
		"the PV is a stand-in":            {newIntent(withHandle), nil, newVolume(standIn), claimGone},
		"the PV has some other handle":    {newIntent(withHandle), nil, newVolume(func(pv *corev1.PersistentVolume) { pv.Spec.CSI.VolumeHandle = "vol-2" }), claimGone},
		"the sidecar's verdict is let be": {newIntent(orphaned(ledgerv1.ReasonResolving, nil)), nil, nil, "Orphaned/Resolving"},
	} {
		v := of(test.intent)
		v.PVs, v.Claims = present(test.volume), present(test.claim)
		c := count(v)
		var got []string
		for g := range c.groups {
			got = append(got, fmt.Sprintf("%s/%s", g.phase, g.reason))
		}
		if diff := cmp.Diff([]string{test.want}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestConfirmedBytesAreKeptApartFromPossibleOnes(t *testing.T) {
	hold := orphaned(ledgerv1.ReasonPolicyHold, nil)
	probablyDeleted := func(in *ledgerv1.VolumeProvisioningIntent) { in.Spec.ProbablyDeleted = true }
	c := count(of(newIntent(hold), newIntent(hold, published, probablyDeleted), newIntent(hold, withHandle)))
	want := map[group]*tally{
		{driver, "fast", ledgerv1.PhaseOrphaned, ledgerv1.ReasonPolicyHold, true}: {count: 3, confirmedBytes: 1024, possibleBytes: 2048, oldest: 10 * time.Minute},
	}
	if diff := cmp.Diff(want, c.groups, cmp.AllowUnexported(tally{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAVolumeWhosePVWasDeletedWithNoSidecarIsNotConfirmed(t *testing.T) {
	c := count(of(newIntent(published)))
	if got := c.groups[group{driver, "fast", ledgerv1.PhaseOrphaned, ledgerv1.ReasonPersistentVolumeGone, false}]; got == nil || got.confirmedBytes != 0 || got.possibleBytes != 1024 {
		t.Errorf("got %+v, want possible bytes only", got)
	}
}

func TestOverdue(t *testing.T) {
	c := count(of(
		newIntent(orphaned(ledgerv1.ReasonGracePeriod, ago(-24*time.Hour))),
		newIntent(orphaned(ledgerv1.ReasonDeleteFailed, ago(time.Minute))),
		newIntent(orphaned(ledgerv1.ReasonDeleteFailed, ago(2*time.Minute))),
		newIntent(orphaned(ledgerv1.ReasonResolving, nil)),
		newIntent(orphaned(ledgerv1.ReasonUnresolved, nil)),
	))
	want := map[ledgerv1.Reason]time.Duration{
		ledgerv1.ReasonGracePeriod: 0, ledgerv1.ReasonDeleteFailed: 2 * time.Minute, ledgerv1.ReasonResolving: 10 * time.Minute,
	}
	if diff := cmp.Diff(want, c.drivers[driver].overdue); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEachUnnoticedOrphanHasItsOwnAge(t *testing.T) {
	var since map[types.UID]time.Time
	for minute, step := range []struct {
		uid  types.UID
		want time.Duration
	}{{"a", 0}, {"a", time.Minute}, {"a", 2 * time.Minute}, {"b", 0}, {"a", 0}} {
		v := of(newIntent())
		v.Now, v.noticed, v.Intents[0].UID = now.Add(time.Duration(minute)*time.Minute), since, step.uid
		c := count(v)
		if got := c.drivers[driver].overdue[ledgerv1.ReasonClaimGone]; got != step.want {
			t.Errorf("minute %d: overdue by %s, want %s", minute, got, step.want)
		}
		since = c.noticed
	}
}

func TestVolumesWithNoIntent(t *testing.T) {
	type figures struct{ Outside, Unadopted, Released int }
	old := func(pv *corev1.PersistentVolume) { pv.CreationTimestamp = *ago(2 * time.Hour) }
	static := func(pv *corev1.PersistentVolume) { pv.Annotations = nil }
	ours := func(pv *corev1.PersistentVolume) {
		pv.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: ledgerv1.FieldManager}}
	}
	retain := func(pv *corev1.PersistentVolume) {
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	}
	inTree := func(pv *corev1.PersistentVolume) {
		pv.Annotations = map[string]string{"pv.kubernetes.io/provisioned-by": "kubernetes.io/aws-ebs", "pv.kubernetes.io/migrated-to": driver}
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws://zone/vol-1"}}
	}
	for name, test := range map[string]struct {
		named  []string
		intent *standing.Intent
		volume *corev1.PersistentVolume
		want   *figures
	}{
		"of a driver that is not covered":  {nil, nil, newVolume(released), nil},
		"of a named driver with no intent": {[]string{driver}, nil, newVolume(old), &figures{Outside: 1}},
		"none, of a named driver":          {[]string{driver}, nil, nil, &figures{}},
		"newer than the ledger":            {nil, newIntent(published), newVolume(unrelated), &figures{Outside: 1}},
		"older than the ledger":            {[]string{driver}, newIntent(published), newVolume(unrelated, old), &figures{Unadopted: 1}},
		"whose intent was deleted by hand": {nil, newIntent(published), newVolume(unrelated, ours), &figures{Unadopted: 1}},
		"static":                           {nil, newIntent(published), newVolume(unrelated, static), &figures{}},
		"released and on hold":             {nil, newIntent(published, func(in *ledgerv1.VolumeProvisioningIntent) { in.Spec.Hold = true }), newVolume(released), &figures{}},
		"a stand-in":                       {nil, newIntent(published), newVolume(unrelated, standIn, released), &figures{}},
		"being deleted":                    {nil, newIntent(published), newVolume(unrelated, released), &figures{Released: 1}},
		"released and retained":            {nil, newIntent(published), newVolume(released, retain), &figures{}},
		"whose intent has no handle yet":   {nil, newIntent(), newVolume(), &figures{}},
		"in-tree, with an intent":          {nil, newIntent(published), newVolume(inTree), &figures{}},
		"in-tree, with none":               {[]string{driver}, nil, newVolume(inTree), &figures{Outside: 1}},
	} {
		var got *figures
		v := of(test.intent)
		v.drivers, v.PVs = test.named, present(test.volume)
		if d := count(v).drivers[driver]; d != nil {
			got = &figures{d.outside, d.unadopted, d.released.count}
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAVolumeThatWaitsIsUnusedAndNotLate(t *testing.T) {
	delayed := func(pv *corev1.PersistentVolume) { pv.Annotations[ledgerv1.DeletionDelayAnnotation] = "1h" }
	pause := &ledgerv1.DeletionPause{ObjectMeta: metav1.ObjectMeta{Name: ledgerv1.PauseAll, CreationTimestamp: *ago(time.Minute)}}
	for reason, test := range map[ledgerv1.Reason]struct {
		volume *corev1.PersistentVolume
		pause  *ledgerv1.DeletionPause
	}{
		ledgerv1.ReasonDeletionDelayed: {newVolume(released, delayed), nil},
		ledgerv1.ReasonDeletionPaused:  {newVolume(released), pause},
	} {
		v := of(newIntent(published))
		v.PVs, v.Pauses = present(test.volume), present(test.pause)
		d := count(v).drivers[driver]
		if unused := d.unused[reason]; unused == nil || unused.confirmedBytes != 1024 || d.justReleased != 1 || d.released.count != 0 || (d.pausedFor != nil) != (test.pause != nil) {
			t.Errorf("%s: got %+v", reason, d)
		}
	}
}

func TestDeletionsAreCountedOnceTheLastVolumeIsGone(t *testing.T) {
	v := of()
	v.deletions = []*deletion{{driver, ago(time.Minute).Time}, {driver, ago(2 * time.Hour).Time}, {driver, ago(2 * week).Time}}
	if got := count(v).deleted[driver]; got == nil || *got != (deletionTally{inHour: 1, inWeek: 2}) {
		t.Errorf("got %+v", got)
	}
}
