package ebs_test

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// outcome compares what `aws ec2 describe-volumes` lists with what the cluster knows. Package oracle cannot
// check these runs, since it needs the sample driver's history of calls.
type outcome struct {
	// bound volumes are behind a PV, held ones are on an intent that waits for an operator, and leaked ones are neither.
	bound, held, leaked int
	// lost counts the PVs whose volume is gone.
	lost int
}

// outcomes are what a scenario must end in.
type outcomes map[provisioner]outcome

// wantOutcome waits until the sidecar has nothing left to do, checks the outcome, and returns the account's volumes.
func (w *world) wantOutcome(want outcomes) map[string]volume {
	w.t.Helper()
	w.settle()
	volumes := w.ec2.volumes()
	got, leaked := count(volumes, w.PVs(), w.Intents())
	w.t.Logf("%+v", got)
	if got != want[w.provisioner] {
		w.t.Fatalf("want %+v; EC2 has %+v", want[w.provisioner], volumes)
	}
	w.wantReported(leaked)
	return volumes
}

// wantReported checks that the plugin's report, given the AWS CLI's output, names the leaks and nothing else.
func (w *world) wantReported(leaked []string) {
	w.t.Helper()
	cmd, err := w.Cluster.Command(w.t.Context(), "kubectl-volumeledger", "report", "--disks", "-", "--min-age", "0", "--verdict", "Unmatched", "-o", "name")
	w.Must(err)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(w.ec2.run("describe-volumes")), &stderr
	stdout, err := cmd.Output()
	named := strings.Fields(string(stdout))
	slices.Sort(named)
	if slices.Sort(leaked); err != nil || !slices.Equal(named, leaked) {
		w.t.Fatalf("the report names %q, and %q are leaked: %v: %s", named, leaked, err, &stderr)
	}
	w.t.Logf("the report names the %d leaked volumes", len(leaked))
}

func (w *world) settle() {
	w.t.Helper()
	// Nothing shows that csi-provisioner is idle. A volume's whole life shows that it has had its turn.
	class := w.Class("probe").Create()
	probe, pv := w.Claim("probe", class).Bind()
	w.Delete(probe, class)
	w.WaitGone(pv)
	w.Eventually("each intent is Bound or held", func() error {
		busy := slices.DeleteFunc(w.Intents(), func(intent harness.Intent) bool {
			return intent.Name != pv.Name && (intent.Status.Phase == ledgerv1.PhaseBound || intent.Status.Reason.Held())
		})
		return harness.Expect(len(busy) == 0, "%d are not", len(busy))
	})
}

func count(volumes map[string]volume, pvs []corev1.PersistentVolume, intents []harness.Intent) (result outcome, leaked []string) {
	published := map[string]bool{}
	for _, pv := range pvs {
		published[handle(&pv)] = true
		if _, exists := volumes[handle(&pv)]; !exists {
			result.lost++
		}
	}
	for _, v := range volumes {
		// An intent that never learned an ID names its volume by the tag, and answers for one volume only.
		i := slices.IndexFunc(intents, func(intent harness.Intent) bool {
			spec := intent.Spec
			return intent.Status.Reason.Held() && (spec.VolumeHandle == v.ID || spec.VolumeHandle == "" && spec.VolumeName == v.name())
		})
		switch {
		case published[v.ID]:
			result.bound++
		case i >= 0:
			result.held++
			intents = slices.Delete(intents, i, i+1)
		default:
			result.leaked++
			leaked = append(leaked, v.ID)
		}
	}
	return result, leaked
}

func handle(pv *corev1.PersistentVolume) string { return pv.Spec.CSI.VolumeHandle }
