package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// cacheLag is how long a new object may take to show in the cache before it is
// created again. If it shows after all, one of the two is deleted as a duplicate.
const cacheLag = 10 * time.Second

// publish leaves a target with one object that has the driver's figures, or with none if it is not wanted.
func (c *Controller) publish(ctx context.Context, t target) (reconcile.Result, error) {
	e, planned := c.table.find(t)
	if !planned {
		return reconcile.Result{}, nil
	}
	objects, err := c.objectsOf(t)
	if err != nil {
		return reconcile.Result{}, err
	}

	next := decide(e, objects, time.Now())

	switch {
	case next.create:
		if err = c.refresh(ctx, t, e); err == nil {
			err = c.create(ctx, t, e)
		}
	case next.update != nil:
		e.createdAt = time.Time{}
		// If GetCapacity fails the old figures stay, but the object must still get its owner.
		err = errors.Join(c.refresh(ctx, t, e), c.update(ctx, next.update, e))
	}
	return reconcile.Result{RequeueAfter: next.wait}, errors.Join(err, c.remove(ctx, next.remove))
}

// changes is what to do to the objects of one target.
type changes struct {
	// wait is set while a new object may still be on its way to the cache.
	wait   time.Duration
	create bool
	update *storagev1.CSIStorageCapacity
	remove []*storagev1.CSIStorageCapacity
}

// decide keeps the oldest object of a target. The entry is nil if the target is not wanted.
func decide(e *entry, objects []*storagev1.CSIStorageCapacity, now time.Time) changes {
	switch {
	case e == nil:
		return changes{remove: objects}
	case len(objects) > 0:
		return changes{update: objects[0], remove: objects[1:]}
	case now.Sub(e.createdAt) < cacheLag:
		return changes{wait: cacheLag - now.Sub(e.createdAt)}
	default:
		return changes{create: true}
	}
}

// objectsOf returns a target's objects that are not terminating, oldest first.
func (c *Controller) objectsOf(t target) ([]*storagev1.CSIStorageCapacity, error) {
	indexed, err := c.informer.GetIndexer().ByIndex(targetIndex, string(t))
	if err != nil {
		return nil, fmt.Errorf("looking up the capacity objects of %s: %w", t, err)
	}
	var objects []*storagev1.CSIStorageCapacity
	for _, item := range indexed {
		if object := item.(*storagev1.CSIStorageCapacity); object.DeletionTimestamp == nil {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b *storagev1.CSIStorageCapacity) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return objects, nil
}

// refresh calls GetCapacity if the entry has expired. It clears that flag before the
// call, so that a volume that is created during the call causes another.
func (c *Controller) refresh(ctx context.Context, t target, e *entry) error {
	if !c.table.swapExpired(e, false) {
		return nil
	}
	capacity, err := c.config.Driver.SegmentCapacity(ctx, e.goal.class.Parameters, e.goal.segment)
	if err != nil {
		c.table.swapExpired(e, true)
		return fmt.Errorf("GetCapacity for %s: %w", t, err)
	}
	e.capacity = &capacity
	return nil
}

func (c *Controller) create(ctx context.Context, t target, e *entry) error {
	object := &storagev1.CSIStorageCapacity{
		ObjectMeta:       metav1.ObjectMeta{GenerateName: "csisc-", Labels: c.labels},
		StorageClassName: e.goal.class.Name,
		NodeTopology:     &metav1.LabelSelector{MatchLabels: e.goal.segment},
	}
	if _, err := c.api.Create(ctx, updatedCopy(object, e.capacity, c.owner), metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating the capacity object of %s: %w", t, err)
	}
	e.createdAt = time.Now()
	return nil
}

func (c *Controller) update(ctx context.Context, object *storagev1.CSIStorageCapacity, e *entry) error {
	wanted := updatedCopy(object, e.capacity, c.owner)
	if equality.Semantic.DeepEqual(object, wanted) {
		return nil
	}
	// After a conflict or a deletion, the watch queues the target again.
	_, err := c.api.Update(ctx, wanted, metav1.UpdateOptions{})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("updating capacity object %s: %w", object.Name, err)
	}
	return nil
}

func (c *Controller) remove(ctx context.Context, objects []*storagev1.CSIStorageCapacity) error {
	var failures []error
	for _, object := range objects {
		err := c.api.Delete(ctx, object.Name, *metav1.NewPreconditionDeleteOptions(string(object.UID)))
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			failures = append(failures, fmt.Errorf("deleting capacity object %s: %w", object.Name, err))
		}
	}
	return errors.Join(failures...)
}
