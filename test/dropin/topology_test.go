package dropin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// zonedWorld is a world with one node in each of some zones. Its sidecar is the test's to start.
type zonedWorld struct {
	world
	nodes           map[string]*corev1.Node
	immediate, late *storagev1.StorageClass
}

func withZones(w world, zones ...string) zonedWorld {
	w.t.Helper()
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Topology: true}})
	z := zonedWorld{w, map[string]*corev1.Node{}, w.Class("immediate").Create(), w.Class("late").WaitForConsumer().Create()}
	for _, zone := range zones {
		z.nodes[zone] = w.Node(zone).Zone(zone).Create()
	}
	return z
}

func (w world) zonesOf(topologies []*csi.Topology) string {
	var zones []string
	for _, topology := range topologies {
		zones = append(zones, topology.GetSegments()[w.ZoneKey()])
	}
	return strings.Join(zones, " ")
}

// wantAffinity checks that a PV is tied to one zone or, with "", to none.
func (w world) wantAffinity(pv *corev1.PersistentVolume, zone string) {
	w.t.Helper()
	var want *corev1.VolumeNodeAffinity
	if zone != "" {
		want = harness.ZoneAffinity(w.ZoneKey(), zone)
	}
	diff := cmp.Diff(want, pv.Spec.NodeAffinity)
	w.Want(diff == "", "the affinity of %s (-want +got):\n%s", pv.Spec.ClaimRef.Name, diff)
}

func (w world) fillZone(zone string) {
	w.t.Helper()
	w.Must(w.Driver.Configure(func(b *sampledriver.Backend) { b.Capacity = map[string]int64{zone: 1} }))
}

func TestTopologyRequirementAndAffinity(t *testing.T) {
	t.Parallel()
	// A claim with a node has late binding.
	type row struct{ claim, node, allowed, requisite, preferred string }
	for flag, rows := range map[string][]row{
		"--strict-topology=false": {
			{claim: "late", node: "b", requisite: "a b c", preferred: "b c a"},
			{claim: "late-allowed", node: "c", allowed: "d c a", requisite: "a c d", preferred: "c d a"},
			// FNV-1 of "web" is 1181096325, a multiple of three.
			{claim: "data-web-0", requisite: "a b c", preferred: "a b c"},
			{claim: "data-web-1", requisite: "a b c", preferred: "b c a"},
			{claim: "logs-web-1", requisite: "a b c", preferred: "b c a"},
			{claim: "data-web-2", requisite: "a b c", preferred: "c a b"},
			{claim: "allowed-web-0", allowed: "c b", requisite: "b c", preferred: "c b"},
		},
		"--strict-topology": {
			{claim: "late", node: "b", requisite: "b", preferred: "b"},
			{claim: "late-allowed", node: "c", allowed: "c a", requisite: "c", preferred: "c"},
			{claim: "data-web-1", requisite: "a b c", preferred: "b c a"},
		},
		"--immediate-topology=false": {
			{claim: "immediate"},
			{claim: "allowed-web-0", allowed: "c b", requisite: "b c", preferred: "c b"},
			{claim: "late", node: "c", requisite: "a b c", preferred: "c a b"},
		},
		"--feature-gates=Topology=false": {
			{claim: "late", node: "b", allowed: "a b"},
		},
	} {
		t.Run(flag, func(t *testing.T) {
			w := withZones(newWorld(t), "c", "a")
			// A zone counts once, and whether or not the driver runs on its nodes.
			w.nodes["b"] = w.Node("b").Zone("b").Create()
			w.Node("b2").Zone("b").Unregistered().Create()
			w.StartSidecar(flag)
			for _, r := range rows {
				class := w.Class("for-" + r.claim)
				if r.allowed != "" {
					class = class.AllowedZones(strings.Fields(r.allowed)...)
				}
				if r.node != "" {
					class = class.WaitForConsumer()
				}
				builder := w.Claim(r.claim, class.Create())
				if r.node != "" {
					builder = builder.On(w.nodes[r.node])
				}
				claim, pv := builder.Bind()
				got := w.request(claim).GetAccessibilityRequirements()
				if requisite, preferred := w.zonesOf(got.GetRequisite()), w.zonesOf(got.GetPreferred()); requisite != r.requisite || preferred != r.preferred {
					t.Errorf("%s: requisite %q and preferred %q, want %q and %q", r.claim, requisite, preferred, r.requisite, r.preferred)
				}
				first, _, _ := strings.Cut(r.preferred, " ")
				w.wantAffinity(pv, first)
			}
		})
	}
}

