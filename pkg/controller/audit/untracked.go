package audit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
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

// recordUntracked gives an intent to each volume that is now a finding, up to the cap.
func (a *auditor) recordUntracked(ctx context.Context, unnamed listing, known *inventory) error {
	found := a.unexplained(a.suspects.observe(unnamed, time.Now()), known)
	if len(found) > 0 && known.untracked < a.MaxUntracked {
		live, err := a.liveInventory(ctx)
		if err != nil {
			return err
		}
		known, found = live, a.unexplained(found, live)
	}
	a.gauges.untracked.Set(float64(known.untrackedHere + len(found)))

	log, recorded := klog.FromContext(ctx), 0
	for _, key := range found {
		if known.untracked+recorded >= a.MaxUntracked {
			break
		}
		handle := unnamed[key].Handle
		if len(handle) > v1alpha1.MaxHandleLength {
			continue
		}
		name := intentName(known.driver, a.Node, key)
		switch err := a.Record(ctx, name, untrackedSpec(known.driver, a.Node, unnamed[key])); {
		case err == nil:
			log.Info("Recorded an untracked volume", "intent", name, "handle", text.Line(handle, 512))
			recorded++
		case apierrors.IsAlreadyExists(err):
			recorded++
		case !apierrors.IsInvalid(err): // One volume that cannot be stored must not hide the rest.
			return fmt.Errorf("recording intent %s: %w", name, err)
		}
	}
	if left := len(found) - recorded; left != a.unrecorded {
		if a.unrecorded = left; left > 0 {
			log.Info("Warning: some untracked volumes have no intent, because --audit-max-untracked is reached or their IDs cannot be stored", "volumes", left, "cap", a.MaxUntracked)
		}
	}
	return nil
}

// unexplained drops the suspects that the inventory names, or may be about to.
func (a *auditor) unexplained(keys []string, known *inventory) []string {
	now := time.Now()
	return slices.DeleteFunc(keys, func(key string) bool {
		return known.named.Has(key) || known.mayBeCreating(a.suspects[key].firstListed, now, a.Driver.Busy)
	})
}

// intentName is the same for every audit, so that two of them record a volume once.
func intentName(driver, node, key string) string {
	sum := sha256.Sum256([]byte(driver + "\x00" + node + "\x00" + key))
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
