package ebs_test

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

func TestTopology(t *testing.T) {
	withEachProvisioner(t, func(w *world) {
		late := w.Class("late").WaitForConsumer().Create()
		onlyB := w.Class("only-b").With(allow(zoneB)).Create()
		lateNotA := w.Class("late-not-a").WaitForConsumer().With(allow(zoneB, zoneC)).Create()
		zones := map[*corev1.PersistentVolumeClaim]string{
			w.Claim("allowed", onlyB).Create():                                    zoneB,
			w.Claim("allowed-and-selected", lateNotA).On(w.nodes[zoneC]).Create(): zoneC,
		}
		for zone, node := range w.nodes {
			zones[w.Claim("selected-"+zone, late).On(node).Create()] = zone
		}
		for claim := range zones {
			w.WaitBound(claim)
		}

		volumes := w.wantOutcome(outcomes{ours: {bound: len(zones)}, upstream: {bound: len(zones)}})
		for claim, zone := range zones {
			w.wantInZone(volumes, claim, zone)
		}
	})
}

func allow(zones ...string) func(*storagev1.StorageClass) {
	return func(class *storagev1.StorageClass) {
		class.AllowedTopologies = []corev1.TopologySelectorTerm{{
			MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: zones}},
		}}
	}
}

// wantInZone checks that EC2 and the PV's node affinity both put the claim's volume in the zone.
func (w *world) wantInZone(volumes map[string]volume, claim *corev1.PersistentVolumeClaim, zone string) {
	w.t.Helper()
	pv := w.WaitBound(claim)
	if got := volumes[handle(pv)].AvailabilityZone; got != zone {
		w.t.Errorf("the volume of %s is in %q, want %s", claim.Name, got, zone)
	}
	want := harness.ZoneAffinity(corev1.LabelTopologyZone, zone)
	if !reflect.DeepEqual(pv.Spec.NodeAffinity, want) {
		w.t.Errorf("the PV of %s has the affinity %v, want %v", claim.Name, pv.Spec.NodeAffinity, want)
	}
}
