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
// made again. If it shows after all, one of the two is deleted as a duplicate.
const cacheLag = 10 * time.Second

// publish brings a target to one object with the driver's figures, or to none.
func (c *Controller) publish(ctx context.Context, t target) (reconcile.Result, error) {
	e, planned := c.board.find(t)
	if !planned {
		return reconcile.Result{}, nil
	}
	objects, err := c.objectsOf(t)
	if err != nil {
		return reconcile.Result{}, err
	}
	if e == nil {
		return reconcile.Result{}, c.remove(ctx, objects)
	}
	if len(objects) == 0 {
		if lag := cacheLag - time.Since(e.createdAt); lag > 0 {
			return reconcile.Result{RequeueAfter: lag}, nil
		}
		if err := c.ask(ctx, t, e); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, c.create(ctx, t, e)
	}
	e.createdAt = time.Time{}
	// A failed call leaves the old figures, but must not cost the object its owner.
	return reconcile.Result{}, errors.Join(c.ask(ctx, t, e), c.update(ctx, objects[0], e), c.remove(ctx, objects[1:]))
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

// ask renews an expired answer. The mark is cleared before the call, so that a
// volume made during it leads to another.
func (c *Controller) ask(ctx context.Context, t target, e *entry) error {
	if !c.board.swapExpired(e, false) {
		return nil
	}
	answer, err := c.config.Driver.SegmentCapacity(ctx, e.goal.class.Parameters, e.goal.segment)
	if err != nil {
		c.board.swapExpired(e, true)
		return fmt.Errorf("GetCapacity for %s: %w", t, err)
	}
	e.answer = &answer
	return nil
}

func (c *Controller) create(ctx context.Context, t target, e *entry) error {
	object := &storagev1.CSIStorageCapacity{
		ObjectMeta:       metav1.ObjectMeta{GenerateName: "csisc-", Labels: c.labels},
		StorageClassName: e.goal.class.Name,
		NodeTopology:     &metav1.LabelSelector{MatchLabels: e.goal.segment},
	}
	if _, err := c.api.Create(ctx, revised(object, e.answer, c.owner), metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating the capacity object of %s: %w", t, err)
	}
	e.createdAt = time.Now()
	return nil
}

func (c *Controller) update(ctx context.Context, object *storagev1.CSIStorageCapacity, e *entry) error {
	wanted := revised(object, e.answer, c.owner)
	if equality.Semantic.DeepEqual(object, wanted) {
		return nil
	}
	// After a conflict or a deletion, the watch brings the target back.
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
