package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Reasons that the plugin works out itself, where an intent's status is behind or gives none.
const (
	reasonClaimGone ledgerv1.Reason = "ClaimGone"
	reasonPVGone    ledgerv1.Reason = "PersistentVolumeGone"
	reasonRetained  ledgerv1.Reason = "Retained"
)

// record is an intent with what the cluster holds for it now.
type record struct {
	*intent
	// claim is the very claim that asked for the volume, if it still exists.
	claim *corev1.PersistentVolumeClaim
	// pv is a PersistentVolume that names the volume, if one does.
	pv *corev1.PersistentVolume
}

// id is known from the PersistentVolume before the handle is on the intent.
func (r record) id() volumeid.ID {
	if r.Spec.VolumeHandle == "" && r.pv != nil {
		return volumeid.Of(r.pv)
	}
	return pvspec.ID(&r.Spec)
}

// standing is the status, corrected by the claim and the PersistentVolume.
func (r record) standing() (ledgerv1.Phase, ledgerv1.Reason) {
	phase := cmp.Or(r.Status.Phase, ledgerv1.PhasePending)
	switch {
	case phase == ledgerv1.PhaseRetained:
		return phase, reasonRetained
	case r.pv != nil:
		return ledgerv1.PhaseBound, ""
	case phase == ledgerv1.PhaseOrphaned:
		return phase, r.Status.Reason
	case r.Spec.Published != nil:
		return phase, reasonPVGone
	case r.Spec.Origin == ledgerv1.OriginAudit:
		return ledgerv1.PhaseOrphaned, ledgerv1.ReasonUntracked
	case r.Spec.Origin == ledgerv1.OriginSuperseded:
		return ledgerv1.PhaseOrphaned, ledgerv1.ReasonPossibleDuplicate
	case !r.claimWaits():
		return phase, reasonClaimGone
	default:
		return phase, r.Status.Reason
	}
}

func (r record) phase() ledgerv1.Phase {
	phase, _ := r.standing()
	return phase
}

func (r record) reason() ledgerv1.Reason {
	_, reason := r.standing()
	return reason
}

func (r record) claimWaits() bool {
	return r.claim != nil && (r.claim.Spec.VolumeName == "" || r.claim.Spec.VolumeName == r.Spec.VolumeName)
}

// inService reports a volume that is in use or on its way to a claim.
func (r record) inService() bool {
	phase, reason := r.standing()
	return (phase == ledgerv1.PhaseBound || phase == ledgerv1.PhasePending) && reason != reasonClaimGone && reason != reasonPVGone
}

func (r record) settled() bool {
	phase, reason := r.standing()
	return phase == ledgerv1.PhaseRetained || phase == ledgerv1.PhaseBound && reason != reasonPVGone
}

// since is when the intent entered its phase. A volume that was in use for a
// year and lost its claim a minute ago is one minute old to a filter.
func (r record) since() time.Time {
	if changed := r.Status.PhaseChangedAt; changed != nil {
		return changed.Time
	}
	return r.CreationTimestamp.Time
}

// claimName is the PersistentVolume's present claim, or else the one that asked for the volume.
func (r record) claimName() string {
	if r.pv != nil && r.pv.Spec.ClaimRef != nil {
		return r.pv.Spec.ClaimRef.Namespace + "/" + r.pv.Spec.ClaimRef.Name
	}
	return nameOf(r.Spec.Claim)
}

func nameOf(claim *ledgerv1.ClaimReference) string {
	if claim == nil {
		return ""
	}
	return claim.Namespace + "/" + claim.Name
}

// pendingOrder is a Delete or Restore order that the sidecar has yet to finish.
// One that came along on a restored copy of the intent is void.
func (r record) pendingOrder() *ledgerv1.Order {
	if order := r.Spec.Order; order != nil && order.IntentUID == r.UID && order.Action != ledgerv1.ActionRetry {
		return order
	}
	return nil
}

