package topology

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// KeysOf returns, in ascending order, the topology keys that a driver has registered on a node.
func KeysOf(driver string, csiNode *storagev1.CSINode) []string {
	for _, registered := range csiNode.Spec.Drivers {
		if registered.Name == driver {
			return slices.Compact(slices.Sorted(slices.Values(registered.TopologyKeys)))
		}
	}
	return nil
}

// NodeKeys is a driver's topology keys by the name of the node. They differ from node
// to node while a driver is upgraded, and permanently where only some nodes have a rack.
type NodeKeys map[string][]string

// RegisteredKeys returns the keys of each node on which the driver has any.
func RegisteredKeys(driver string, csiNodes []storagev1.CSINode) NodeKeys {
	registered := make(NodeKeys, len(csiNodes))
	for i := range csiNodes {
		if keys := KeysOf(driver, &csiNodes[i]); len(keys) > 0 {
			registered[csiNodes[i].Name] = keys
		}
	}
	return registered
}

// MostCommon returns the keys that most nodes have. A tie goes to those that sort first.
func (n NodeKeys) MostCommon() []string {
	var mostCommon []string
	most, counts := 0, map[string]int{}
	for _, keys := range n {
		joined := strings.Join(keys, " ")
		counts[joined]++
		if count := counts[joined]; count > most || count == most && slices.Compare(keys, mostCommon) < 0 {
			mostCommon, most = keys, count
		}
	}
	return mostCommon
}

// Segments returns each node's segment under its own keys. For a node that has none it
// tries the fallback keys, since external-provisioner also offers nodes without the driver.
func (n NodeKeys) Segments(nodes []corev1.Node, fallback []string) []Segment {
	segments := make([]Segment, 0, len(nodes))
	for i := range nodes {
		for _, keys := range [][]string{n[nodes[i].Name], fallback} {
			if s, ok := SegmentOf(nodes[i].Labels, keys); ok && len(keys) > 0 {
				segments = append(segments, s)
				break
			}
		}
	}
	return segments
}
