package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	capacityDriverLabel  = "csi.storage.k8s.io/drivername"
	capacityManagerLabel = "csi.storage.k8s.io/managed-by"
)

// zonedDriver has zones of the given sizes in GiB.
func zonedDriver(gibs map[string]int64) sampledriver.Config {
	config := sampledriver.Config{Capabilities: sampledriver.Capabilities{Topology: true, Capacity: true}}
	config.Backend.Capacity = map[string]int64{}
	for zone, size := range gibs {
		config.Backend.Capacity[zone] = size << 30
	}
	return config
}

// capacityFlags poll so seldom that each change a test sees was caused by an event.
func capacityFlags(more ...string) []string {
	return append([]string{"--enable-capacity", "--capacity-ownerref-level=-1", "--capacity-poll-interval=1h", "--kube-api-capacity-qps=50"}, more...)
}

// waitCapacities waits until the driver's objects are exactly those wanted, each
// as "<class> <zone> <size>", and returns them in that order.
func waitCapacities(w *harness.World, want ...string) []storagev1.CSIStorageCapacity {
	var list storagev1.CSIStorageCapacityList
	describe := func(o storagev1.CSIStorageCapacity) string {
		return fmt.Sprint(strings.TrimPrefix(o.StorageClassName, w.Name("")), " ", o.NodeTopology.MatchLabels[w.ZoneKey()], " ", o.Capacity)
	}
	w.Eventually(fmt.Sprintf("the capacity objects are %q", want), func() error {
		list = storagev1.CSIStorageCapacityList{}
		w.List(&list, client.InNamespace(harness.SystemNamespace), client.MatchingLabels{capacityDriverLabel: w.DriverName})
		slices.SortFunc(list.Items, func(a, b storagev1.CSIStorageCapacity) int { return strings.Compare(describe(a), describe(b)) })
		var got []string
		for _, object := range list.Items {
			got = append(got, describe(object))
		}
		return harness.Expect(slices.Equal(got, want), "they are %q", got)
	})
	return list.Items
}

// waitSeries waits until the sidecar's metrics have each of the lines.
func waitSeries(w *harness.World, sidecar *harness.Sidecar, lines ...string) {
	for _, line := range lines {
		w.Eventually("the metrics have "+line, func() error {
			return harness.Expect(strings.Contains(sidecar.Get("/metrics"), "\n"+line+"\n"), "they do not")
		})
	}
}

func TestCapacityFollowsNodesClassesAndVolumes(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(zonedDriver(map[string]int64{"a": 10, "b": 20, "c": 0}))
	nodeA, nodeB := w.Node("a1").Zone("a").Create(), w.Node("b").Zone("b").Create()
	w.Node("a2").Zone("a").Create()
	w.Node("no-driver").Zone("d").Unregistered().Create()
	w.Class("immediate").Create()
	late := w.Class("late").WaitForConsumer().Parameter("csi.storage.k8s.io/fstype", "xfs").Create()
	sidecar := w.StartSidecarWith(harness.SidecarOptions{HTTP: true, Flags: capacityFlags()})

	object := waitCapacities(w, "late a 10Gi", "late b 20Gi")[0]
	if object.GenerateName != "csisc-" || object.Labels[capacityManagerLabel] != "external-provisioner" || len(object.OwnerReferences) > 0 {
		t.Errorf("the object's metadata is %+v", object.ObjectMeta)
	}
	calls := w.Driver.Calls("GetCapacity", "")
	if request := calls[0].Request.(*csi.GetCapacityRequest); len(calls) != 2 || !cmp.Equal(request.Parameters, late.Parameters) || len(request.VolumeCapabilities) > 0 {
		t.Errorf("want two calls with the class's own parameters, got %d such as %v", len(calls), request)
	}
	waitSeries(w, sidecar, "csistoragecapacities_desired_goal 2", "csistoragecapacities_desired_current 2", "csistoragecapacities_obsolete 0")
	for _, queue := range []string{"csitopology", "csistoragecapacity"} {
		if !strings.Contains(sidecar.Get("/metrics"), `name="`+queue+`"`) {
			t.Errorf("the metrics lack the queue %s", queue)
		}
	}

	other := w.Class("other").WaitForConsumer().Create()
	waitCapacities(w, "late a 10Gi", "late b 20Gi", "other a 10Gi", "other b 20Gi")
	claim, _ := w.Claim("data", late).On(nodeA).Bind()
	waitCapacities(w, "late a 9Gi", "late b 20Gi", "other a 9Gi", "other b 20Gi")
	w.Delete(claim, other)
	waitCapacities(w, "late a 10Gi", "late b 20Gi")

	w.Update(nodeB, func() { nodeB.Labels[w.ZoneKey()] = "c" })
	w.DeleteAndWait(&waitCapacities(w, "late a 10Gi", "late c 0")[0])
	waitCapacities(w, "late a 10Gi", "late c 0")
	w.RemoveNode(nodeB)
	waitCapacities(w, "late a 10Gi")
}

func TestCapacityIsPolledAndKeptThroughErrors(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(zonedDriver(map[string]int64{"a": 10}))
	w.Node("a").Zone("a").Create()
	w.Class("immediate").Create()
	w.StartSidecar(capacityFlags("--capacity-poll-interval=200ms", "--capacity-for-immediate-binding")...)
	before := waitCapacities(w, "immediate a 10Gi")[0]

	w.Driver.WaitCalls("GetCapacity", "", 3)
	fault := w.Driver.Fail(sampledriver.Fault{Method: "GetCapacity", Code: codes.Internal})
	fault.Wait(2)
	if after := waitCapacities(w, "immediate a 10Gi")[0]; after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the object was written although nothing changed")
	}

	w.Must(w.Driver.Configure(func(b *sampledriver.Backend) { b.Capacity["a"] = 5 << 30 }))
	fault.Release()
	waitCapacities(w, "immediate a 5Gi")
}

