package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// RecordDeletion writes an intent's VolumeDeletion. One that is there already is no error.
func (l *Ledger) RecordDeletion(ctx context.Context, intent *standing.Intent, spec v1alpha1.DeletionSpec) error {
	record := &v1alpha1.VolumeDeletion{ObjectMeta: metav1.ObjectMeta{Name: string(intent.UID), Labels: v1alpha1.Labels(l.driver)}, Spec: spec}
	if _, err := l.deletions.Create(ctx, record, createOptions); !apierrors.IsAlreadyExists(err) {
		return wrap("recording the deletion of "+intent.Name, err)
	}
	return nil
}

// HasDeletion reports whether an intent has its VolumeDeletion.
func (l *Ledger) HasDeletion(ctx context.Context, intent *standing.Intent) (bool, error) {
	_, err := l.deletions.Get(ctx, string(intent.UID), metav1.GetOptions{})
	if cluster.Absent(err) {
		return false, nil
	}
	return err == nil, wrap("reading the VolumeDeletion of "+intent.Name, err)
}

// PruneDeletions removes the driver's records from before a time, and the oldest
// beyond a limit. It returns how many are left.
func (l *Ledger) PruneDeletions(ctx context.Context, before time.Time, limit int) (int, error) {
	type entry struct {
		name string
		at   time.Time
	}
	var all []entry
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return l.deletions.List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(v1alpha1.FieldDriver, l.driver).String()}, func(item runtime.Object) error {
		record := item.(*v1alpha1.VolumeDeletion)
		if record.Unreadable != "" {
			klog.FromContext(ctx).Error(errors.New(record.Unreadable), "A record will be pruned by the time of its creation")
			record.Spec.DeletedAt = record.CreationTimestamp
		}
		all = append(all, entry{record.Name, record.Spec.DeletedAt.Time})
		return nil
	})
	if err != nil {
		return 0, wrap("listing VolumeDeletions", err)
	}
	slices.SortFunc(all, func(a, b entry) int { return a.at.Compare(b.at) })
	for ; len(all) > limit || len(all) > 0 && all[0].at.Before(before); all = all[1:] {
		if err := l.deletions.Delete(ctx, all[0].name, metav1.DeleteOptions{}); err != nil && !cluster.Absent(err) {
			return len(all), wrap("pruning VolumeDeletion "+all[0].name, err)
		}
	}
	return len(all), nil
}
