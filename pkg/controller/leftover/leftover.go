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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	loggedForbidden bool
}

func (s *sweeper) run(ctx context.Context) {
	switch err := s.sweep(ctx); {
	case err == nil, ctx.Err() != nil:
	case !apierrors.IsForbidden(err):
		klog.FromContext(ctx).Error(err, "Could not sweep csi-provisioner's finalizer from snapshots; will try again")
	case !s.loggedForbidden:
		// Many drivers' roles lack these rights, and then csi-provisioner set no finalizer either.
		s.loggedForbidden = true
		klog.FromContext(ctx).Info("Not sweeping csi-provisioner's finalizer from snapshots: that needs list and update on volumesnapshots, and get on volumesnapshotcontents", "err", err)
	}
}

// sweep goes on after a snapshot fails, so that one cannot block the others.
func (s *sweeper) sweep(ctx context.Context) error {
	snapshots, err := s.listWithFinalizer(ctx)
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil // The snapshot CRDs may be installed later.
	}
	if err != nil {
		return err
	}
	var failures []error
	var ours []*unstructured.Unstructured
	for _, snapshot := range snapshots {
		if content, err := s.contentOf(ctx, snapshot); err != nil {
			failures = append(failures, err)
		} else if responsibleFor(s.Driver, snapshot, content) {
			ours = append(ours, snapshot)
		}
	}
	if len(ours) == 0 {
		return firstOf(failures) // This saves listing every claim.
	}
	inUse, err := s.snapshotsInUse(ctx)
	if err != nil {
		return firstOf(append(failures, err))
	}
	for _, snapshot := range ours {
		if inUse.Has(client.ObjectKeyFromObject(snapshot)) {
			continue
		}
		if err := s.removeFinalizer(ctx, snapshot); err != nil {
			failures = append(failures, err)
		}
	}
	return firstOf(failures)
}

// responsibleFor reports whether a driver's sidecar is the one to remove a snapshot's
// finalizer. The content is nil if the snapshot has none.
func responsibleFor(driver string, snapshot metav1.Object, content *snapshotv1.VolumeSnapshotContent) bool {
	if content == nil {
		// The snapshot controller deletes the content first. The snapshot then names no
		// driver and cannot be restored, and it would stay Terminating for ever.
		return snapshot.GetDeletionTimestamp() != nil
	}
	return content.Spec.Driver == driver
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

// listWithFinalizer lists the snapshots that have the finalizer. They stay unstructured,
// because an update through our types would drop the fields of a newer CRD.
func (s *sweeper) listWithFinalizer(ctx context.Context) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	snapshots := &unstructured.UnstructuredList{}
	snapshots.SetGroupVersionKind(snapshotv1.SchemeGroupVersion.WithKind(snapshotKind + "List"))
	err := cluster.EachPage(ctx, s.Client, snapshots, func(page *unstructured.UnstructuredList) {
		for _, snapshot := range page.Items {
			if controllerutil.ContainsFinalizer(&snapshot, finalizer) {
				found = append(found, &snapshot)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing snapshots: %w", err)
	}
	return found, nil
}

// contentOf returns nil for a snapshot that has no content.
func (s *sweeper) contentOf(ctx context.Context, snapshot *unstructured.Unstructured) (*snapshotv1.VolumeSnapshotContent, error) {
	name, _, _ := unstructured.NestedString(snapshot.Object, "status", "boundVolumeSnapshotContentName")
	if name == "" {
		return nil, nil
	}
	content := &snapshotv1.VolumeSnapshotContent{}
	if err := s.Client.Get(ctx, client.ObjectKey{Name: name}, content); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the content of snapshot %s: %w", klog.KObj(snapshot), err)
	}
	return content, nil
}

// removeFinalizer leaves a snapshot that has changed meanwhile to the next sweep.
func (s *sweeper) removeFinalizer(ctx context.Context, snapshot *unstructured.Unstructured) error {
	controllerutil.RemoveFinalizer(snapshot, finalizer)
	switch err := s.Client.Update(ctx, snapshot); {
	case err == nil:
		klog.FromContext(ctx).Info("Removed csi-provisioner's finalizer", "snapshot", klog.KObj(snapshot))
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		return fmt.Errorf("updating snapshot %s: %w", klog.KObj(snapshot), err)
	}
	return nil
}

// snapshotsInUse returns the snapshots that Pending claims name.
func (s *sweeper) snapshotsInUse(ctx context.Context) (sets.Set[client.ObjectKey], error) {
	inUse := sets.New[client.ObjectKey]()
	err := cluster.EachPage(ctx, s.Client, &corev1.PersistentVolumeClaimList{}, func(page *corev1.PersistentVolumeClaimList) {
		for i := range page.Items {
			if snapshot, waiting := waitsFor(&page.Items[i]); waiting {
				inUse.Insert(snapshot)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing claims: %w", err)
	}
	return inUse, nil
}

// waitsFor returns the snapshot that a claim is yet to be restored from.
func waitsFor(claim *corev1.PersistentVolumeClaim) (client.ObjectKey, bool) {
	if claim.Status.Phase != corev1.ClaimPending && claim.Status.Phase != "" {
		return client.ObjectKey{}, false
	}
	return cluster.SourceOf(claim, v1alpha1.SourceKindSnapshot)
}
