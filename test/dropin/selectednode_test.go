package dropin_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// unregister takes the driver out of a node's CSINode, as the kubelet does when the
// driver's pod stops. The function that it returns puts the driver back.
func (w world) unregister(node *corev1.Node) (register func()) {
	w.t.Helper()
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	var drivers []storagev1.CSINodeDriver
	w.Update(csiNode, func() { drivers, csiNode.Spec.Drivers = csiNode.Spec.Drivers, nil })
	return func() { w.Update(csiNode, func() { csiNode.Spec.Drivers = drivers }) }
}

// wantNodeKept watches for longer than the harness's --retry-interval-max, which bounds a node's grace.
func (w world) wantNodeKept(claim *corev1.PersistentVolumeClaim, node *corev1.Node) {
	w.t.Helper()
	w.Consistently("the claim keeps its node", 2*harness.PastGrace, func() error {
		w.Refresh(claim)
		selected := claim.Annotations[harness.SelectedNodeAnnotation]
		return harness.Expect(selected == node.Name, "its node is %q", selected)
	})
}

func TestClaimLeavesANodeThatStaysUnusable(t *testing.T) {
	t.Parallel()
	for why, breakNode := range map[string]func(zonedWorld, *corev1.Node){
		"no topology keys": func(w zonedWorld, node *corev1.Node) { w.unregister(node) },
		"lacks a label":    func(w zonedWorld, node *corev1.Node) { w.Update(node, func() { delete(node.Labels, w.ZoneKey()) }) },
		"is gone":          func(w zonedWorld, node *corev1.Node) { w.DeleteAndWait(node) },
	} {
		t.Run(why, func(t *testing.T) {
			w := withZones(newWorld(t), "a", "b")
			breakNode(w, w.nodes["a"])
			w.StartSidecar()
			claim := w.Claim("data", w.late).On(w.nodes["a"]).Create()
			w.waitUnselected(claim)
			w.wantRefused(claim, "handed back to the scheduler", w.nodes["a"].Name, why)

			w.SelectNode(claim, w.nodes["b"])
			w.wantAffinity(w.WaitBound(claim), "b")
		})
	}
}

func TestClaimWaitsForADriverThatIsStarting(t *testing.T) {
	w := withZones(newWorld(t), "a", "b")
	register := w.unregister(w.nodes["a"])
	w.StartSidecar("--retry-interval-max=5m")
	claim := w.Claim("data", w.late).On(w.nodes["a"]).Create()
	w.wantRefused(claim, "no topology keys")
	w.wantNodeKept(claim, w.nodes["a"])
	register()
	w.wantAffinity(w.WaitBound(claim), "a")
}

func TestImmediateClaimKeepsTheNodeThatItWasGiven(t *testing.T) {
	w := withZones(newWorld(t), "a", "b")
	w.unregister(w.nodes["a"])
	w.StartSidecar()
	claim := w.Claim("data", w.immediate).On(w.nodes["a"]).Create()
	w.wantRefused(claim, "no topology keys")
	w.wantNodeKept(claim, w.nodes["a"])
}

func TestClaimKeepsItsNodeWhileACallMayHaveMadeAVolume(t *testing.T) {
	w := withZones(newWorld(t), "a", "b")
	w.StartSidecar()
	fault := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
	claim := w.Claim("data", w.late).On(w.nodes["a"]).Create()
	fault.Wait(1)
	w.unregister(w.nodes["a"])
	w.wantNodeKept(claim, w.nodes["a"])

	fault.Release()
	pv := w.WaitBound(claim)
	w.wantAffinity(pv, "a")
	w.wantOnlyVolume(pv)
}

func TestClaimKeepsItsNodeWhileARequestIsSetAside(t *testing.T) {
	w := withZones(newWorld(t), "a", "b")
	w.unregister(w.nodes["b"])
	w.StartSidecar()
	fault := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
	claim := w.Claim("data", w.late).On(w.nodes["a"]).Create()
	fault.Wait(1)
	w.SelectNode(claim, w.nodes["b"])
	aside := w.WaitReason(claim, ledgerv1.ReasonPossibleDuplicate)
	w.waitFailure(claim, "keeps its node", aside.Name)
	w.wantNodeKept(claim, w.nodes["b"])
}