// is looks past the reason shown, since an intent can be held on several grounds at once.
func (r record) is(reasons ...ledgerv1.Reason) bool {
	grounds := []ledgerv1.Reason{r.reason(), r.Spec.HeldAs}
	switch r.Spec.Origin {
	case ledgerv1.OriginAudit:
		grounds = append(grounds, ledgerv1.ReasonUntracked)
	case ledgerv1.OriginSuperseded:
		grounds = append(grounds, ledgerv1.ReasonPossibleDuplicate)
	}
	return slices.ContainsFunc(reasons, func(reason ledgerv1.Reason) bool { return slices.Contains(grounds, reason) })
}

// needsHandle reports an intent whose request is not replayed even on an
// order, because the answer could be a volume that is or was in use.
func (r record) needsHandle() bool {
	return r.Spec.VolumeHandle == "" && r.is(ledgerv1.ReasonPossibleDuplicate, ledgerv1.ReasonPersistentVolumeLost)
}

// dataVerdict answers whether deleting a volume can lose data.
type dataVerdict string

const (
	dataYes     dataVerdict = "Yes"
	dataUnknown dataVerdict = "Unknown"
	dataNo      dataVerdict = "No"
)

type dataRisk struct {
	Verdict dataVerdict `json:"verdict"`
	Why     string      `json:"why"`
}

// data says No only where the ledger has seen the volume's whole life.
func (r record) data() dataRisk {
	switch {
	case r.pv != nil:
		return dataRisk{dataYes, "it has a PersistentVolume"}
	case r.Spec.Published != nil || r.is(ledgerv1.ReasonPersistentVolumeLost, reasonRetained):
		return dataRisk{dataYes, "it has had a PersistentVolume"}
	case r.claim != nil && r.claim.Spec.VolumeName == r.Spec.VolumeName && r.Spec.Origin == ledgerv1.OriginProvisioned:
		return dataRisk{dataYes, "its claim was bound to it"}
	case r.is(ledgerv1.ReasonUntracked):
		return dataRisk{dataUnknown, "nothing is known of its past, and it may belong to another cluster"}
	case r.is(ledgerv1.ReasonImported):
		return dataRisk{dataUnknown, "it may have been used after this record was copied, or in another cluster"}
	case r.is(ledgerv1.ReasonStale):
		return dataRisk{dataUnknown, "another provisioner may have given it a PersistentVolume"}
	case r.is(ledgerv1.ReasonSharedData) || r.Spec.DataSharing != "":
		return dataRisk{dataUnknown, "its class can map it to the data of another volume"}
	case r.is(ledgerv1.ReasonPossibleDuplicate):
		return dataRisk{dataUnknown, "the claim's real volume has the same name, and is easily taken for this one"}
	case r.is(reasonClaimGone):
		return dataRisk{dataUnknown, "no sidecar has yet ruled out that another provisioner served the claim"}
	case r.pendingOrder() != nil:
		return dataRisk{dataUnknown, "an open order overrides any hold, so the status no longer says"}
	case r.Spec.Source != nil:
		source := r.Spec.Source
		return dataRisk{dataUnknown, fmt.Sprintf("it was never used, but is a copy of %s %s/%s, and may be the last", source.Kind, source.Namespace, source.Name)}
	case r.reason() != "" && meanings[r.reason()] == "":
		return dataRisk{dataUnknown, "this plugin is too old to know the reason " + string(r.reason())}
	default:
		return dataRisk{dataNo, "it never had a PersistentVolume, so no pod has written to it"}
	}
}

// How long the sidecar is given before a person is asked to look.
const (
	pendingPatience = 15 * time.Minute
	cleanupPatience = 5 * time.Minute
)

// needsPerson reports an intent that will not settle, or is not settling, by itself.
func (r record) needsPerson(now time.Time) bool {
	phase, reason := r.standing()
	switch {
	case r.settled():
		return false
	case reason == ledgerv1.ReasonResolving:
		return r.Status.ResolveBy != nil && now.Sub(r.Status.ResolveBy.Time) > cleanupPatience
	case reason == ledgerv1.ReasonGracePeriod || reason == ledgerv1.ReasonDeleting:
		due := r.since()
		if r.Status.DeleteAfter != nil {
			due = r.Status.DeleteAfter.Time
		}
		return now.Sub(due) > cleanupPatience
	case phase == ledgerv1.PhasePending && (reason == "" || reason == ledgerv1.ReasonCreating):
		return now.Sub(r.since()) > pendingPatience
	default:
		return true
	}
}
