package exporter

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const driver = "ebs.csi.aws.com"

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

type (
	intentEdit func(*ledgerv1.VolumeProvisioningIntent)
	volumeEdit func(*corev1.PersistentVolume)
)

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }

// newIntent is an hour old and Pending, for the claim with the UID "claim".
func newIntent(edits ...intentEdit) *intent {
	object := &ledgerv1.VolumeProvisioningIntent{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: *ago(time.Hour)},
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
func newVolume(edits ...volumeEdit) *volume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: "pvc-claim", CreationTimestamp: *ago(time.Minute),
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

func byUID[R any](records ...*R) map[types.UID]*R {
	indexed := map[types.UID]*R{}
	for i, record := range records {
		if record != nil {
			indexed[types.UID(fmt.Sprint(i))] = record
		}
	}
	return indexed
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
		intent *intent
		claim  *claim
		volume *volume
		want   string
	}{
		"the claim waits":                 {newIntent(), &claim{}, nil, pending},
		"the claim is ahead of the PV":    {newIntent(), &claim{volumeName: "pvc-claim"}, nil, pending},
		"an unrelated PV has the name":    {newIntent(), &claim{}, newVolume(unrelated), pending},
		"the claim is gone":               {newIntent(), nil, nil, claimGone},
		"the claim is bound elsewhere":    {newIntent(withHandle), &claim{volumeName: "static"}, nil, claimGone},
		"the request was given up":        {newIntent(superseded), &claim{}, nil, "Orphaned/PossibleDuplicate"},
		"the audit has just found it":     {newIntent(audited, withHandle), nil, nil, "Orphaned/Untracked"},
		"a Bound one has lost its PV":     {newIntent(published, wasBound), nil, nil, "Orphaned/PersistentVolumeGone"},
		"the lost PV was to be retained":  {newIntent(published, wasBound, retains), nil, nil, "Retained/"},
		"the PV came and went":            {newIntent(published), &claim{volumeName: "pvc-claim"}, nil, "Orphaned/PersistentVolumeGone"},
		"the PV is ahead of the handle":   {newIntent(), nil, newVolume(), bound},
		"the PV is ahead of the status":   {newIntent(published), &claim{}, newVolume(), bound},
		"the PV is a stand-in":            {newIntent(withHandle), nil, newVolume(standIn), claimGone},
		"the PV has some other handle":    {newIntent(withHandle), nil, newVolume(func(pv *corev1.PersistentVolume) { pv.Spec.CSI.VolumeHandle = "vol-2" }), claimGone},
		"the sidecar's verdict is let be": {newIntent(orphaned(ledgerv1.ReasonResolving, nil)), nil, nil, "Orphaned/Resolving"},
	} {
		c := takeCensus(view{now: now, intents: byUID(test.intent), volumes: byUID(test.volume), claims: map[types.UID]*claim{"claim": test.claim}})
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
	c := takeCensus(view{now: now, intents: byUID(newIntent(hold), newIntent(hold, published, probablyDeleted), newIntent(hold, withHandle))})
	want := map[group]*tally{
		{driver, "fast", ledgerv1.PhaseOrphaned, ledgerv1.ReasonPolicyHold}: {count: 3, confirmedBytes: 1024, possibleBytes: 2048, oldest: 10 * time.Minute},
	}
	if diff := cmp.Diff(want, c.groups, cmp.AllowUnexported(tally{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAVolumeWhosePVWentUnseenIsNotConfirmed(t *testing.T) {
	c := takeCensus(view{now: now, intents: byUID(newIntent(published))})
	if got := c.groups[group{driver, "fast", ledgerv1.PhaseOrphaned, reasonVolumeGone}]; got == nil || got.confirmedBytes != 0 || got.possibleBytes != 1024 {
		t.Errorf("got %+v, want possible bytes only", got)
	}
}

func TestOverdue(t *testing.T) {
	c := takeCensus(view{now: now, intents: byUID(
		newIntent(orphaned(ledgerv1.ReasonGracePeriod, ago(-24*time.Hour))),
		newIntent(orphaned(ledgerv1.ReasonDeleteFailed, ago(time.Minute))),
		newIntent(orphaned(ledgerv1.ReasonDeleteFailed, ago(2*time.Minute))),
		newIntent(orphaned(ledgerv1.ReasonResolving, nil)),
		newIntent(orphaned(ledgerv1.ReasonUnresolved, nil)),
	)})
	want := map[ledgerv1.Reason]time.Duration{
		ledgerv1.ReasonGracePeriod: 0, ledgerv1.ReasonDeleteFailed: 2 * time.Minute, ledgerv1.ReasonResolving: 10 * time.Minute,
	}
	if diff := cmp.Diff(want, c.drivers[driver].overdue); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEachUnnoticedOrphanHasItsOwnClock(t *testing.T) {
	var since map[types.UID]time.Time
	for minute, step := range []struct {
		uid  types.UID
		want time.Duration
	}{{"a", 0}, {"a", time.Minute}, {"a", 2 * time.Minute}, {"b", 0}, {"a", 0}} {
		c := takeCensus(view{now: now.Add(time.Duration(minute) * time.Minute), intents: map[types.UID]*intent{step.uid: newIntent()}, noticed: since})
		if got := c.drivers[driver].overdue[reasonClaimGone]; got != step.want {
			t.Errorf("minute %d: overdue by %s, want %s", minute, got, step.want)
		}
		since = c.noticed
	}
}

func TestVolumesWithNoIntent(t *testing.T) {
	type counts struct{ Outside, Unadopted, Released int }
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
		intent *intent
		volume *volume
		want   *counts
	}{
		"of a driver that is not covered":  {nil, nil, newVolume(released), nil},
		"of a named driver with no intent": {[]string{driver}, nil, newVolume(old), &counts{Outside: 1}},
		"none, of a named driver":          {[]string{driver}, nil, nil, &counts{}},
		"newer than the ledger":            {nil, newIntent(published), newVolume(unrelated), &counts{Outside: 1}},
		"older than the ledger":            {[]string{driver}, newIntent(published), newVolume(unrelated, old), &counts{Unadopted: 1}},
		"whose intent was deleted by hand": {nil, newIntent(published), newVolume(unrelated, ours), &counts{Unadopted: 1}},
		"static":                           {nil, newIntent(published), newVolume(unrelated, static), &counts{}},
		"released and on hold":             {nil, newIntent(published, func(in *ledgerv1.VolumeProvisioningIntent) { in.Spec.Hold = true }), newVolume(released), &counts{}},
		"a stand-in":                       {nil, newIntent(published), newVolume(unrelated, standIn, released), &counts{}},
		"being deleted":                    {nil, newIntent(published), newVolume(unrelated, released), &counts{Released: 1}},
		"released and retained":            {nil, newIntent(published), newVolume(released, retain), &counts{}},
		"whose intent has no handle yet":   {nil, newIntent(), newVolume(), &counts{}},
		"in-tree, with an intent":          {nil, newIntent(published), newVolume(inTree), &counts{}},
		"in-tree, with none":               {[]string{driver}, nil, newVolume(inTree), &counts{Outside: 1}},
	} {
		var got *counts
		if d := takeCensus(view{now: now, drivers: test.named, intents: byUID(test.intent), volumes: byUID(test.volume)}).drivers[driver]; d != nil {
			got = &counts{d.outside, d.unadopted, d.released}
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
