// Package cluster reads claims, PVs and classes, from caches or past them.
//
// The caches hold only what bears on one driver, trimmed and shared: an object
// from a cache is never changed, and its absence there proves nothing.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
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
	settings    request.Settings
	live        client.Reader
	claims      Store[*corev1.PersistentVolumeClaim]
	volumes     Store[*corev1.PersistentVolume]
	classes     Store[*storagev1.StorageClass]
	attachments Store[*storagev1.VolumeAttachment]
	census      census
}

// NewReader asks the cache for the informers and indexes that the loops need.
func NewReader(ctx context.Context, informers cache.Informers, live client.Reader, settings request.Settings) (*Reader, error) {
	r := &Reader{settings: settings, live: live}
	var errs [4]error
	r.claims, errs[0] = NewStore(ctx, informers, &corev1.PersistentVolumeClaim{}, Indexes[*corev1.PersistentVolumeClaim]{
		byClass: func(claim *corev1.PersistentVolumeClaim) string {
			if claim.Spec.VolumeName != "" {
				return ""
			}
			return request.ClassName(claim)
		},
		bySource: func(claim *corev1.PersistentVolumeClaim) string {
			if source, ok := CloneSource(claim); ok {
				return source.String()
			}
			return ""
		},
	})
	r.volumes, errs[1] = NewStore(ctx, informers, &corev1.PersistentVolume{}, Indexes[*corev1.PersistentVolume]{
		byHandle: func(pv *corev1.PersistentVolume) string { return request.IDOf(pv).Key() },
		byClaim: func(pv *corev1.PersistentVolume) string {
			if pv.Spec.ClaimRef == nil || pv.Status.Phase == corev1.VolumeBound || !r.dynamic(pv) {
				return ""
			}
			return string(pv.Spec.ClaimRef.UID)
		},
	})
	r.classes, errs[2] = NewStore(ctx, informers, &storagev1.StorageClass{}, nil)
	if settings.Driver.Capabilities.Publish {
		r.attachments, errs[3] = NewStore(ctx, informers, &storagev1.VolumeAttachment{}, Indexes[*storagev1.VolumeAttachment]{
			byVolume: func(attachment *storagev1.VolumeAttachment) string {
				return *attachment.Spec.Source.PersistentVolumeName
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

// Holders returns the cached PVs of a volume.
func (r *Reader) Holders(id request.VolumeID) []lifecycle.PV {
	var holders []lifecycle.PV
	for _, pv := range r.volumes.By(byHandle, id.Key()) {
		if id.Same(request.IDOf(pv)) {
			holders = append(holders, *r.VolumeFacts(pv))
		}
	}
	return holders
}

// Class returns a cached class, or nil.
func (r *Reader) Class(name string) *storagev1.StorageClass { return r.classes.Get(name) }

// Attached reports whether a VolumeAttachment names a PV of a driver that attaches.
func (r *Reader) Attached(pv string) bool {
	return r.settings.Driver.Capabilities.Publish && len(r.attachments.By(byVolume, pv)) > 0
}

// RivalUntil returns when another provisioner last made a PV of this driver, as
// far as the cached PVs tell. recorded says whether the ledger made a PV whose
// managed fields no longer show it.
func (r *Reader) RivalUntil(recorded func(pv string) bool) time.Time {
	var until time.Time
	for _, pv := range r.volumes.All() {
		// Creation times are rounded down to the second.
		made := pv.CreationTimestamp.Add(time.Second)
		if made.After(until) && !CreatedByLedger(pv) && r.dynamic(pv) && !recorded(pv.Name) {
			until = made
		}
	}
	return until
}

// LiveClaim reads a claim past the cache. It returns nil if there is none.
func (r *Reader) LiveClaim(ctx context.Context, key types.NamespacedName) (*corev1.PersistentVolumeClaim, error) {
	return liveOrNil(ctx, r.live, "claim", key, &corev1.PersistentVolumeClaim{})
}

// LiveVolume reads a PV past the cache. It returns nil if there is none.
func (r *Reader) LiveVolume(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	return liveOrNil(ctx, r.live, "PersistentVolume", types.NamespacedName{Name: name}, &corev1.PersistentVolume{})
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

// ClaimKey is the namespace and name of an intent's claim, if it has one.
func ClaimKey(spec *v1alpha1.IntentSpec) types.NamespacedName {
	if spec.Claim == nil {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: spec.Claim.Namespace, Name: spec.Claim.Name}
}

// ClassName is the name of an intent's class, if it has one.
func ClassName(spec *v1alpha1.IntentSpec) string {
	if spec.Class == nil {
		return ""
	}
	return spec.Class.Name
}
