package capacity

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/topology"
)

// target names what one object describes, as "<class> <key>=<value>,...".
type target string

func newTarget(class string, segment v1alpha1.Segment) target {
	return target(class + " " + labels.Set(segment).String())
}

// goal is a class and a segment that should have an object.
type goal struct {
	class   *storagev1.StorageClass
	segment v1alpha1.Segment
}

// affectedBy reports whether a volume may have used this goal's space. Classes
// often share one pool, so if the volume's segments are known, its class is ignored.
func (g goal) affectedBy(class string, segments []v1alpha1.Segment) bool {
	if len(segments) == 0 {
		return g.class.Name == class
	}
	return slices.ContainsFunc(segments, func(segment v1alpha1.Segment) bool {
		return !labels.Conflicts(labels.Set(segment), labels.Set(g.segment))
	})
}

// plan works out which objects should exist, and queues those that this changes.
func (c *Controller) plan(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	// Publishing starts with the first plan, so that must wait until the existing objects are known.
	if !c.informer.HasSynced() && !cache.WaitForCacheSync(ctx.Done(), c.informer.HasSynced) {
		return reconcile.Result{}, nil
	}
	var classes storagev1.StorageClassList
	if err := c.cached.List(ctx, &classes); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing storage classes: %w", err)
	}
	segments, err := c.segments(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}

	wanted := goals(c.config.Driver.Info().Name, c.config.ForImmediateBinding, classes.Items, segments)

	changed, first := c.table.setGoals(wanted)
	c.enqueue(changed)
	if first {
		for _, object := range c.informer.GetStore().List() {
			c.objectChanged(object)
		}
	}
	return reconcile.Result{}, nil
}

// segments returns the segment of each node that runs the driver.
func (c *Controller) segments(ctx context.Context) ([]v1alpha1.Segment, error) {
	info := c.config.Driver.Info()
	if c.config.Node != "" {
		return []v1alpha1.Segment{info.NodeSegment}, nil
	}
	var csiNodes storagev1.CSINodeList
	if err := c.cached.List(ctx, &csiNodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing CSINodes: %w", err)
	}
	var nodes corev1.NodeList
	if err := c.cached.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	// A node whose labels lag behind its CSINode is left out until they arrive.
	var segments []v1alpha1.Segment
	for _, segment := range topology.RegisteredKeys(info.Name, csiNodes.Items).Segments(nodes.Items, nil) {
		segments = append(segments, segment.Labels())
	}
	return segments, nil
}

// goals returns every pair of a class and a segment that should have an object.
func goals(driver string, forImmediate bool, classes []storagev1.StorageClass, segments []v1alpha1.Segment) map[target]goal {
	all := map[target]goal{}
	for _, class := range classes {
		// The scheduler does not choose where an Immediate volume goes.
		if class.Provisioner != driver || !scope.WaitsForConsumer(&class) && !forImmediate {
			continue
		}
		for _, segment := range segments {
			all[newTarget(class.Name, segment)] = goal{class: &class, segment: segment}
		}
	}
	return all
}
