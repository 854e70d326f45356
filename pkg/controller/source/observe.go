package source

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// observe builds the view of a claim and of the intents that clone a claim of its name.
func (r reconciler) observe(claim *corev1.PersistentVolumeClaim, intents []*standing.Intent) lifecycle.SourceView {
	view := lifecycle.SourceView{DeletedAt: claim.DeletionTimestamp, Has: lifecycle.SourceFinalizers{
		Ours:     controllerutil.ContainsFinalizer(claim, v1alpha1.SourceFinalizer),
		Upstream: controllerutil.ContainsFinalizer(claim, scope.UpstreamSourceFinalizer),
	}}
	for _, intent := range intents {
		if intent.Spec.Source.UID == claim.UID {
			view.Intents = append(view.Intents, lifecycle.CloneIntent{Intent: intent, Idle: r.idle(intent), Protected: r.Notes.Intent(intent).ProtectsSource})
		}
	}
	for _, clone := range r.Cluster.Clones(client.ObjectKeyFromObject(claim)) {
		memory, _ := r.Notes.Claim(clone.UID)
		view.Claims = append(view.Claims, lifecycle.CloneClaim{Created: clone.CreationTimestamp.Time, Memory: memory})
	}
	return view
}

// settled reports whether the caches show nothing to do for a claim.
func (r reconciler) settled(key types.NamespacedName, claim *corev1.PersistentVolumeClaim) bool {
	intents := r.Ledger.OfSource(key)
	if claim == nil {
		// The cache has the claim of a static PV only while that claim has a finalizer.
		return len(intents) == 0
	}
	view := r.observe(claim, intents)
	return lifecycle.NextForSource(view) == view.Has
}

// clonesOf returns at least the intents that have protected a source. A sidecar does that only for
// an intent in its cache, so only those of other nodes need a listing. So does a terminating
// source, which could not get the finalizer again if a suspended former leader removed it.
func (r reconciler) clonesOf(ctx context.Context, source *corev1.PersistentVolumeClaim) ([]*standing.Intent, error) {
	if r.Scope.Node == "" && source.DeletionTimestamp == nil {
		return r.Ledger.OfSource(client.ObjectKeyFromObject(source)), nil
	}
	return r.Ledger.Select(ctx, v1alpha1.FieldSourceUID, string(source.UID))
}

// idle reads the status of another node's intent. For our own it goes by what this
// process has seen: the status may be from before a call that a crash cut off.
func (r reconciler) idle(intent *standing.Intent) bool {
	sidecar := r.Observer.Sidecar()
	if intent.Spec.Node != sidecar.Node {
		return intent.Status.SourceIdle
	}
	return r.Notes.Intent(intent).Memory.Idle(clock.Now(), sidecar.GracePeriod) && !r.Driver.Busy(intent.Spec.VolumeName)
}

// ours reports whether a claim's volume is this driver's. Any other sidecar
// cannot see the intents that protect it.
func (r reconciler) ours(ctx context.Context, claim *corev1.PersistentVolumeClaim) (bool, error) {
	pv := r.Cluster.Volume(claim.Spec.VolumeName)
	if pv == nil {
		var err error
		if pv, err = r.Cluster.LiveVolume(ctx, claim.Spec.VolumeName); err != nil {
			return false, err
		}
	}
	if pv == nil {
		return r.Scope.ServesClaim(claim), nil
	}
	return !r.Cluster.VolumeFacts(pv).OtherDriver, nil
}

// liveSource reads a claim uncached. It returns nil if the claim is gone, or is another driver's.
func (r reconciler) liveSource(ctx context.Context, key types.NamespacedName) (*corev1.PersistentVolumeClaim, error) {
	claim, err := r.Cluster.LiveClaim(ctx, key)
	if claim == nil {
		return nil, err
	}
	ours, err := r.ours(ctx, claim)
	if ours {
		return claim, nil
	}
	if err == nil && claim.Spec.VolumeName != "" && cluster.HasSourceFinalizer(claim) {
		r.ofOtherDrivers.Set(key, claim.UID)
	}
	return nil, err
}
