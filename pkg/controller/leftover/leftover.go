// Package leftover removes the finalizer that csi-provisioner leaves on
// VolumeSnapshots. We set none there, and nothing else would remove it.
//
// Invariant: a snapshot keeps the finalizer while a Pending claim names it, and
// while its content belongs to another driver.
package leftover

import (
	"context"
	"fmt"
	"time"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// finalizer is what csi-provisioner puts on the source of a restore.
const finalizer = request.UpstreamSnapshotFinalizer

const snapshotKind = "VolumeSnapshot"

// Config is what the sweep needs.
type Config struct {
	Driver string
	// Client has no cache, and knows the snapshot kinds.
	Client client.Client
	// Interval is the time between sweeps. With 0 there are none.
	Interval time.Duration
}

// Setup adds the sweep to the manager.
func Setup(mgr manager.Manager, config Config) error {
	if config.Interval == 0 {
		return nil
	}
	s := &sweeper{Config: config}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.JitterUntilWithContext(ctx, s.run, config.Interval, 0.1, true)
		return nil
	}))
}

type sweeper struct {
	Config
	toldForbidden bool
}

func (s *sweeper) run(ctx context.Context) {
	switch err := s.sweep(ctx); {
	case err == nil, ctx.Err() != nil:
	case !apierrors.IsForbidden(err):
		klog.FromContext(ctx).Error(err, "Could not sweep csi-provisioner's finalizer from snapshots; will try again")
	case !s.toldForbidden:
		// Many drivers' roles lack these rights, and then csi-provisioner set no finalizer either.
		s.toldForbidden = true
		klog.FromContext(ctx).Info("Not sweeping csi-provisioner's finalizer from snapshots: that takes list and update on volumesnapshots, and get on volumesnapshotcontents", "err", err)
	}
}

func (s *sweeper) sweep(ctx context.Context) error {
	marked, err := s.marked(ctx)
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil // The snapshot CRDs may come later.
	}
	if err != nil {
		return err
	}
	var failures []error
	var ours []*unstructured.Unstructured
	for _, snapshot := range marked {
		if mine, err := s.oursToRelease(ctx, snapshot); err != nil {
			failures = append(failures, err)
		} else if mine {
			ours = append(ours, snapshot)
		}
	}
	if len(ours) > 0 {
		failures = append(failures, s.release(ctx, ours)...)
	}
	return firstOf(failures)
}

// firstOf keeps a log line short when every snapshot fails in the same way.
func firstOf(failures []error) error {
	switch len(failures) {
	case 0:
		return nil
	case 1:
		return failures[0]
	default:
		return fmt.Errorf("%w (and %d more)", failures[0], len(failures)-1)
	}
}

// marked lists the snapshots that have the finalizer. They stay unstructured,
// because an update through our types would drop the fields of a newer CRD.
func (s *sweeper) marked(ctx context.Context) ([]*unstructured.Unstructured, error) {
	var marked []*unstructured.Unstructured
	snapshots := &unstructured.UnstructuredList{}
	snapshots.SetGroupVersionKind(snapshotv1.SchemeGroupVersion.WithKind(snapshotKind + "List"))
	err := cluster.EachPage(ctx, s.Client, snapshots, func(page *unstructured.UnstructuredList) {
		for _, snapshot := range page.Items {
			if controllerutil.ContainsFinalizer(&snapshot, finalizer) {
				marked = append(marked, &snapshot)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing snapshots: %w", err)
	}
	return marked, nil
}

func (s *sweeper) oursToRelease(ctx context.Context, snapshot *unstructured.Unstructured) (bool, error) {
	var content snapshotv1.VolumeSnapshotContent
	if name, _, _ := unstructured.NestedString(snapshot.Object, "status", "boundVolumeSnapshotContentName"); name != "" {
		if err := s.Client.Get(ctx, client.ObjectKey{Name: name}, &content); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("reading the content of snapshot %s: %w", klog.KObj(snapshot), err)
		}
	}
	if content.Name == "" {
		// The snapshot controller deletes the content first. What is left then names
		// no driver, can serve no restore, and would be stuck for ever.
		return snapshot.GetDeletionTimestamp() != nil, nil
	}
	return content.Spec.Driver == s.Driver, nil
}

func (s *sweeper) release(ctx context.Context, snapshots []*unstructured.Unstructured) (failures []error) {
	needed, err := s.needed(ctx)
	if err != nil {
		return []error{err}
	}
	for _, snapshot := range snapshots {
		if needed.Has(client.ObjectKeyFromObject(snapshot)) {
			continue
		}
		controllerutil.RemoveFinalizer(snapshot, finalizer)
		switch err := s.Client.Update(ctx, snapshot); {
		case err == nil:
			klog.FromContext(ctx).Info("Removed csi-provisioner's finalizer", "snapshot", klog.KObj(snapshot))
		case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
			failures = append(failures, fmt.Errorf("updating snapshot %s: %w", klog.KObj(snapshot), err))
		}
	}
	return failures
}

// needed returns the snapshots that Pending claims name.
func (s *sweeper) needed(ctx context.Context) (sets.Set[client.ObjectKey], error) {
	needed := sets.New[client.ObjectKey]()
	err := cluster.EachPage(ctx, s.Client, &corev1.PersistentVolumeClaimList{}, func(page *corev1.PersistentVolumeClaimList) {
		for i := range page.Items {
			if snapshot, waiting := waitsFor(&page.Items[i]); waiting {
				needed.Insert(snapshot)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing claims: %w", err)
	}
	return needed, nil
}

// waitsFor returns the snapshot that a claim is yet to be restored from.
func waitsFor(claim *corev1.PersistentVolumeClaim) (client.ObjectKey, bool) {
	if claim.Status.Phase != corev1.ClaimPending && claim.Status.Phase != "" {
		return client.ObjectKey{}, false
	}
	return cluster.SourceOf(claim, v1alpha1.SourceKindSnapshot)
}
