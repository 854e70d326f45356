package e2e_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// Two processes that one claim wakes can build the same intent, down to the
// microsecond. The one whose write lost must not call as if nobody else could have.
func TestIntentThatAnotherProcessRecordedAtTheSameMomentIsInDoubtBeforeACall(t *testing.T) {
	t.Parallel()
	w, _, api := worldBehindProxy(t, "--timeout=3s")
	sent := make(chan *harness.Intent, 1)
	first := proxy.Times(1, proxy.Requests(ledgerv1.Plural, "create"))
	api.Intercept(func(_ context.Context, _ proxy.Stage, r proxy.Request) error {
		if first(r) {
			sent <- r.Object.(*harness.Intent)
		}
		return nil
	})
	write := api.Hold(proxy.Before, proxy.Requests(ledgerv1.Plural, "create"))
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	write.Wait(1)

	ours := <-sent
	theirs := &harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: ours.Name, Labels: ours.Labels}, Spec: *ours.Spec.DeepCopy()}
	for key := range ours.Annotations {
		metav1.SetMetaDataAnnotation(&theirs.ObjectMeta, key, "another")
	}
	call := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume})
	w.Create(theirs)
	write.Release()

	call.Wait(1)
	if w.Refresh(theirs); !theirs.Spec.InDoubt {
		t.Error("the sidecar took another's intent for its own, and called without writing doubt")
	}
	call.Release()
	w.WaitBound(claim)
	w.Driver.WaitVolumes(1)
}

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
