package audit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// maxDetailBytes bounds a volume's context, and likewise its topology.
const maxDetailBytes = 16 << 10

// maxShownHandle bounds a handle in a log line or an event.
const maxShownHandle = 512

func (a *auditor) reportMissing(ctx context.Context, found findings) {
	for _, volume := range found.newlyMissing {
		klog.FromContext(ctx).Info("The driver does not list the volume of a PersistentVolume", "pv", volume.pv.Name)
		a.Events.Eventf(volume.pv, corev1.EventTypeWarning, "VolumeMissing",
			"The driver left volume %s out of two complete listings; check on the backend that it still exists", text.Line(volume.handle, maxShownHandle))
	}
	a.gauges.missing.Set(float64(found.missing))
}

// recordUntracked creates an intent for each untracked volume, up to the cap. It first
// checks the volumes again with uncached reads.
func (a *auditor) recordUntracked(ctx context.Context, seen observation, keys []string) error {
	known := seen.after
	if len(keys) > 0 && known.untracked < a.MaxUntracked {
		live, err := a.liveInventory(ctx)
		if err != nil {
			return err
		}
		known, keys = live, a.history.stillUntracked(keys, live, time.Now())
	}
	a.gauges.untracked.Set(float64(known.untrackedHere + len(keys)))

	log, recorded := klog.FromContext(ctx), 0
	for _, key := range keys {
		if known.untracked+recorded >= a.MaxUntracked {
			break
		}
		volume := seen.listed[key]
		if len(volume.Handle) > v1alpha1.MaxHandleLength {
			continue
		}
		name := intentName(a.driverName, a.Node, key)
		switch err := a.Record(ctx, name, untrackedSpec(a.driverName, a.Node, volume)); {
		case err == nil:
			log.Info("Recorded an untracked volume", "intent", name, "handle", text.Line(volume.Handle, maxShownHandle))
			recorded++
		case apierrors.IsAlreadyExists(err):
			recorded++
		case !apierrors.IsInvalid(err): // One volume that cannot be stored must not hide the rest.
			return fmt.Errorf("recording intent %s: %w", name, err)
		}
	}
	if left := len(keys) - recorded; left != a.unrecorded {
		if a.unrecorded = left; left > 0 {
			log.Info("Warning: some untracked volumes have no intent, because --audit-max-untracked is reached or their IDs cannot be stored", "volumes", left, "cap", a.MaxUntracked)
		}
	}
	return nil
}

// intentName is the same for every audit, so that two of them record a volume once.
func intentName(driverName, node, key string) string {
	sum := sha256.Sum256([]byte(driverName + "\x00" + node + "\x00" + key))
	return fmt.Sprintf("untracked-%x", sum[:12])
}

// untrackedSpec leaves out a context or a topology that is too large, since a
// part of either would mislead whoever restores the volume.
func untrackedSpec(driverName, node string, volume *driver.Volume) v1alpha1.IntentSpec {
	details := &v1alpha1.Volume{}
	if mapBytes(volume.Context) <= maxDetailBytes {
		details.Context = volume.Context
	}
	topologyBytes := 0
	for _, segment := range volume.Topology {
		topologyBytes += mapBytes(segment)
	}
	if topologyBytes <= maxDetailBytes {
		details.AccessibleTopology = volume.Topology
	}
	return v1alpha1.IntentSpec{
		Driver:        driverName,
		Origin:        v1alpha1.OriginAudit,
		Node:          node,
		Size:          *resource.NewQuantity(max(volume.CapacityBytes, 0), resource.BinarySI),
		ReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
		VolumeHandle:  volume.Handle,
		Volume:        details,
	}
}

// mapBytes is about the size of the map in JSON.
func mapBytes(m map[string]string) (n int) {
	for key, value := range m {
		n += len(key) + len(value) + len(`"":"",`)
	}
	return n
}
