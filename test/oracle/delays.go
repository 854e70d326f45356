package oracle

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	day = 24 * time.Hour
	// forever is the delay of an annotation that cannot be read.
	forever = 36500 * day
)

func delayOf(object client.Object) time.Duration {
	value, annotated := object.GetAnnotations()[ledgerv1.DeletionDelayAnnotation]
	if !annotated {
		return 0
	}
	if delay, err := time.ParseDuration(value); err == nil {
		return delay
	}
	if days, err := strconv.Atoi(strings.TrimSuffix(value, "d")); err == nil && strings.HasSuffix(value, "d") {
		return time.Duration(days) * day
	}
	return forever
}

func shortestDelay[T client.Object](versions []Version[T]) time.Duration {
	shortest := forever
	for _, version := range versions {
		shortest = min(shortest, delayOf(version.Object))
	}
	return shortest
}

// releasedAt is in whole seconds, and so never later than the release.
func releasedAt(pv *corev1.PersistentVolume) time.Time {
	if at := pv.Status.LastPhaseTransitionTime; at != nil {
		return at.Time
	}
	return time.Time{}
}

// requiredDelay is the delay that the sender of a call cannot have missed.
func (c *checker) requiredDelay(history pvHistory, call sampledriver.Call) time.Duration {
	pv, read := history.last(), c.earliestCheck(call)
	required := shortestDelay(history.since(read))
	for _, class := range c.classesByName[pv.Spec.StorageClassName] {
		if class.Versions[0].Seen.Before(read) && !class.goneBy(call.Start.Time.Add(readToCall)) {
			required = max(required, shortestDelay(class.since(read)))
		}
	}
	for _, intent := range c.intentsByHandle[handleOf(pv)] {
		if intent.goneBy(call.Start.Time) {
			continue
		}
		// What the request's class always said counts, whether or not the sidecar has recorded it.
		if class, known := c.classOf(intent.last()); known {
			required = max(required, shortestDelay(class.Versions))
		}
		for _, version := range intent.Versions {
			if version.Seen.Before(read) {
				required = max(required, time.Duration(version.Object.Spec.DeletionDelay.Seconds)*time.Second)
			}
		}
	}
	return required
}

// early reports whether a call came while the delay of one of a volume's PVs ran.
func (c *checker) early(id string, call sampledriver.Call) bool {
	return slices.ContainsFunc(c.pvsByHandle[id], func(history pvHistory) bool {
		required := c.requiredDelay(history, call)
		return required > 0 && !history.goneBy(call.Start.Time) && call.Start.Time.Before(releasedAt(history.last()).Add(required))
	})
}

// allowedDelay is the longest that anyone has asked for. It ignores the intent, since the sidecar could write any delay there.
func (c *checker) allowedDelay(pv *corev1.PersistentVolume) time.Duration {
	allowed := delayOf(pv)
	for _, class := range c.classesByName[pv.Spec.StorageClassName] {
		for _, version := range class.Versions {
			allowed = max(allowed, delayOf(version.Object))
		}
	}
	return allowed
}

// delayed reports whether a PV's delay outlasts the run.
func (c *checker) delayed(pv *corev1.PersistentVolume) bool {
	allowed := c.allowedDelay(pv)
	return deletable(pv) && allowed > 0 && releasedAt(pv).Add(allowed).After(c.End)
}

// mayShare reports whether a PV's class names a folder, or went before the sidecar could look at it.
func (c *checker) mayShare(pv *corev1.PersistentVolume, origin ledgerv1.Origin) bool {
	return slices.ContainsFunc(c.classesByName[pv.Spec.StorageClassName], func(class classHistory) bool {
		return class.ever(sharesFolder) || origin != ledgerv1.OriginProvisioned && !class.exists()
	})
}

func sharesFolder(class *storagev1.StorageClass) bool { return class.Parameters[FolderParameter] != "" }
