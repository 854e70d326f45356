package dropin_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/flagsets"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// createOwnedPod stores the pod of a Deployment, as far as the sidecar follows its owners, and returns its name.
func (w world) createOwnedPod() string {
	w.t.Helper()
	meta := metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: w.Name("controller")}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": meta.Name}}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "sidecar", Image: "sidecar"}}},
	}
	own := func(kind string, owner client.Object) {
		w.Create(owner)
		meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
	}
	own("Deployment", &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: selector, Template: template}})
	own("ReplicaSet", &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: template}})
	w.Create(&corev1.Pod{ObjectMeta: meta, Spec: template.Spec})
	return meta.Name
}

func TestEveryDriversFlagsProvisionAndDeleteAVolume(t *testing.T) {
	t.Parallel()
	for _, set := range flagsets.All() {
		t.Run(set.Driver, func(t *testing.T) {
			w := newWorld(t)
			node := w.Node("a").Zone("a").Create()
			w.StartDriver(sampledriver.Config{
				NodeID: node.Name, NodeTopology: map[string]string{w.ZoneKey(): "a"},
				Capabilities: sampledriver.Capabilities{Topology: true, Capacity: true, Clone: true, Snapshots: true, Publish: true},
			})
			listen, err := process.FreeAddress()
			w.must(err)
			values := flagsets.Values{Socket: w.Driver.Socket(), Listen: listen, Namespace: harness.SystemNamespace, Pod: w.createOwnedPod(), Node: node.Name}
			w.StartSidecarWith(harness.SidecarOptions{Flags: set.Args(values), Env: set.Environ(values), StockTiming: true})

			claim, pv := w.Claim("data", w.Class("late").WaitForConsumer().Create()).On(node).Bind()
			w.wantAffinity(pv, "a")
			w.wantOnlyVolume(pv)
			w.Delete(claim)
			w.WaitEmpty()
		})
	}
}
