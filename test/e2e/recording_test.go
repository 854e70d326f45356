package e2e_test

import (
	"testing"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestSidecarKnowsItsOwnIntentThoughTheReplyIsLost(t *testing.T) {
	t.Parallel()
	w, _, api := worldBehindProxy(t, "--timeout=1h")
	lost := api.DropReply(proxy.Requests(ledgerv1.Plural, "create"))
	call := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume})
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	lost.Wait(1)

	call.Wait(1)
	if w.IntentsOf(claim)[0].Spec.InDoubt {
		t.Error("the sidecar took its own intent for another's")
	}
	call.Release()
	if left := w.WaitIntent(claim, ledgerv1.PhaseBound).Annotations; len(left) > 0 {
		t.Errorf("the Bound intent keeps the annotations %v", left)
	}
}
