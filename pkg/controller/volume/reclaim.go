package volume

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// reclaim removes a doomed PV. The PV goes last: until then it brings any later
// process back here, and each step can be repeated.
func (r *reconciler) reclaim(ctx context.Context, pv *corev1.PersistentVolume, step lifecycle.VolumeStep) error {
	start, class := time.Now(), pv.Spec.StorageClassName
	if step.Action == lifecycle.Unlink {
		message := fmt.Sprintf("The PersistentVolume is removed, but its volume is not deleted, because %s has it too.", step.Keeper)
		klog.FromContext(ctx).Info("Keeping a shared volume", "keeper", step.Keeper)
		r.Events.Warning(pv, controller.EventVolumeKept, message)
	} else if err := r.deleteVolume(ctx, pv); err != nil {
		r.Metrics.DeleteFailed(class)
		r.Metrics.Failed(v1alpha1.OperationDeleteVolume)
		r.Events.Warning(pv, controller.EventVolumeFailedDelete, err.Error())
		return err
	}

	for _, intent := range step.Intents {
		if err := r.Ledger.Delete(ctx, intent); err != nil {
			return err
		}
	}
	if pv.DeletionTimestamp == nil {
		if err := r.Client.Delete(ctx, pv, client.Preconditions{UID: &pv.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting PersistentVolume %s: %w", pv.Name, err)
		}
	}
	if slices.Contains(pv.Finalizers, request.PVFinalizer) {
		if err := r.patchFinalizer(ctx, pv, dropAnyVersion); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	r.Metrics.Deleted(class, time.Since(start))
	return nil
}

func (r *reconciler) deleteVolume(ctx context.Context, pv *corev1.PersistentVolume) error {
	ref, err := r.Builder.DeletionSecret(pv, r.Cluster.Class(pv.Spec.StorageClassName))
	if err != nil {
		return err
	}
	secret, missing, err := r.DeletionSecret(ctx, ref)
	if err != nil {
		return err
	}
	if ref != nil {
		// Reading the secret may have taken long under a rate limit.
		if err := r.stillDoomed(ctx, pv); err != nil {
			return err
		}
	}
	_, handle := request.Handle(pv)
	err = r.Driver.DeleteVolume(ctx, driver.Target{Name: pv.Name, Migrated: pv.Spec.CSI == nil}, &csi.DeleteVolumeRequest{VolumeId: handle, Secrets: secret})
	if err != nil {
		return fmt.Errorf("deleting the volume: %w", controller.WithoutSecret(err, missing))
	}
	klog.FromContext(ctx).V(1).Info("Deleted the volume of a Released PersistentVolume", "handle", handle)

	var topology []v1alpha1.Segment
	if result, err := request.DescribeVolume(pv); err == nil && result.Volume != nil {
		topology = result.Volume.AccessibleTopology
	}
	r.VolumeChanged(pv.Spec.StorageClassName, topology)
	return nil
}

func (r *reconciler) stillDoomed(ctx context.Context, pv *corev1.PersistentVolume) error {
	live, err := r.Cluster.LiveVolume(ctx, pv.Name)
	if err == nil && (live == nil || live.UID != pv.UID || !r.Cluster.VolumeFacts(live).Doomed()) {
		return fmt.Errorf("PersistentVolume %s is no longer Released with the policy Delete, so its volume is kept", pv.Name)
	}
	return err
}
