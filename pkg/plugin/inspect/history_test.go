package inspect

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

func TestADeletionIsDescribedWithWhenWhyAndByWhom(t *testing.T) {
	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	const start = "Volume vol-1 of claim shop/data was deleted at 2026-01-05T10:00:00Z (7d ago), "
	for _, c := range []struct {
		reason   ledgerv1.DeletionReason
		by, want string
	}{
		{ledgerv1.DeletionReleased, "", "because its claim was deleted, and the reclaim policy was Delete (Released)."},
		{ledgerv1.DeletionReleased, "ana", "(Released), on the order of ana."},
		{ledgerv1.DeletionOrdered, "ana\n", "ago), on the order of ana ."},
		{ledgerv1.DeletionOrdered, "", "an operator whose name was not recorded."},
		{"Novel", "", "does not know (Novel)."},
	} {
		got := describeDeletion(&ledgerv1.VolumeDeletion{Spec: ledgerv1.DeletionSpec{
			VolumeHandle: "vol-1", Claim: &ledgerv1.ClaimReference{Namespace: "shop", Name: "data"},
			DeletedAt: metav1.NewTime(at), Reason: c.reason, OrderedBy: c.by,
		}}, at.AddDate(0, 0, 7))
		if !strings.HasPrefix(got, start) || !strings.HasSuffix(got, c.want) {
			t.Errorf("%s by %q: got %q, want it to end in %q", c.reason, c.by, got, c.want)
		}
	}
}

func TestANamespaceNarrowsOnlyAClaimThatLacksOne(t *testing.T) {
	d := &ledgerv1.VolumeDeletion{Spec: ledgerv1.DeletionSpec{
		VolumeHandle: "vol-1", PersistentVolumeName: "pv-1", Claim: &ledgerv1.ClaimReference{Namespace: "pv", Name: "data"},
	}}
	for target, want := range map[string]bool{"pvc/data": false, "data": false, "pv/data": true, "pv/pv-1": true, "vol-1": true, "": false} {
		if got := refersTo(target, "default", d); got != want {
			t.Errorf("%q: got %t, want %t", target, got, want)
		}
	}
}