func TestLateBindingWaitsForAUsableNode(t *testing.T) {
	w := withZones(newWorld(t), "a", "b")
	w.StartSidecar()
	claim := w.Claim("data", w.Class("only-b").WaitForConsumer().AllowedZones("b").Create()).Create()
	w.Claim("later", w.immediate).Bind()
	w.wantUntouched(claim)

	w.SelectNode(claim, w.nodes["a"])
	w.wantRefused(claim, "allowedTopologies")

	w.SelectNode(claim, w.Node("no-driver").Zone("b").Unregistered().Create())
	w.waitUnselected(claim)
	w.wantUntouched(claim)

	w.SelectNode(claim, w.nodes["b"])
	w.wantAffinity(w.WaitBound(claim), "b")
}

func TestImmediateClaimWaitsForTheFirstNode(t *testing.T) {
	w := withZones(newWorld(t))
	w.StartSidecar()
	claim := w.Claim("data", w.immediate).Create()
	w.wantRefused(claim, "no node")
	w.Node("a").Zone("a").Create()
	w.wantAffinity(w.WaitBound(claim), "a")
}

func TestFullZoneSendsTheClaimBackAndLeavesNoRecord(t *testing.T) {
	w := withZones(newWorld(t), "a", "b")
	w.fillZone("a")
	w.StartSidecar("--strict-topology")
	claim := w.Claim("data", w.late).On(w.nodes["a"]).Create()
	w.waitUnselected(claim)
	w.WaitNoIntent(claim)

	w.SelectNode(claim, w.nodes["b"])
	pv := w.WaitBound(claim)
	w.wantAffinity(pv, "b")
	w.wantOnlyVolume(pv)
	w.Want(len(w.Intents()) == 1, "a refusal left an intent behind")
}

func TestSchedulerPlacesAPodWhereItsVolumeFits(t *testing.T) {
	w := withZones(newWorld(t), "a", "b")
	w.StartSidecar("--strict-topology", "--timeout=5m")
	call := w.Driver.HoldNextCreate(sampledriver.BeforeEffect)
	claim := w.Claim("data", w.Class("zonal").WaitForConsumer().AllowedZones("a", "b").Create()).Create()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "app"},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{{Name: "app", Image: "app"}},
			TerminationGracePeriodSeconds: new(int64(0)),
			Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}}},
		},
	}
	w.Create(pod)

	// The scheduler's first choice proves full. The cordon keeps it from making that choice again.
	call.Wait(1)
	full := w.zonesOf(w.request(claim).GetAccessibilityRequirements().GetPreferred())
	other := map[string]string{"a": "b", "b": "a"}[full]
	w.fillZone(full)
	w.Update(w.nodes[full], func() { w.nodes[full].Spec.Unschedulable = true })
	call.Release()

	w.WaitFor(pod, "the pod has a node", func() bool { return pod.Spec.NodeName != "" })
	w.Want(pod.Spec.NodeName == w.nodes[other].Name, "the pod is on %s, want the node in zone %s", pod.Spec.NodeName, other)
	pv := w.WaitBound(claim)
	w.wantAffinity(pv, other)
	w.wantOnlyVolume(pv)
}

// A class that allows each host gives the request that so many Nodes would, for the price of one object.
func TestIntentStoresFiveThousandSegmentsAndRefusesFarMore(t *testing.T) {
	const nodes = 5000
	w := withZones(newWorld(t))
	hostKey := w.DriverName + "/host"
	hosts := make([]string, nodes)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("host-%058d", i) // As long as a label value can be.
	}
	allowing := func(short string, zones ...string) *storagev1.StorageClass {
		return w.Class(short).With(func(c *storagev1.StorageClass) {
			c.AllowedTopologies = []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{
				{Key: hostKey, Values: hosts},
				{Key: w.DriverName + "/region", Values: []string{"europe-north1"}},
				{Key: w.ZoneKey(), Values: zones},
			}}}
		}).Create()
	}
	sidecar := w.StartSidecar("--timeout=5m")
	claim, _ := sidecar.KillDuringCreate(w.Claim("fits", allowing("fits", "europe-north1-a")))

	// The next process has only the stored intent to go by.
	sidecar.Restart()
	w.WaitBound(claim)
	requests := w.Driver.CreateRequests(harness.VolumeName(claim))
	sent := requests[0].GetAccessibilityRequirements()
	w.Want(len(sent.GetRequisite()) == nodes && len(sent.GetPreferred()) == nodes, "%d requisite and %d preferred segments", len(sent.GetRequisite()), len(sent.GetPreferred()))
	w.Want(len(requests) == 2 && proto.Equal(requests[0], requests[1]), "want one exact replay, got %d calls", len(requests))
	w.Want(w.WaitIntent(claim, ledgerv1.PhaseBound).Spec.Request == nil, "the Bound intent still has its request")

	w.wantRefused(w.Claim("too-large", allowing("too-large", "europe-north1-a", "europe-north1-b", "europe-north1-c")).Create(), "1 MiB", "--strict-topology")
}
