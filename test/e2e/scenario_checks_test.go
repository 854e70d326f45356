package e2e_test

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// wantDataKept is Driver.WantKept for volumes that have had a DeleteVolume call which failed.
func (s *scenario) wantDataKept(volumes ...string) {
	s.t.Helper()
	s.Consistently("the data is kept", harness.PastGrace, func() error {
		s.Driver.WantFilled(volumes...)
		return nil
	})
}

// wantLeftAlone is wantDataKept, and also fails on a CreateVolume call: on some drivers a replay destroys the volume.
func (s *scenario) wantLeftAlone(volumes ...string) {
	s.t.Helper()
	before := len(s.Driver.Calls(sampledriver.CreateVolume, ""))
	s.wantDataKept(volumes...)
	if replays := len(s.Driver.Calls(sampledriver.CreateVolume, "")) - before; replays > 0 {
		s.t.Errorf("there were %d replays, want none", replays)
	}
}

// waitFollows waits until an intent has stored that the PV has its volume.
func (s *scenario) waitFollows(pv *corev1.PersistentVolume, handle string) *harness.Intent {
	s.t.Helper()
	return s.WaitVolumeIntent(handle, "follows "+pv.Name, func(intent *harness.Intent) bool {
		return intent.Spec.Published != nil && intent.Spec.Published.UID == pv.UID && intent.Status.Phase == ledgerv1.PhaseBound
	})
}

// waitNonePending waits until the sidecar has seen that no claim waits any more.
func (s *scenario) waitNonePending() {
	s.t.Helper()
	s.Eventually("no intent is pending", func() error {
		return harness.Expect(!slices.ContainsFunc(s.Intents(), func(intent harness.Intent) bool { return intent.Status.Phase == ledgerv1.PhasePending }), "one is")
	})
}

// waitDeleted waits until the backend has none of the volumes.
func (s *scenario) waitDeleted(volumes ...string) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("the backend has none of %q", volumes), func() error {
		return harness.Expect(!slices.ContainsFunc(s.Driver.Volumes(), func(v sampledriver.Volume) bool { return slices.Contains(volumes, v.ID) }), "it has")
	})
}

// records are the VolumeDeletions of one volume.
func (s *scenario) records(handle string) []ledgerv1.VolumeDeletion {
	s.t.Helper()
	var list ledgerv1.VolumeDeletionList
	s.List(&list, client.MatchingFields{ledgerv1.FieldDriver: s.DriverName, ledgerv1.FieldVolumeHandle: handle})
	return list.Items
}

// waitRecord waits for the one VolumeDeletion of a volume, which the backend must then have lost.
func (s *scenario) waitRecord(handle string, reason ledgerv1.DeletionReason) *ledgerv1.VolumeDeletion {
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

func (s *scenario) wantNoRecord(handle string) {
	s.t.Helper()
	if records := s.records(handle); len(records) > 0 {
		s.t.Errorf("want no record of a deletion, got %+v", records)
	}
}
