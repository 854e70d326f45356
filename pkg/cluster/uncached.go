package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// LiveClaim reads a claim uncached. It returns nil if there is none.
func (r *Reader) LiveClaim(ctx context.Context, key types.NamespacedName) (*corev1.PersistentVolumeClaim, error) {
	return liveOrNil(ctx, r.live, "claim", key, &corev1.PersistentVolumeClaim{})
}

// LiveClass reads a class uncached. It returns nil if there is none.
func (r *Reader) LiveClass(ctx context.Context, name string) (*storagev1.StorageClass, error) {
	return r.classReads.Do(name, func() (*storagev1.StorageClass, error) {
		return liveOrNil(ctx, r.live, "StorageClass", types.NamespacedName{Name: name}, &storagev1.StorageClass{})
	})
}

// LiveVolume reads a PV uncached. It returns nil if there is none, or only a stand-in.
func (r *Reader) LiveVolume(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	pv, err := liveOrNil(ctx, r.live, "PersistentVolume", types.NamespacedName{Name: name}, &corev1.PersistentVolume{})
	if pv != nil && pvspec.IsStandIn(pv) {
		return nil, nil
	}
	return pv, err
}

// EachVolume lists the PVs of all drivers uncached, but for stand-ins.
func (r *Reader) EachVolume(ctx context.Context, visit func(*corev1.PersistentVolume)) error {
	err := EachPage(ctx, r.live, &corev1.PersistentVolumeList{}, func(page *corev1.PersistentVolumeList) {
		for i := range page.Items {
			if pv := &page.Items[i]; !pvspec.IsStandIn(pv) {
				visit(pv)
			}
		}
	})
	if err != nil {
		return fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	return nil
}

// ObjectsWithEvents lists the names and UIDs of the objects that have an event with one of some reasons.
func (r *Reader) ObjectsWithEvents(ctx context.Context, reasons ...string) (sets.Set[string], error) {
	subjects := sets.New[string]()
	for _, reason := range reasons {
		err := EachPage(ctx, r.live, &corev1.EventList{}, func(page *corev1.EventList) {
			for _, event := range page.Items {
				subjects.Insert(event.InvolvedObject.Name, string(event.InvolvedObject.UID))
			}
		}, client.MatchingFields{"reason": reason})
		if err != nil {
			return nil, fmt.Errorf("listing events: %w", err)
		}
	}
	return subjects, nil
}

func liveOrNil[T client.Object](ctx context.Context, live client.Reader, kind string, key types.NamespacedName, into T) (T, error) {
	var none T
	if key.Name == "" {
		return none, nil
	}
	switch err := live.Get(ctx, key, into); {
	case err == nil:
		return into, nil
	case Absent(err):
		return none, nil
	default:
		return none, fmt.Errorf("reading %s %s: %w", kind, toolscache.NamespacedNameAsObjectName(key), err)
	}
}

// Absent reports whether the API server itself said that an object does not
// exist. A bare 404, as from a proxy or for a missing resource type, is a failed read.
func Absent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}
