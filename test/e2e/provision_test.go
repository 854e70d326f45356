package e2e_test

import (
	"testing"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

func TestClaimBindsAndItsDeletionRemovesTheVolume(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)

	claim, pv := w.Claim("data", w.Class("standard").Create()).Bind()
	volume := w.Driver.WaitVolumes(1)[0]
	if pv.Spec.CSI.VolumeHandle != volume.ID {
		t.Errorf("the PV names volume %q, but the backend has %q", pv.Spec.CSI.VolumeHandle, volume.ID)
	}
	if intent := w.WaitIntent(claim, ledgerv1.PhaseBound); intent.Spec.VolumeHandle != volume.ID {
		t.Errorf("the intent names volume %q, but the backend has %q", intent.Spec.VolumeHandle, volume.ID)
	}
	w.WaitEvent(claim, "ProvisioningSucceeded", pv.Name)

	w.Delete(claim)
	w.WaitEmpty()
}
