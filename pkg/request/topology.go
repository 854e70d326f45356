package request

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/topology"
)

// maxStoredValues is an upper bound on the topology values that fit in a spec. Even an
// empty one takes three bytes: its quotes and a comma.
const maxStoredValues = maxSpecBytes / 3

// NodeError is an error of Build that is caused by the selected node. It may be
// temporary: the driver's pod there may just be starting.
type NodeError struct{ error }

func (e NodeError) Unwrap() error { return e.error }

func nodeErrorf(format string, args ...any) error { return NodeError{fmt.Errorf(format, args...)} }

// topology returns the requirement for a claim, or nil if none is to be sent.
func (b *Builder) topology(ctx context.Context, claimName, node string, class *storagev1.StorageClass) (*v1alpha1.Topology, error) {
	switch {
	case !b.UsesTopology():
		return nil, nil
	case node != "":
		return b.topologyForNode(ctx, node, class)
	case len(class.AllowedTopologies) == 0 && !b.ImmediateTopology:
		return nil, nil
	}
	requisite, err := requisiteOf(class, func() ([]topology.Segment, error) { return b.clusterSegments(ctx, nil) })
	if err != nil || len(requisite) == 0 {
		return nil, err
	}
	return packTopology(requisite, spread(claimName, len(requisite))), nil
}

// topologyForNode returns a requirement that prefers the selected node.
func (b *Builder) topologyForNode(ctx context.Context, node string, class *storagev1.StorageClass) (*v1alpha1.Topology, error) {
	own, err := b.nodeSegment(ctx, node)
	if err != nil {
		return nil, err
	}
	labels := own.Labels()
	if !topology.Allows(allowedTerms(class), labels) {
		return nil, nodeErrorf("the selected node %.253q, in %v, is outside the allowedTopologies of StorageClass %s; "+
			"run the pod on another node, or allow this one using only the driver's topology keys", node, labels, class.Name)
	}
	if b.StrictTopology {
		return packTopology([]topology.Segment{own}, 0), nil
	}
	requisite, err := requisiteOf(class, func() ([]topology.Segment, error) { return b.clusterSegments(ctx, &own) })
	if err != nil || len(requisite) == 0 {
		return nil, err
	}
	preferred := func(s topology.Segment) bool { return s.Contains(labels) }
	if len(class.AllowedTopologies) == 0 {
		// The segment of a node with fewer keys can contain this node too.
		preferred = own.Equal
	}
	return packTopology(requisite, slices.IndexFunc(requisite, preferred)), nil
}

