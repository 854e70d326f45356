package harness

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// ZoneKey is the world's topology key. Nodes are visible to every world, but only its own bear this label.
func (w *World) ZoneKey() string { return w.DriverName + "/zone" }

// NodeBuilder describes a Node, and the CSINode by which the world's driver is registered on it.
type NodeBuilder struct {
	world        *World
	name         string
	segment      map[string]string
	unregistered bool
}

// Node begins a node with no topology. Its full name is Name(short).
func (w *World) Node(short string) NodeBuilder {
	return NodeBuilder{world: w, name: w.Name(short), segment: map[string]string{}}
}

// Zone puts the node in a zone.
func (b NodeBuilder) Zone(zone string) NodeBuilder { return b.Topology(b.world.ZoneKey(), zone) }

// Topology adds a label, and its key to the driver's topology keys.
func (b NodeBuilder) Topology(key, value string) NodeBuilder {
	b.segment[key] = value
	return b
}

// Unregistered leaves the CSINode out.
func (b NodeBuilder) Unregistered() NodeBuilder {
	b.unregistered = true
	return b
}

// Create stores a Ready node with room for pods, and its CSINode.
func (b NodeBuilder) Create() *corev1.Node {
	b.world.t.Helper()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: b.name, Labels: map[string]string{corev1.LabelHostname: b.name}},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	maps.Copy(node.Labels, b.segment)
	b.world.Create(node)
	if !b.unregistered {
		b.world.Create(&storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: b.name},
			Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
				{Name: b.world.DriverName, NodeID: b.name, TopologyKeys: slices.Sorted(maps.Keys(b.segment))},
			}},
		})
	}
	return node
}

// SelectNode selects a node for a stored claim, as the scheduler would.
func (w *World) SelectNode(claim *corev1.PersistentVolumeClaim, node *corev1.Node) {
	w.t.Helper()
	w.Update(claim, func() { metav1.SetMetaDataAnnotation(&claim.ObjectMeta, SelectedNodeAnnotation, node.Name) })
}

// Host is a node with a driver and a sidecar of its own.
type Host struct {
	Node    *corev1.Node
	Driver  *Driver
	Sidecar *Sidecar
}

// StartHost makes a node that is a zone of its own, and runs a driver and a sidecar with --node-deployment for it.
func (w *World) StartHost(zone string, config sampledriver.Config, flags ...string) Host {
	w.t.Helper()
	node := w.Node(zone).Zone(zone).Create()
	config.NodeID, config.NodeTopology = node.Name, map[string]string{w.ZoneKey(): zone}
	driver := w.StartDriver(config)
	return Host{node, driver, w.StartSidecarWith(SidecarOptions{
		CSIAddress: driver.Socket(), HTTP: true, Env: []string{"NODE_NAME=" + node.Name}, Flags: append([]string{"--node-deployment"}, flags...),
	})}
}

// RemoveNode deletes a registered node and its CSINode.
func (w *World) RemoveNode(node *corev1.Node) {
	w.t.Helper()
	w.DeleteAndWait(node, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}})
}

// Attach records that a PV is attached to a node, as the attach controller would.
func (w *World) Attach(pv *corev1.PersistentVolume, nodeName string) *storagev1.VolumeAttachment {
	w.t.Helper()
	attachment := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: pv.Name + "-" + nodeName},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: w.DriverName, NodeName: nodeName,
			Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(pv.Name)},
		},
	}
	w.Create(attachment)
	return attachment
}
