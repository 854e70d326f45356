package leftover

import (
	"errors"
	"slices"
	"testing"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWaitsFor(t *testing.T) {
	local := corev1.PersistentVolumeClaimSpec{DataSource: &corev1.TypedLocalObjectReference{Kind: snapshotKind, Name: "daily"}}
	for name, c := range map[string]struct {
		spec  corev1.PersistentVolumeClaimSpec
		phase corev1.PersistentVolumeClaimPhase
		want  string
	}{
		"pending":   {local, corev1.ClaimPending, "here/daily"},
		"no phase":  {local, "", "here/daily"},
		"bound":     {local, corev1.ClaimBound, ""},
		"no source": {},
		"clone":     {spec: corev1.PersistentVolumeClaimSpec{DataSource: &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "daily"}}},
		"other namespace": {
			spec: corev1.PersistentVolumeClaimSpec{DataSourceRef: &corev1.TypedObjectReference{Kind: snapshotKind, Name: "daily", Namespace: new("there")}},
			want: "there/daily",
		},
	} {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "here"}, Spec: c.spec}
		claim.Status.Phase = c.phase
		if snapshot, waiting := waitsFor(claim); waiting != (c.want != "") || waiting && snapshot.String() != c.want {
			t.Errorf("%s: got %s, %t; want %q", name, snapshot, waiting, c.want)
		}
	}
}

func TestResponsibleFor(t *testing.T) {
	live, terminating := &metav1.ObjectMeta{}, &metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}
	of := func(driver string) *snapshotv1.VolumeSnapshotContent {
		return &snapshotv1.VolumeSnapshotContent{Spec: snapshotv1.VolumeSnapshotContentSpec{Driver: driver}}
	}
	for name, c := range map[string]struct {
		snapshot *metav1.ObjectMeta
		content  *snapshotv1.VolumeSnapshotContent
		want     bool
	}{
		"our content":                   {live, of("ours"), true},
		"another driver's, terminating": {terminating, of("other"), false},
		"no content":                    {live, nil, false},
		"no content, terminating":       {terminating, nil, true},
	} {
		if got := responsibleFor("ours", c.snapshot, c.content); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestManyFailuresMakeOneShortError(t *testing.T) {
	first := errors.New("denied")
	for count, want := range map[int]string{1: "denied", 1000: "denied (and 999 more)"} {
		if err := firstOf(slices.Repeat([]error{first}, count)); !errors.Is(err, first) || err.Error() != want {
			t.Errorf("%d failures gave %q, want %q", count, err, want)
		}
	}
	if err := firstOf(nil); err != nil {
		t.Errorf("no failure gave %q", err)
	}
}
