package e2e_test

import (
	"fmt"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// With no delay, every sidecar goes for every claim at once.
var noPlacementDelay = []string{"--node-deployment-base-delay=0", "--node-deployment-max-delay=1s", "--kube-api-qps=100"}

func wantSelectedNode(t *testing.T, w *harness.World, claim *corev1.PersistentVolumeClaim, want string) {
	t.Helper()
	if w.Refresh(claim); claim.Annotations[harness.SelectedNodeAnnotation] != want {
		t.Errorf("claim %s has selected node %q, want %q", claim.Name, claim.Annotations[harness.SelectedNodeAnnotation], want)
	}
}

func TestPlacementGivesEachImmediateClaimToOneNode(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	drivers := map[string]*harness.Driver{}
	for _, zone := range []string{"a", "b", "c"} {
		drivers[w.Name(zone)] = startNodeSidecar(w, zone, 100, noPlacementDelay...)
	}
	class := w.Class("immediate").Create()
	var claims []*corev1.PersistentVolumeClaim
	for i := range 8 {
		claims = append(claims, w.Claim(fmt.Sprint("data-", i), class).
			With(func(c *corev1.PersistentVolumeClaim) { c.Labels = map[string]string{"app": "db"} }).Create())
	}

	for _, claim := range claims {
		pv := w.WaitBound(claim)
		for node, driver := range drivers {
			called := len(driver.Calls(sampledriver.CreateVolume, pv.Name)) > 0
			if selected := claim.Annotations[harness.SelectedNodeAnnotation]; called != (node == selected) {
				t.Errorf("claim %s selected %q; the driver on %s was called: %t", claim.Name, selected, node, called)
			}
		}
		if claim.Labels["app"] != "db" {
			t.Errorf("claim %s lost its labels", claim.Name)
		}
	}
}

func TestPlacementRespectsRoomTopologyAndTheScheduler(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	small := startNodeSidecar(w, "small", 2, noPlacementDelay...)
	startNodeSidecar(w, "large", 20, noPlacementDelay...)
	late := w.Claim("late", w.Class("late").WaitForConsumer().Create()).Create()

	big, _ := w.Claim("big", w.Class("anywhere").Parameter("tier", "gold").Create()).Size("10Gi").Bind()
	wantSelectedNode(t, w, big, w.Name("large"))

	// Only the small node is allowed, and it takes the claim once it has room.
	asked := len(small.Calls("GetCapacity", ""))
	pinned := w.Claim("pinned", w.Class("pinned").AllowedZones("small").Parameter("tier", "gold").Create()).Size("5Gi").Create()
	request := small.WaitCalls("GetCapacity", "", asked+3)[asked].Request.(*csi.GetCapacityRequest)
	if request.Parameters["tier"] != "gold" || len(request.VolumeCapabilities) != 1 || request.AccessibleTopology.GetSegments()[w.ZoneKey()] != "small" {
		t.Errorf("GetCapacity was asked %v", request)
	}
	wantSelectedNode(t, w, pinned, "")
	w.Must(small.Configure(func(b *sampledriver.Backend) { b.Capacity["small"] = 5 << 30 }))
	w.WaitBound(pinned)
	wantSelectedNode(t, w, pinned, w.Name("small"))
	wantSelectedNode(t, w, late, "")
}

func TestPlacementGoesOnWhenCapacityIsUnknown(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	driver := startNodeSidecar(w, "a", 10, "--node-deployment-base-delay=200ms")
	fault := driver.Fail(sampledriver.Fault{Method: "GetCapacity", Code: codes.Internal})
	w.Claim("data", w.Class("immediate").Create()).Bind()
	fault.Wait(1)
}

func TestPlacementCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	startNodeSidecar(w, "a", 10, append([]string{"--node-deployment-immediate-binding=false"}, noPlacementDelay...)...)
	class := w.Class("immediate").Create()
	unplaced := w.Claim("unplaced", class).Create()
	w.Claim("placed", class).On(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.Name("a")}}).Bind()
	wantSelectedNode(t, w, unplaced, "")
}
