package exporter

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// The mirrors keep only the fields that package standing reads. They make a new copy of each object, because a
// listed object would keep its whole page in memory.

func identity(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: meta.Name, UID: meta.UID, CreationTimestamp: meta.CreationTimestamp}
}

func trimIntent(object *standing.Intent) *standing.Intent {
	if err := object.ReadError(); err != nil {
		// Metric labels never name an intent, so the log does.
		klog.ErrorS(err, "Counting an intent as held", "reason", ledgerv1.ReasonUnreadable)
	}
	in := &standing.Intent{ObjectMeta: identity(object.ObjectMeta), Spec: object.Spec, Unreadable: object.Unreadable}
	spec, status := &in.Spec, &object.Status
	spec.Request, spec.Volume, spec.Template, spec.SecretRef, spec.StaticIDs = nil, nil, nil, nil, nil
	spec.DataSharingCause, spec.SupersededAfter = "", ""
	if pvspec.ID(&object.Spec).InTree {
		spec.Template = &ledgerv1.Template{InTreePlugin: object.Spec.Template.InTreePlugin}
	}
	if now := spec.Current; now != nil {
		spec.Current = &ledgerv1.Current{Claim: now.Claim, StorageClassName: now.StorageClassName}
	}
	in.Status = ledgerv1.IntentStatus{
		Phase: status.Phase, Reason: status.Reason, PhaseChangedAt: status.PhaseChangedAt,
		ResolveBy: status.ResolveBy, DeleteAfter: status.DeleteAfter, UnrecordedDeletion: status.UnrecordedDeletion,
	}
	return in
}

// writtenByLedger replaces the managed fields of each PV that a sidecar has written to.
var writtenByLedger = []metav1.ManagedFieldsEntry{{Manager: ledgerv1.FieldManager}}

// recent caches maps, so that PVs can share equal ones. Even a map of one entry takes more memory than the rest of
// a trimmed PV.
var recent = lru.New(1000)

// shared returns an equal map that another PV has, if there is one.
func shared[Map ~map[K]V, K comparable, V any](own Map, contents string) Map {
	value, _ := recent.Get(contents)
	if equal, ok := value.(Map); ok {
		return equal
	}
	recent.Add(contents, own)
	return own
}

func trimVolume(object *corev1.PersistentVolume) *corev1.PersistentVolume {
	pv := standing.TrimPV(object)
	pv.Spec.Capacity, pv.Annotations = shared(pv.Spec.Capacity, pv.Spec.Capacity.Storage().String()), shared(pv.Annotations, fmt.Sprintf("%q", pv.Annotations))
	if slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ledgerv1.FieldManager }) {
		pv.ManagedFields = writtenByLedger
	}
	return pv
}

func trimClass(object *storagev1.StorageClass) *storagev1.StorageClass {
	class := object.DeepCopy()
	class.ManagedFields, class.AllowedTopologies = nil, nil
	delete(class.Annotations, corev1.LastAppliedConfigAnnotation)
	return class
}

func trimPause(object *ledgerv1.DeletionPause) *ledgerv1.DeletionPause {
	return &ledgerv1.DeletionPause{ObjectMeta: identity(object.ObjectMeta)}
}

type deletion struct {
	driver string
	at     time.Time
}

func trimDeletion(object *ledgerv1.VolumeDeletion) *deletion {
	return &deletion{object.Spec.Driver, object.Spec.DeletedAt.Time}
}