// requisiteOf returns, sorted and without duplicates, the segments that the class
// allows or, if it lists none, those of the cluster.
func requisiteOf(class *storagev1.StorageClass, cluster func() ([]topology.Segment, error)) ([]topology.Segment, error) {
	segments, fits := topology.Expand(allowedTerms(class), maxStoredValues)
	if !fits {
		return nil, fmt.Errorf("the allowedTopologies of StorageClass %s have too many combinations for an intent, whose limit is %s; %s",
			class.Name, maxSpecSize, smallerTopology)
	}
	if len(class.AllowedTopologies) == 0 {
		var err error
		if segments, err = cluster(); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(segments, topology.Compare)
	return slices.CompactFunc(segments, topology.Segment.Equal), nil
}

// spread picks one of count segments by the claim's name. The claims of a
// StatefulSet are named TEMPLATE-SET-ORDINAL: one pod's claims land together,
// and successive pods take successive segments.
func spread(claimName string, count int) int {
	var ordinal uint32
	if dash := strings.LastIndex(claimName, "-"); dash >= 0 {
		if n, err := strconv.ParseUint(claimName[dash+1:], 10, 32); err == nil {
			ordinal = uint32(n)
			claimName = claimName[strings.LastIndex(claimName[:dash], "-")+1 : dash]
		}
	}
	hash := fnv.New32()
	hash.Write([]byte(claimName))
	return int((hash.Sum32() + ordinal) % uint32(count))
}

// nodeSegment returns a node's values for the topology keys that the driver has there.
func (b *Builder) nodeSegment(ctx context.Context, name string) (topology.Segment, error) {
	if b.Node != "" {
		if name != b.Node {
			return topology.Segment{}, fmt.Errorf("the claim is for the sidecar on node %.253q, and this is %s", name, b.Node)
		}
		return b.localSegment()
	}
	var csiNode storagev1.CSINode
	if found, err := b.getConfirmed(ctx, name, &csiNode); err != nil {
		return topology.Segment{}, fmt.Errorf("reading the CSINode of the selected node %.253q: %w", name, err)
	} else if !found {
		return topology.Segment{}, fmt.Errorf("node %.253q has no CSINode, so %w", name, ErrReschedule)
	}
	var node corev1.Node
	if found, err := b.getConfirmed(ctx, name, &node); err != nil {
		return topology.Segment{}, fmt.Errorf("reading the selected node %.253q: %w", name, err)
	} else if !found {
		return topology.Segment{}, nodeErrorf("%w: to have a node other than %.253q chosen, remove the claim's annotation %s", ErrNodeGone, name, scope.SelectedNodeAnnotation)
	}
	keys := topology.KeysOf(b.Driver.Name, &csiNode)
	if len(keys) == 0 {
		return topology.Segment{}, nodeErrorf("CSINode %s has no topology keys for %s; check that the driver's node plugin runs there", name, b.Driver.Name)
	}
	own, ok := topology.SegmentOf(node.Labels, keys)
	if !ok {
		return topology.Segment{}, nodeErrorf("node %s lacks a label for one of the topology keys %q; restart the driver's node plugin there to have it set", name, keys)
	}
	return own, nil
}

// getConfirmed reads from the cache, but asks the API server before it reports
// an object missing: the scheduler can select a node that is not in the cache yet.
func (b *Builder) getConfirmed(ctx context.Context, name string, object client.Object) (found bool, err error) {
	key := client.ObjectKey{Name: name}
	if err = b.Cache.Get(ctx, key, object); apierrors.IsNotFound(err) {
		// If the role may only list and watch, the cache has to be trusted.
		if err = b.Live.Get(ctx, key, object); apierrors.IsForbidden(err) {
			return false, nil
		}
	}
	return err == nil, client.IgnoreNotFound(err)
}

func (b *Builder) localSegment() (topology.Segment, error) {
	if len(b.Driver.NodeSegment) == 0 {
		return topology.Segment{}, fmt.Errorf("the driver uses topology, but its NodeGetInfo gave none for node %s; check the driver's configuration", b.Node)
	}
	own, _ := topology.SegmentOf(b.Driver.NodeSegment, slices.Sorted(maps.Keys(b.Driver.NodeSegment)))
	return own, nil
}

// clusterSegments returns the segment of each node, and that of the selected node if there is one.
func (b *Builder) clusterSegments(ctx context.Context, selected *topology.Segment) ([]topology.Segment, error) {
	if b.Node != "" {
		own, err := b.localSegment()
		return []topology.Segment{own}, err
	}
	var nodes corev1.NodeList
	if err := b.Cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	var csiNodes storagev1.CSINodeList
	if err := b.Cache.List(ctx, &csiNodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing CSINodes: %w", err)
	}
	registered := topology.RegisteredKeys(b.Driver.Name, csiNodes.Items)
	if selected != nil {
		// The node may be too new for the cache.
		return append(registered.Segments(nodes.Items, selected.Keys), *selected), nil
	}
	segments := registered.Segments(nodes.Items, registered.MostCommon())
	if len(segments) == 0 {
		return nil, fmt.Errorf("no node has a topology for %s; check that the driver's node plugin runs and has registered", b.Driver.Name)
	}
	return segments, nil
}
