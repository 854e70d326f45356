package standing_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// storableIntents returns every combination of the fields behind a stage that a sidecar can store.
func storableIntents() (intents []*standing.Intent) {
	for _, origin := range []v1alpha1.Origin{v1alpha1.OriginProvisioned, v1alpha1.OriginAdopted, v1alpha1.OriginSuperseded, v1alpha1.OriginAudit} {
		for bits := range 1 << 6 {
			set := func(bit int) bool { return bits>>bit&1 == 1 }
			intent := &standing.Intent{
				ObjectMeta: metav1.ObjectMeta{Name: "pvc-1"},
				Spec:       v1alpha1.IntentSpec{Origin: origin, VolumeName: "pvc-1", InDoubt: set(0)},
			}
			if set(1) {
				intent.Name += "-copy"
			}
			if spec := &intent.Spec; set(2) {
				spec.VolumeHandle, spec.Discarded = "vol-1", set(3)
				if set(4) {
					spec.Published = &v1alpha1.Publication{Name: "pvc-1"}
				}
				if set(5) {
					spec.Volume = &v1alpha1.Volume{Defect: v1alpha1.DefectTooSmall}
				}
			}
			intents = append(intents, intent)
		}
	}
	return intents
}

func TestAStageLosesNothingOfTheStoredFields(t *testing.T) {
	for _, intent := range storableIntents() {
		spec, stage := &intent.Spec, standing.StageOf(intent)
		open := intent.Name == spec.VolumeName && spec.Origin == v1alpha1.OriginProvisioned && spec.Published == nil
		for question, agrees := range map[string]bool{
			"Open":         stage.Open() == open,
			"AwaitsHandle": stage.AwaitsHandle() == (open && spec.VolumeHandle == ""),
			"InDoubt":      (stage == standing.StageInDoubt) == (open && spec.VolumeHandle == "" && spec.InDoubt),
			"Unusable":     (stage == standing.StageUnusable) == (open && spec.Volume != nil && !spec.Discarded),
			"HasHandle":    stage.HasHandle() == (spec.VolumeHandle != ""),
			"HadPV":        stage.HadPV() == (spec.Published != nil),
			"Deleting":     stage.Deleting() == spec.Discarded,
		} {
			if !agrees {
				t.Errorf("stage %s is wrong about %s for intent %s: %+v", stage, question, intent.Name, spec)
			}
		}
	}
}
