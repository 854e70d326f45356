// Package request turns a claim and its class into the spec of an intent, and
// that spec into a CreateVolume request.
//
// Invariant: only Builder reads claims, classes and nodes. The request is built from
// the stored spec alone, so it is the same after a restart, even if those objects
// have changed. The package writes nothing to the cluster, and no error contains
// a secret's data.
package request

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/topology"
)

// Settings are the facts about the driver, and the flags, that requests depend on.
type Settings struct {
	Driver driver.Info
	// Node is this sidecar's node. It is set in per-node mode only.
	Node string

	classpolicy.Flags
	DefaultFSType string

	// Topology is the feature gate. See UsesTopology.
	Topology          bool
	StrictTopology    bool
	ImmediateTopology bool

	ControllerPublishReadOnly   bool
	PreventVolumeModeConversion bool
	AttributesClasses           bool
	CrossNamespaceSources       bool
}

// Scope says which objects a sidecar with these settings is responsible for.
func (s Settings) Scope() scope.Scope {
	return scope.Scope{
		Driver: s.Driver.Name, InTreePlugin: s.Driver.InTreePlugin, Attaches: s.Driver.Capabilities.Publish,
		Node: s.Node, NodeSegment: s.Driver.NodeSegment, Flags: s.Flags,
	}
}

// VolumeName is the name of a claim's volume and of its PersistentVolume.
func (s Settings) VolumeName(claim types.UID) string {
	id := string(claim)
	if s.VolumeNameUUIDLength >= 0 {
		id = strings.ReplaceAll(id, "-", "")
		id = id[:min(len(id), s.VolumeNameUUIDLength)]
	}
	return s.VolumeNamePrefix + "-" + id
}

// AllowsThisNode reports whether the class's allowed topologies include the node
// of a per-node sidecar.
func (s Settings) AllowsThisNode(class *storagev1.StorageClass) bool {
	if !s.UsesTopology() {
		return true
	}
	class, err := s.csiClass(class)
	if err != nil {
		// Some node must take the claim, or its user would never see the error.
		return true
	}
	return topology.Allows(allowedTerms(class), s.Driver.NodeSegment)
}

// UsesTopology reports whether requests carry a topology and volumes an affinity.
func (s Settings) UsesTopology() bool {
	return s.Topology && s.Driver.Capabilities.Topology
}

// noTopologySuffix ends the fingerprint of settings that do not use topology.
// A volume from such a request gets no node affinity. One from a request that
// merely had no topology requirement does get one.
const noTopologySuffix = "-no-topology"

func (s Settings) fingerprint() string {
	sum := shortHash(fmt.Appendf(nil, "%q %d %q %t %t %t %t %t",
		s.VolumeNamePrefix, s.VolumeNameUUIDLength, s.DefaultFSType, s.ExtraCreateMetadata,
		s.StrictTopology, s.ImmediateTopology, s.ControllerPublishReadOnly, s.AttributesClasses))
	if !s.UsesTopology() {
		return sum + noTopologySuffix
	}
	return sum
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:5])
}