// startNodeSidecar runs a driver with that much room, and its sidecar, on a node that is a zone of its own.
func startNodeSidecar(w *harness.World, zone string, gibs int64, flags ...string) *harness.Driver {
	return w.StartHost(zone, zonedDriver(map[string]int64{zone: gibs}), flags...).Driver
}

func TestCapacityOfEachNodeIsItsOwnSidecars(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	class := w.Class("late").WaitForConsumer().Create()
	startNodeSidecar(w, "a", 10, capacityFlags()...)
	startNodeSidecar(w, "b", 20, capacityFlags()...)

	for i, object := range waitCapacities(w, "late a 10Gi", "late b 20Gi") {
		if got, want := object.Labels[capacityManagerLabel], "external-provisioner-"+w.Name("ab"[i:i+1]); got != want {
			t.Errorf("the object is managed by %q, want %q", got, want)
		}
	}
	w.Claim("data", class).On(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.Name("b")}}).Bind()
	waitCapacities(w, "late a 10Gi", "late b 19Gi")
}

func TestCapacityOwnerFollowsTheLevel(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(zonedDriver(map[string]int64{"a": 10}))
	w.Node("a").Zone("a").Create()
	w.Class("late").WaitForConsumer().Create()
	owners := w.CreateSidecarPod()
	atLevel := func(level int, pod string) harness.SidecarOptions {
		return harness.SidecarOptions{Env: []string{"POD_NAME=" + pod}, Flags: capacityFlags(fmt.Sprint("--capacity-ownerref-level=", level))}
	}

	for level, kind := range []string{"Pod", "ReplicaSet", "Deployment"} {
		sidecar := w.StartSidecarWith(atLevel(level, owners[0].GetName()))
		object := &waitCapacities(w, "late a 10Gi")[0]
		w.WaitFor(object, "the object's one owner is the "+kind, func() bool {
			owner := metav1.GetControllerOf(object)
			return len(object.OwnerReferences) == 1 && owner != nil && owner.Kind == kind && owner.UID == owners[level].GetUID()
		})
		sidecar.Kill()
	}
	wantRefusalToStart(t, w, atLevel(1, "absent"), 1, "Pod "+harness.SystemNamespace+"/absent", "POD_NAME")
}

func TestCapacityAdoptsOneObjectAndDeletesTheRest(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(zonedDriver(map[string]int64{"a": 10}))
	w.Node("a").Zone("a").Create()
	w.Class("late").WaitForConsumer().Create()
	create := func(name, class, zone, manager string) *storagev1.CSIStorageCapacity {
		object := &storagev1.CSIStorageCapacity{
			ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: w.Name(name),
				Labels: map[string]string{capacityDriverLabel: w.DriverName, capacityManagerLabel: manager}},
			StorageClassName: w.Name(class),
			NodeTopology:     &metav1.LabelSelector{MatchLabels: map[string]string{w.ZoneKey(): zone}},
		}
		w.Create(object)
		return object
	}
	first := create("1-first", "late", "a", "external-provisioner")
	create("2-duplicate", "late", "a", "external-provisioner")
	create("3-old-zone", "late", "b", "external-provisioner")
	create("4-old-class", "gone", "a", "external-provisioner")
	create("5-foreign", "other", "a", "someone-else")

	w.StartSidecar(capacityFlags()...)
	if kept := waitCapacities(w, "late a 10Gi", "other a <nil>")[0]; kept.UID != first.UID {
		t.Errorf("the object is %s, want %s", kept.Name, first.Name)
	}
}

func TestCapacityObjectsOfUpstreamAreAdoptedUnchanged(t *testing.T) {
	t.Parallel()
	upstream := harness.UpstreamProvisioner.Path(t)
	// These lengths of node name give each form of the managed-by label. With none, the sidecar is central.
	for _, length := range []int{0, 42, 43, 52, 53} {
		t.Run(fmt.Sprint("node name of ", length), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			config := zonedDriver(map[string]int64{"a": 10})
			config.NodeTopology = map[string]string{w.ZoneKey(): "a"}
			w.StartDriver(config)
			w.Node("a").Zone("a").Create()
			options := harness.SidecarOptions{
				Binary: upstream,
				Flags:  capacityFlags("--capacity-ownerref-level=2", fmt.Sprint("--node-deployment=", length > 0)),
				Env:    []string{"POD_NAME=" + w.CreateSidecarPod()[0].GetName(), "NODE_NAME=" + strings.Repeat("n", length)},
			}
			theirs := w.StartSidecarWith(options)
			// For a class that is there at its start, csi-provisioner sometimes creates two objects.
			theirs.WaitLog("Started Capacity Controller")
			w.Class("late").WaitForConsumer().Create()
			before := waitCapacities(w, "late a 10Gi")
			theirs.Kill()

			options.Binary, options.HTTP = "", true
			asked := len(w.Driver.Calls("GetCapacity", ""))
			waitSeries(w, w.StartSidecarWith(options), "csistoragecapacities_desired_current 1")
			w.Driver.WaitCalls("GetCapacity", "", asked+1)
			w.Consistently("the object stays as upstream wrote it", time.Second, func() error {
				diff := cmp.Diff(before, waitCapacities(w, "late a 10Gi"))
				return harness.Expect(diff == "", "it changed:\n%s", diff)
			})
		})
	}
}
