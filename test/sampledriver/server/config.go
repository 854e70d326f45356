package server

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// The values that an empty field of Config stands for.
const (
	DefaultName        = "sample.volumeledger.io"
	DefaultNodeID      = "sample-node"
	DefaultTopologyKey = "sample.volumeledger.io/zone"
)

// Config describes a driver. The zero value creates and deletes volumes, and no more.
type Config struct {
	Name         string
	Capabilities Capabilities
	// NodeID and NodeTopology are the answer to NodeGetInfo.
	NodeID       string
	NodeTopology map[string]string
	// TopologyKey is the key whose value in a segment is the zone. A segment
	// without it is a zone of its own, named "key=value,key=value".
	TopologyKey string
	// VolumeContext is returned with every volume.
	VolumeContext map[string]string
	// Kubeconfig is the path of the credentials that Modes.DeleteReadsPV needs.
	Kubeconfig string
	Backend    backend.Config
}

// Capabilities are what the driver announces. It refuses calls that need others.
type Capabilities struct {
	Topology              bool
	Clone                 bool
	Snapshots             bool
	Publish               bool
	Modify                bool
	List                  bool
	Capacity              bool
	SingleNodeMultiWriter bool
	NoCreateDelete        bool
}

// WithDefaults fills in the empty fields that have a default.
func (c Config) WithDefaults() Config {
	c.Name = cmp.Or(c.Name, DefaultName)
	c.NodeID = cmp.Or(c.NodeID, DefaultNodeID)
	c.TopologyKey = cmp.Or(c.TopologyKey, DefaultTopologyKey)
	return c
}

func (c Config) zone(t *csi.Topology) string {
	segments := t.GetSegments()
	if zone, ok := segments[c.TopologyKey]; ok {
		return zone
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(segments)) {
		pairs = append(pairs, key+"="+segments[key])
	}
	return strings.Join(pairs, ",")
}

func (c Config) zones(topologies []*csi.Topology) []string {
	zones := make([]string, len(topologies))
	for i, t := range topologies {
		zones[i] = c.zone(t)
	}
	return zones
}

func (c Config) topology(zone string) []*csi.Topology {
	if zone == "" || !c.Capabilities.Topology {
		return nil
	}
	segments := map[string]string{}
	for pair := range strings.SplitSeq(zone, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			key, value = c.TopologyKey, pair
		}
		segments[key] = value
	}
	return []*csi.Topology{{Segments: segments}}
}
