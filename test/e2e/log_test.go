package e2e_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestADriversHandleCannotSteerTheReaderOfTheLog(t *testing.T) {
	t.Parallel()
	const steering = "\x1b\x7f\u009b\u202e\u2028"
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{})
			sidecar := w.StartSidecar("--logging-format="+format, "-v=5")
			pv := w.CreateStaticPV("odd", "vol\n"+steering, func(pv *corev1.PersistentVolume) {
				pv.Annotations = map[string]string{"pv.kubernetes.io/provisioned-by": w.DriverName}
				pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
				pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: w.Namespace, Name: "gone", UID: "gone"}
			})
			w.WaitGone(pv)
			sidecar.WaitLog(`\u202e`)
			sidecar.Stop()
			for entry := range strings.Lines(sidecar.Logs()) {
				if strings.ContainsAny(entry, steering) {
					t.Errorf("the log has the line %q", entry)
				}
			}
		})
	}
}
