package stories_test

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// pastGrace outlasts the grace period and the longest backoff of the harness's sidecar.
const pastGrace = 2500 * time.Millisecond

func (s *story) wantData(volumes ...string) {
	s.t.Helper()
	for _, volume := range volumes {
		s.Driver.WantData(volume, precious)
	}
}

// wantKept fails unless the volumes keep their data for as long as it would take to delete an orphan.
func (s *story) wantKept(volumes ...string) {
	s.t.Helper()
	s.Consistently("the data is kept", pastGrace, func() error {
		s.wantData(volumes...)
		return nil
	})
}

// wantLeftAlone is wantKept with no CreateVolume either: on some drivers a replay destroys the volume.
func (s *story) wantLeftAlone(volumes ...string) {
	s.t.Helper()
	before := len(s.Driver.Calls(sampledriver.CreateVolume, ""))
	s.wantKept(volumes...)
	if replays := len(s.Driver.Calls(sampledriver.CreateVolume, "")) - before; replays > 0 {
		s.t.Errorf("there were %d replays, want none", replays)
	}
}

// waitHeld waits until an intent of the claim is held for the reason. It fails at once if one of the volumes loses its data.
func (s *story) waitHeld(claim *corev1.PersistentVolumeClaim, reason ledgerv1.Reason, volumes ...string) (held *harness.Intent) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("an intent of claim %s is held as %s", claim.Name, reason), func() error {
		s.wantData(volumes...)
		var seen []ledgerv1.Reason
		for _, intent := range s.IntentsOf(claim) {
			if held = &intent; intent.Status.Reason == reason {
				return nil
			}
			seen = append(seen, intent.Status.Reason)
		}
		return fmt.Errorf("its intents have the reasons %q", seen)
	})
	if status := held.Status; status.Phase != ledgerv1.PhaseOrphaned || status.DeleteAfter != nil || !meta.IsStatusConditionTrue(status.Conditions, ledgerv1.ConditionHeld) {
		s.t.Errorf("want an orphan with the condition Held and no time of deletion, got %+v", status)
	}
	return held
}

// waitIntentOf waits until some intent with the handle matches, and returns it.
func (s *story) waitIntentOf(handle, what string, matches func(*harness.Intent) bool) (found *harness.Intent) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("an intent of volume %s %s", handle, what), func() error {
		for _, intent := range s.Intents() {
			if found = &intent; intent.Spec.VolumeHandle == handle && matches(found) {
				return nil
			}
		}
		return fmt.Errorf("none does")
	})
	return found
}

func (s *story) waitPhase(handle string, phase ledgerv1.Phase) *harness.Intent {
	s.t.Helper()
	return s.waitIntentOf(handle, "is "+string(phase), func(intent *harness.Intent) bool { return intent.Status.Phase == phase })
}

// waitFollows waits until an intent has stored that the PV has its volume.
func (s *story) waitFollows(pv *corev1.PersistentVolume, handle string) *harness.Intent {
	s.t.Helper()
	return s.waitIntentOf(handle, "follows "+pv.Name, func(intent *harness.Intent) bool {
		return intent.Spec.Published != nil && intent.Spec.Published.UID == pv.UID && intent.Status.Phase == ledgerv1.PhaseBound
	})
}

// waitNonePending waits until the sidecar has seen that no claim waits any more.
func (s *story) waitNonePending() {
	s.t.Helper()
	s.Eventually("no intent is pending", func() error {
		return harness.Expect(!slices.ContainsFunc(s.Intents(), func(intent harness.Intent) bool { return intent.Status.Phase == ledgerv1.PhasePending }), "one is")
	})
}

// waitDeleted waits until the backend has none of the volumes.
func (s *story) waitDeleted(volumes ...string) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("the backend has none of %q", volumes), func() error {
		return harness.Expect(!slices.ContainsFunc(s.Driver.Volumes(), func(v sampledriver.Volume) bool { return slices.Contains(volumes, v.ID) }), "it has")
	})
}

func (s *story) waitReleased(pv *corev1.PersistentVolume) {
	s.t.Helper()
	s.WaitFor(pv, "is Released", func() bool { return pv.Status.Phase == corev1.VolumeReleased })
}

// records are the VolumeDeletions of one volume.
func (s *story) records(handle string) []ledgerv1.VolumeDeletion {
	s.t.Helper()
	var list ledgerv1.VolumeDeletionList
	s.List(&list, client.MatchingFields{ledgerv1.FieldDriver: s.DriverName, ledgerv1.FieldVolumeHandle: handle})
	return list.Items
}

// waitRecord waits for the one VolumeDeletion of a volume, which the backend must then have lost.
func (s *story) waitRecord(handle string, reason ledgerv1.DeletionReason) *ledgerv1.VolumeDeletion {
	s.t.Helper()
	s.Eventually("the deletion of "+handle+" is recorded", func() error { return harness.Expect(len(s.records(handle)) > 0, "it is not") })
	records := s.records(handle)
	if len(records) != 1 || records[0].Spec.Reason != reason {
		s.t.Errorf("want one record with the reason %s, got %+v", reason, records)
	}
	if _, err := s.Driver.Volume(handle); err == nil {
		s.t.Errorf("the deletion of %s is recorded, but the backend has it", handle)
	}
	return &records[0]
}

func (s *story) wantNoRecord(handle string) {
	s.t.Helper()
	if records := s.records(handle); len(records) > 0 {
		s.t.Errorf("want no record of a deletion, got %+v", records)
	}
}
