// Package cluster reads claims, PVs and classes, from caches or uncached.
//
// The caches contain only what concerns one driver, trimmed and shared: an object
// from a cache is never changed, and its absence there proves nothing.
package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const (
	byHandle = "handle"
	byClass  = "class"
	bySource = "source"
	byVolume = "volume"
	byClaim  = "claim"
)

// Reader answers the loops' questions about the cluster.
type Reader struct {
	scope       scope.Scope
	live        client.Reader
	claims      Store[*corev1.PersistentVolumeClaim]
	volumes     Store[*corev1.PersistentVolume]
	classes     Store[*storagev1.StorageClass]
	attachments Store[*storagev1.VolumeAttachment]
	listings    *listings
	classReads  Batch[*storagev1.StorageClass]
}

// NewReader asks the cache for the informers and indexes that the loops need.
func NewReader(ctx context.Context, informers cache.Informers, live client.Reader, served scope.Scope) (*Reader, error) {
	r := &Reader{scope: served, live: live, listings: newListings()}
	var errs [4]error
	r.claims, errs[0] = NewStore(ctx, informers, &corev1.PersistentVolumeClaim{}, Indexes[*corev1.PersistentVolumeClaim]{
		byClass: func(claim *corev1.PersistentVolumeClaim) []string {
			if claim.Spec.VolumeName != "" {
				return nil
			}
			return []string{scope.ClassName(claim)}
		},
		bySource: func(claim *corev1.PersistentVolumeClaim) []string {
			if source, ok := CloneSource(claim); ok {
				return []string{source.String()}
			}
			return nil
		},
	})
	r.volumes, errs[1] = NewStore(ctx, informers, &corev1.PersistentVolume{}, Indexes[*corev1.PersistentVolume]{
		byHandle: func(pv *corev1.PersistentVolume) []string { return []string{volumeid.Of(pv).Key()} },
		byClaim: func(pv *corev1.PersistentVolume) []string {
			if pv.Spec.ClaimRef == nil || pv.Status.Phase == corev1.VolumeBound || !r.VolumeFacts(pv).Dynamic {
				return nil
			}
			return []string{string(pv.Spec.ClaimRef.UID)}
		},
	})
	r.classes, errs[2] = NewStore(ctx, informers, &storagev1.StorageClass{}, nil)
	if served.Attaches {
		r.attachments, errs[3] = NewStore(ctx, informers, &storagev1.VolumeAttachment{}, Indexes[*storagev1.VolumeAttachment]{
			byVolume: func(attachment *storagev1.VolumeAttachment) []string {
				return []string{*attachment.Spec.Source.PersistentVolumeName}
			},
		})
	}
	return r, errors.Join(errs[:]...)
}

// Claim returns a cached claim, or nil.
func (r *Reader) Claim(key types.NamespacedName) *corev1.PersistentVolumeClaim {
	return r.claims.Get(toolscache.NamespacedNameAsObjectName(key).String())
}

// UnboundClaims returns the cached claims of a class that have no volume.
func (r *Reader) UnboundClaims(class string) []*corev1.PersistentVolumeClaim {
	return r.claims.By(byClass, class)
}

// Clones returns the cached, unbound claims that name a claim as their source.
func (r *Reader) Clones(source types.NamespacedName) []*corev1.PersistentVolumeClaim {
	return r.claims.By(bySource, source.String())
}

// Volume returns a cached PV, or nil.
func (r *Reader) Volume(name string) *corev1.PersistentVolume { return r.volumes.Get(name) }

// Reserved reports whether a provisioned PV, whatever its name, waits for a claim.
func (r *Reader) Reserved(claim types.UID) bool { return len(r.volumes.By(byClaim, string(claim))) > 0 }

// WithKey returns the cached PVs of this driver whose volumes have a key.
func (r *Reader) WithKey(key string) []standing.PV {
	var pvs []standing.PV
	for _, pv := range r.volumes.By(byHandle, key) {
		if facts := r.VolumeFacts(pv); !facts.OtherDriver {
			pvs = append(pvs, *facts)
		}
	}
	return pvs
}

// WithHandle returns the cached PVs of a volume.
func (r *Reader) WithHandle(id volumeid.ID) []standing.PV {
	return slices.DeleteFunc(r.WithKey(id.Key()), func(pv standing.PV) bool { return !id.Same(volumeid.Of(pv.PersistentVolume)) })
}

// Volumes returns the cached PVs.
func (r *Reader) Volumes() []*corev1.PersistentVolume { return r.volumes.All() }

// Class returns a cached class, or nil.
func (r *Reader) Class(name string) *storagev1.StorageClass { return r.classes.Get(name) }

// Classes returns the cached classes of this driver.
func (r *Reader) Classes() []*storagev1.StorageClass {
	return slices.DeleteFunc(r.classes.All(), func(class *storagev1.StorageClass) bool { return !r.scope.ServesClass(class) })
}

// Attached reports whether a VolumeAttachment names a PV of a driver that attaches.
func (r *Reader) Attached(pv string) bool {
	return r.scope.Attaches && len(r.attachments.By(byVolume, pv)) > 0
}

// OtherProvisionerUntil returns when another provisioner last made a PV of this driver, as
// far as the cached PVs tell. recorded says whether the ledger made a PV whose
// managed fields no longer show it.
func (r *Reader) OtherProvisionerUntil(recorded func(pv string) bool) time.Time {
	var until time.Time
	for _, pv := range r.volumes.All() {
		// Creation times are rounded down to the second.
		made := pv.CreationTimestamp.Add(time.Second)
		if made.After(until) && !CreatedByLedger(pv) && r.VolumeFacts(pv).Dynamic && !recorded(pv.Name) {
			until = made
		}
	}
	return until
}

// ClaimKey is the namespace and name of the last claim of an intent's volume, if it had one.
func ClaimKey(spec *v1alpha1.IntentSpec) types.NamespacedName {
	claim := ptr.Deref(pvspec.Last(spec).Claim, v1alpha1.ClaimReference{})
	return types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
}

// ClassName is the name of the last class of an intent's volume, if it had one.
func ClassName(spec *v1alpha1.IntentSpec) string { return pvspec.Last(spec).StorageClassName }
