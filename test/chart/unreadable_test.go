package chart_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// makeUnreadable stores sizes that cannot be read, as an earlier release's CRD allowed, and upgrades again.
func makeUnreadable(t *testing.T, w *harness.World, sizes map[*harness.Intent]string) {
	t.Helper()
	const size = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size"
	strict := w.Kubectl("get", "crd", crdName, "-o=jsonpath={.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.size}")
	define := func(schema string) {
		w.Kubectl("patch", "crd", crdName, "--type=json", "-p", fmt.Sprintf(`[{"op":"replace","path":%q,"value":%s}]`, size, schema))
	}
	define(`{"x-kubernetes-int-or-string":true}`)
	for intent, size := range sizes {
		w.Eventually("the CRD takes "+size, func() error {
			return w.Cluster.Client.Patch(t.Context(), intent, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"size":%q}}`, size)))
		})
	}
	define(strict)
}

// foundIntent is an intent that the audit might have recorded for a volume.
func foundIntent(name string, volume *corev1.CSIPersistentVolumeSource) *harness.Intent {
	return &harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: ledgerv1.IntentSpec{
		Driver: volume.Driver, VolumeHandle: volume.VolumeHandle, Origin: ledgerv1.OriginAudit, RecordedAt: metav1.NowMicro(),
		Size: resource.MustParse("1Gi"), ReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
	}}
}

// plugin returns all that a command printed, and its exit status.
func plugin(t *testing.T, w *harness.World, args ...string) (string, int) {
	t.Helper()
	cmd, err := w.Cluster.Command(t.Context(), "kubectl-volumeledger", args...)
	harness.Must(t, err)
	cmd.Dir = w.Dir
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func TestAnUnreadableIntentIsNamedAndStopsNothingElse(t *testing.T) {
	t.Parallel()
	w := harness.StartCluster(t, harness.Options{}).NewWorld(t)
	w.StartDriver(sampledriver.Config{})
	sidecar, class := w.StartSidecar(), w.Class("fast").Create()

	usedClaim, pv := w.Claim("used", class).BindAndFill()
	used := w.WaitIntent(usedClaim, ledgerv1.PhaseBound)
	duplicatedClaim, duplicatedPV := w.Claim("duplicated", w.Class("duplicated").Create()).BindAndFill()
	w.WaitIntent(duplicatedClaim, ledgerv1.PhaseBound)
	lostClaim, lostVolume := sidecar.LeakVolume(w.Claim("lost", class))
	sidecar = w.StartSidecar("--orphan-grace-period=1h")
	orphan := w.WaitIntentWhere(lostClaim, "is due for deletion", func(in *harness.Intent) bool { return in.Status.Reason == ledgerv1.ReasonGracePeriod })
	waitingClaim, waitingVolume := sidecar.KillDuringCreate(w.Claim("waiting", class))
	pending := w.WaitIntent(waitingClaim, ledgerv1.PhasePending)
	calls := len(w.Driver.Calls(sampledriver.CreateVolume, pending.Name))

	// This volume's own intent stays readable.
	duplicate := foundIntent(w.Name("duplicated"), duplicatedPV.Spec.CSI)
	w.Create(duplicate)

	unreadable := map[*harness.Intent]string{used: "1e1.5", orphan: "1e999999999", pending: "1e-999999999", duplicate: "1e.5"}
	makeUnreadable(t, w, unreadable)
	w.Delete(usedClaim, duplicatedClaim)
	for _, pv := range []*corev1.PersistentVolume{pv, duplicatedPV} {
		w.WaitReleased(pv)
	}
	sidecar = w.StartSidecar()
	e := startExporter(t, w, exporterName)

	otherClaim, otherPV := w.Claim("other", class).Bind()
	e.waitFor(fmt.Sprintf(`intents{class=%q,driver="DRIVER",held="false",phase="Bound",reason=""} 1`, class.Name))
	if output, status := plugin(t, w, "hold", otherPV.Name, "--yes"); status != 0 {
		t.Errorf("holding another volume: %s", output)
	}
	plugin(t, w, "release", otherPV.Name, "--yes")
	w.DeleteAndWait(otherClaim)
	w.WaitGone(otherPV)

	fix := func(intent *harness.Intent) string { return "kubectl patch volumeintent " + intent.Name }
	w.WaitEvent(pv, "IntentUnreadable", fix(used))
	w.WaitEvent(waitingClaim, "ProvisioningFailed", fix(pending))
	for intent := range unreadable {
		e.waitFor(fmt.Sprintf(`intents{class=%q,driver="DRIVER",held="true",phase=%q,reason="Unreadable"} 1`, pvspec.Last(&intent.Spec).StorageClassName, intent.Status.Phase))
		wantContains(t, e.Logs(), fix(intent))
		sidecar.WaitLog(fix(intent))
	}
	for command, want := range map[string]int{
		"status": 0, "status --exit-code": 2, "explain " + orphan.Name: 0, "doctor": 1, "eject --dry-run": 1,
		"delete --yes " + orphan.Name: 1, "forget --yes " + orphan.Name: 1, "forget --yes --reason Unreadable": 1,
	} {
		if output, status := plugin(t, w, strings.Fields(command)...); status != want || !strings.Contains(output, fix(orphan)) {
			t.Errorf("%s exited with %d, want %d and the fix:\n%s", command, status, want, output)
		}
	}

	w.Driver.WantKept(pv.Spec.CSI.VolumeHandle, duplicatedPV.Spec.CSI.VolumeHandle, lostVolume)
	if intents := w.Intents(); len(intents) != len(unreadable)+1 || !w.Exists(pv) || !w.Exists(duplicatedPV) || len(w.Driver.Calls(sampledriver.CreateVolume, pending.Name)) != calls {
		t.Errorf("a PV has gone, a call was made, or the intents are %d", len(intents))
	}
	for was := range unreadable {
		is := &harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: was.Name}}
		if w.Refresh(is); is.ResourceVersion != was.ResourceVersion {
			t.Errorf("intent %s was written", was.Name)
		}
		_, command, _ := strings.Cut(w.WaitEvent(was, "IntentUnreadable").Message, "run: kubectl ")
		w.Kubectl(strings.Fields(strings.NewReplacer("VALUE", `"1Gi"`, "'", "").Replace(command))...)
	}

	w.WaitGone(pv, used)
	if bound := w.WaitBound(waitingClaim); bound.Spec.CSI.VolumeHandle != waitingVolume {
		t.Errorf("the waiting claim has volume %s, want %s", bound.Spec.CSI.VolumeHandle, waitingVolume)
	}
	// Nothing could be stored of what became of the orphan meanwhile.
	w.WaitReason(lostClaim, ledgerv1.ReasonStale)
	w.Driver.WantIntact(lostVolume)
}
