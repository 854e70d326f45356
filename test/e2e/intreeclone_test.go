package e2e_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestACloneOfAnInTreeVolumeIsToldThatNoClassWillDo(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Clone: true}})
	w.StartSidecar()
	class := w.Class("standard").Create()
	pv := w.CreateStaticPV("old", "", func(pv *corev1.PersistentVolume) {
		pv.Spec.StorageClassName = class.Name
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Cinder: &corev1.CinderPersistentVolumeSource{VolumeID: "vol-0123"}}
	})
	source, _ := w.Claim("source", class).For(pv).Bind()

	event := w.WaitEvent(w.Claim("copy", class).CloneOf(source).Create(), "ProvisioningFailed", pv.Name, "only CSI volumes can be cloned", "copy the data")
	if strings.Contains(event.Message, "use a StorageClass") {
		t.Errorf("the event advises another class: %s", event.Message)
	}
}
