package lifecycle

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// published follows a volume that has had a PV.
func (v View) published() Step {
	spec := &v.Intent.Spec
	if pv := v.PV(); pv != nil {
		if step, ok := v.follow(*pv); ok {
			return step
		}
		if v.Stage().Deleting() && pv.Terminating() && !pv.HasFinalizer() {
			return Step{Action: Wait} // The intent goes next, or is held once the PV has gone.
		}
		return v.bound()
	}
	if step, ok := v.followNext(); ok {
		return step
	}

	var status v1alpha1.IntentStatus
	switch reason, _ := v.Due(); {
	case v.Stage().Deleting() && spec.HeldAs == "":
		return Step{Action: Wait} // The deletion loop looks for its record.
	case standing.NamedAfterVolume(v.Intent) && v.NamedPV == nil && v.ClaimWaits():
		return v.supersede("the PersistentVolume vanished before its claim was bound")
	case reason != "":
		status = v.due()
	case v.Stage().Deleting():
		status = v.held(spec.HeldAs)
	case standing.Imported(v.Intent, v.Sidecar.ClusterID):
		status = v.held(v1alpha1.ReasonImported)
	case spec.ReclaimPolicy != corev1.PersistentVolumeReclaimDelete:
		status = v.status(v1alpha1.PhaseRetained, "", fmt.Sprintf("PersistentVolume %s was deleted under the policy %s, so the volume is kept.", spec.Published.Name, spec.ReclaimPolicy))
	case !spec.ProbablyDeleted && v.deletedWhileAway():
		return v.confirmed(v.write("another provisioner may have deleted the volume", func(spec *v1alpha1.IntentSpec) { spec.ProbablyDeleted = true }))
	default:
		status = v.held(v1alpha1.ReasonPersistentVolumeLost)
	}
	step := v.waitWith(status)
	if step.Status != nil {
		return v.confirmed(step) // The cache may just not have the PV yet.
	}
	return step
}

// deletedWhileAway reports whether both PV and claim went while no sidecar ran.
func (v View) deletedWhileAway() bool {
	published := v.Intent.Spec.Published
	return v.Sidecar.AtStart.PVGone.Has(published.UID) && v.Intent.Status.Phase != v1alpha1.PhaseOrphaned &&
		len(v.PVs) == 0 && (v.Claim == nil || v.Claim.VolumeName != published.Name)
}

// followNext hands a volume that has no PV to the next one that is Bound. One that
// never is, such as a PV from a backup with a stale claim, is ignored.
func (v View) followNext() (Step, bool) {
	spec := &v.Intent.Spec
	for _, pv := range v.PVs {
		// A copy's name is that of the request that replaced it.
		replacement := !v.Stage().HadPV() && !standing.NamedAfterVolume(v.Intent) && pv.Dynamic && pv.Name == spec.VolumeName
		taken := replacement || HasIntent(pv, v.OtherIntents)
		switch {
		case !reachable(pv) || pv.Status.Phase != corev1.VolumeBound && !replacement:
		case !taken:
			return v.follow(pv)
		case !spec.Hold:
			return v.confirmed(closeIntent("another intent follows the volume, in PersistentVolume " + pv.Name)), true
		}
	}
	return Step{}, false
}

// reachable is false for another node's PV. Some per-node drivers use a volume's
// name as its handle, on whichever node.
func reachable(pv standing.PV) bool { return !pv.OtherNode }
