package dropin_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// withZonalNames has a driver that makes a second volume if it is asked for the same name in another zone.
func withZonalNames(t *testing.T, zones ...string) zonedWorld {
	t.Helper()
	w := withZones(newWorld(t), zones...)
	w.Driver.SetModes(sampledriver.Modes{NamesPerZone: true})
	return w
}

// wantEveryVolumeShown checks that each backend volume has a PV, or else a held intent that gives its name and zone.
func (w zonedWorld) wantEveryVolumeShown() {
	w.t.Helper()
	w.Eventually("the ledger shows every volume", func() error {
		pvs, intents := w.PVs(), w.Intents()
		for _, volume := range w.Driver.Volumes() {
			published := slices.ContainsFunc(pvs, func(pv corev1.PersistentVolume) bool { return handle(&pv) == volume.ID })
			held := slices.ContainsFunc(intents, func(intent harness.Intent) bool {
				if intent.Status.Reason != ledgerv1.ReasonPossibleDuplicate || intent.Spec.VolumeName != volume.Name {
					return false
				}
				topology := intent.Spec.Request.Topology
				return topology.Requisite[0].Values[topology.FirstPreferred][0] == volume.Zone
			})
			if !published && !held {
				return fmt.Errorf("nothing shows volume %s in zone %s", volume.ID, volume.Zone)
			}
		}
		return nil
	})
}

// zoneChanges each give the claim data-web-1, which of the zones b, c and d prefers c, another first zone.
var zoneChanges = map[string]func(zonedWorld){
	"two zones come":            func(w zonedWorld) { w.Node("a").Zone("a").Create(); w.Node("a2").Zone("a2").Create() },
	"one zone replaces another": func(w zonedWorld) { w.RemoveNode(w.nodes["b"]); w.Node("e").Zone("e").Create() },
	"the first zone goes":       func(w zonedWorld) { w.RemoveNode(w.nodes["c"]) },
}

func TestZonesChangeDuringACrashAndTheFirstVolumeIsUsed(t *testing.T) {
	t.Parallel()
	for name, change := range zoneChanges {
		t.Run(name, func(t *testing.T) {
			w := withZonalNames(t, "b", "c", "d")
			sidecar := w.StartSidecar()
			call := w.Driver.HoldNextCreate(sampledriver.BeforeEffect)
			claim := w.Claim("data-web-1", w.immediate).Create()
			call.Wait(1)
			sidecar.Kill()
			change(w)

			sidecar.Restart()
			w.Driver.WaitCalls(sampledriver.CreateVolume, "", 3)
			call.Release()
			pv := w.WaitBound(claim)
			w.wantAffinity(pv, "c")
			w.wantOnlyVolume(pv)
			for _, request := range w.Driver.CreateRequests("") {
				w.Want(proto.Equal(request, w.request(claim)), "a repeat differs from the first call: %v", request)
			}
		})
	}
}

func TestZonesChangeWhileCallsFailAndBothVolumesAreShown(t *testing.T) {
	t.Parallel()
	for name, change := range zoneChanges {
		t.Run(name, func(t *testing.T) {
			w := withZonalNames(t, "b", "c", "d")
			w.StartSidecar()
			failure := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
			claim := w.Claim("data-web-1", w.immediate).Create()
			failure.Wait(1)
			change(w)

			w.Eventually("another zone is tried", func() error { return harness.Expect(len(w.Driver.Volumes()) > 1, "it is not") })
			failure.Release()
			w.WaitBound(claim)
			w.wantEveryVolumeShown()
		})
	}
}

func TestRequestInDoubtIgnoresNodesThatLeaveItsFirstZoneAlone(t *testing.T) {
	w := withZonalNames(t, "a", "b")
	w.StartSidecar()
	failure := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
	claim := w.Claim("data", w.late).On(w.nodes["a"]).Create()
	failure.Wait(1)
	w.RemoveNode(w.nodes["b"])
	w.Node("c").Zone("c").Create()

	failure.Wait(len(w.Driver.CreateRequests("")) + 3)
	failure.Release()
	w.wantOnlyVolume(w.WaitBound(claim))
	w.Want(len(w.Intents()) == 1, "the request was set aside")
}

func TestSelectedNodeIsRemovedWhileTheCreateRuns(t *testing.T) {
	w := withZonalNames(t, "a", "b")
	w.StartSidecar("--timeout=1s")
	call := w.Driver.HoldNextCreate(sampledriver.BeforeEffect)
	claim := w.Claim("data", w.late).On(w.nodes["a"]).Create()
	call.Wait(1)
	w.RemoveNode(w.nodes["a"])

	w.Driver.WaitCalls(sampledriver.CreateVolume, "", len(w.Driver.CreateRequests(""))+2)
	call.Release()
	pv := w.WaitBound(claim)
	w.wantAffinity(pv, "a")
	w.wantOnlyVolume(pv)
	w.Want(len(w.Intents()) == 1, "the request was set aside")
}

func TestClaimInDoubtIsRescheduledAndItsFirstVolumeShown(t *testing.T) {
	t.Parallel()
	for name, evict := range map[string]func(zonedWorld){
		"its node goes": func(w zonedWorld) { w.RemoveNode(w.nodes["a"]) },
		// Of two faults, the one at the earlier stage is met first.
		"its zone fills": func(w zonedWorld) {
			full := w.Driver.FailCreates(sampledriver.OnArrival, codes.ResourceExhausted)
			full.Wait(1)
			full.Release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := withZonalNames(t, "a", "b")
			w.StartSidecar("--strict-topology")
			failure := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
			claim := w.Claim("data", w.late).On(w.nodes["a"]).Create()
			failure.Wait(1)
			evict(w)
			w.waitUnselected(claim)

			failure.Release()
			w.SelectNode(claim, w.nodes["b"])
			w.wantAffinity(w.WaitBound(claim), "b")
			w.Driver.WaitVolumes(2)
			w.wantEveryVolumeShown()
		})
	}
}
