package chaos

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

func (u *user) takeBriefDelay() error {
	u.claim.Spec.StorageClassName = &u.briefDelay.Name
	return nil
}

func (u *user) takeLongDelay() error {
	u.claim.Spec.StorageClassName = &u.longDelay.Name
	return nil
}

func (u *user) shareWithDelay() error {
	u.claim.Spec.StorageClassName = &u.sharedDelay.Name
	return u.another("neighbour-of-" + u.claim.Name).do(inUse...)
}

// awaitReleased takes either policy, since eject sets waiting PVs to Retain.
func (u *user) awaitReleased() error {
	return u.awaitReason(ledgerv1.ReasonDeletionDelayed, ledgerv1.ReasonReleased)
}

// expectGone is checked at the end, since a pause may keep the volume for a while.
func (u *user) expectGone() error {
	u.orderedDeleted.Store(u.pv.Spec.CSI.VolumeHandle, u.claim.Name)
	return nil
}

// restoreReleased restores a Released PV, and applies the claim's manifest again as it was, which must get the same volume.
func (u *user) restoreReleased() error {
	reserved := func(intent *harness.Intent) bool {
		return intent != nil && intent.Spec.Order == nil && intent.Status.Reason == ledgerv1.ReasonReserved
	}
	if err := u.command("restore", reserved); err != nil {
		return err
	}
	if err := u.await(func() bool { return reserved(u.intent()) }); err != nil {
		return err
	}
	// Until the binder has seen the reservation, it would ask for a new volume.
	err := u.keepTrying(func(api client.Client) error {
		pv := &corev1.PersistentVolume{}
		err := api.Get(u.ctx, client.ObjectKeyFromObject(u.pv), pv)
		return cmp.Or(err, harness.Expect(pv.Status.Phase == corev1.VolumeAvailable, "the restored PV is %s", pv.Status.Phase))
	})
	if err != nil {
		return err
	}
	successor := u.another(u.claim.Name)
	if err := successor.do(inUse...); err != nil {
		return err
	}
	got, want := successor.pv.Spec.CSI.VolumeHandle, u.pv.Spec.CSI.VolumeHandle
	return harness.Expect(got == want, "volume %s was restored, and the claim got %s", want, got)
}
