package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// clockSkew is how far a sidecar's clock may be behind the API server's before an
// older PV could pass for a newer one.
const clockSkew = time.Minute

// published follows a volume that has had a PV.
func (v View) published() Step {
	spec := &v.Intent.Spec
	if v.bound() {
		return v.rest(v.status(v1alpha1.PhaseBound, "", ""))
	}
	for _, holder := range v.Holders {
		unseen := v.Intent.Status.Phase == v1alpha1.PhaseBound && holder.Created.Before(v.Policy.Started.Truncate(time.Second))
		if unseen && retains(v.Intent) && !spec.Published.Shared && holder.Name != spec.Published.Name {
			// It came while no sidecar ran, so it may have stood beside ours.
			return v.confirmed(v.write("the handle may have been shared", func(spec *v1alpha1.IntentSpec) {
				spec.Published = &v1alpha1.Publication{Name: spec.Published.Name, UID: spec.Published.UID, Shared: true}
			}))
		}
		if takesOver(holder, v.Intent) {
			return v.confirmed(closeIntent("PersistentVolume " + holder.Name + " has taken the volume over"))
		}
	}
	if primary(v.Intent) && v.Named == nil && v.claimState() == claimWaiting {
		return v.setAside("the PersistentVolume vanished before its claim was bound")
	}

	var status v1alpha1.IntentStatus
	switch {
	case v.deleteOrdered():
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonDeleting, "An operator has ordered the volume deleted.")
		status.DeleteAfter = stamp(spec.Order.IssuedAt.Time)
	case v.Imported():
		status = v.held(v1alpha1.ReasonImported)
	case retains(v.Intent):
		status = v.status(v1alpha1.PhaseRetained, "", fmt.Sprintf("PersistentVolume %s was deleted under the policy %s, so the volume is kept.", spec.Published.Name, spec.ReclaimPolicy))
	default:
		status = v.held(v1alpha1.ReasonPersistentVolumeLost)
	}
	step := v.rest(status)
	if step.Status != nil {
		return v.confirmed(step) // The cache may just not have the PV yet.
	}
	return step
}

func (v View) bound() bool {
	return v.Intent.Spec.Published != nil && v.holds(v.Intent.Spec.Published.UID)
}

// retains reports whether an intent keeps its volume once its PV is gone.
func retains(intent *Intent) bool {
	return intent.Spec.Published != nil && intent.Spec.ReclaimPolicy != corev1.PersistentVolumeReclaimDelete && !intent.Spec.Discarded
}

// takesOver reports whether a PV with the handle of an intent, whose own PV is
// gone, is now in charge of the volume. A PV restored from a backup with a stale
// claim is not: it is on its way to Released, and the intent must stay to keep
// that from deleting retained data.
func takesOver(pv PV, intent *Intent) bool {
	if pv.Terminating || pv.Phase != corev1.VolumeBound && pv.Policy == corev1.PersistentVolumeReclaimDelete {
		return false
	}
	published, status := intent.Spec.Published, &intent.Status
	if !retains(intent) || !published.Shared || pv.Name == published.Name {
		return true
	}
	return status.Phase == v1alpha1.PhaseRetained && status.PhaseChangedAt != nil && pv.Created.After(status.PhaseChangedAt.Add(clockSkew))
}
