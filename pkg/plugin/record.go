package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Reasons that the plugin works out itself, where an intent's status is behind or gives none.
const (
	reasonClaimGone ledgerv1.Reason = "ClaimGone"
	reasonPVGone    ledgerv1.Reason = "PersistentVolumeGone"
	reasonRetained  ledgerv1.Reason = "Retained"
)

var originHolds = map[ledgerv1.Origin]ledgerv1.Reason{
	ledgerv1.OriginAudit: ledgerv1.ReasonUntracked, ledgerv1.OriginSuperseded: ledgerv1.ReasonPossibleDuplicate,
}

// record is an intent with what the cluster holds for it now.
type record struct {
	*intent
	// claim is the volume's last claim, if that very claim still exists.
	claim *corev1.PersistentVolumeClaim
	// stranded means that a claim still names the volume's PersistentVolume, which is gone.
	stranded bool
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

func (r record) unreadable() bool { return r.Unreadable != "" }

// state is the status, corrected by the claim and the PersistentVolume.
func (r record) state() (ledgerv1.Phase, ledgerv1.Reason) {
	phase := cmp.Or(r.Status.Phase, ledgerv1.PhasePending)
	switch {
	case r.unreadable():
		return phase, ledgerv1.ReasonUnreadable
	case r.pv != nil && (phase == ledgerv1.PhasePending || phase == ledgerv1.PhaseBound || r.Spec.Published != nil && r.Spec.Published.UID == r.pv.UID):
		return ledgerv1.PhaseBound, ""
	case phase == ledgerv1.PhaseRetained:
		return phase, reasonRetained
	case phase == ledgerv1.PhaseOrphaned:
		return phase, r.Status.Reason
	case r.Spec.Published != nil:
		return phase, reasonPVGone
	case originHolds[r.Spec.Origin] != "":
		return ledgerv1.PhaseOrphaned, originHolds[r.Spec.Origin]
	case !r.claimWaits():
		return phase, reasonClaimGone
	default:
		return phase, r.Status.Reason
	}
}

func (r record) phase() ledgerv1.Phase {
	phase, _ := r.state()
	return phase
}

func (r record) reason() ledgerv1.Reason {
	_, reason := r.state()
	return reason
}

func (r record) claimWaits() bool {
	return r.claim != nil && (r.claim.Spec.VolumeName == "" || r.claim.Spec.VolumeName == r.Spec.VolumeName)
}

// inService reports a volume that is in use or on its way to a claim.
func (r record) inService() bool {
	phase, reason := r.state()
	return (phase == ledgerv1.PhaseBound || phase == ledgerv1.PhasePending) && reason != reasonClaimGone && reason != reasonPVGone && !r.unreadable()
}

// bound reports a volume that is its PersistentVolume's business.
func (r record) bound() bool { return r.pv != nil && r.phase() == ledgerv1.PhaseBound }

func (r record) settled() bool {
	return !r.unreadable() && (r.bound() || r.phase() == ledgerv1.PhaseRetained)
}

func (r record) held() bool { return r.Spec.Hold || r.reason().Held() }

// confirmed is false for a PersistentVolume that went unseen, since another provisioner may have deleted its volume.
func (r record) confirmed() bool {
	return standing.Exists(&r.Spec) && (r.reason() != reasonPVGone || r.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain)
}

// since is when the intent entered its phase. A volume that was in use for a
// year and lost its claim a minute ago is one minute old to a filter.
func (r record) since() time.Time {
	if changed := r.Status.PhaseChangedAt; changed != nil {
		return changed.Time
	}
	return r.CreationTimestamp.Time
}

// lastClaim is the one that the PersistentVolume names, or else the last that the intent saw.
func (r record) lastClaim() *ledgerv1.ClaimReference {
	if r.pv != nil && r.pv.Spec.ClaimRef != nil {
		ref := r.pv.Spec.ClaimRef
		return &ledgerv1.ClaimReference{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}
	}
	return pvspec.Last(&r.Spec).Claim
}

func (r record) claimName() string { return nameOf(r.lastClaim()) }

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
	return slices.ContainsFunc(reasons, func(reason ledgerv1.Reason) bool { return slices.Contains(r.grounds(), reason) })
}

func (r record) grounds() []ledgerv1.Reason {
	grounds := []ledgerv1.Reason{originHolds[r.Spec.Origin], r.Spec.HeldAs}
	if r.reason().Held() {
		grounds = append(grounds, r.reason())
	}
	return grounds
}

// doubt is a ground of holding the volume that is about its data, if there is one.
func (r record) doubt() ledgerv1.Reason {
	if i := slices.IndexFunc(r.grounds(), standing.MayHoldData); i >= 0 {
		return r.grounds()[i]
	}
	return ""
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
	case r.Spec.Published != nil || r.stranded || r.is(ledgerv1.ReasonPersistentVolumeLost):
		return dataRisk{dataYes, "it has had a PersistentVolume"}
	case r.unreadable():
		return dataRisk{dataUnknown, "its intent cannot be read"}
	case r.doubt() != "":
		return dataRisk{dataUnknown, "it is held as " + string(r.doubt())}
	case r.Spec.DataSharing != ledgerv1.DataSharingNever:
		return dataRisk{dataUnknown, "it was not shown to have data of its own"}
	case r.reason() == reasonClaimGone:
		return dataRisk{dataUnknown, "no sidecar has yet ruled out that another provisioner served the claim"}
	case r.pendingOrder() != nil:
		return dataRisk{dataUnknown, "an open order overrides any hold, so the status no longer says"}
	case r.Spec.Source != nil:
		source := r.Spec.Source
		return dataRisk{dataUnknown, fmt.Sprintf("it was never used, but is a copy of %s %s/%s, and may be the last", source.Kind, source.Namespace, source.Name)}
	case r.reason() != "" && !slices.Contains(knownReasons(), r.reason()):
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
	phase, reason := r.state()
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
