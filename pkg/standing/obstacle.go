package standing

import (
	"fmt"
	"slices"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// Obstacle is what keeps a volume that is Due from being deleted.
type Obstacle struct {
	Kind ObstacleKind
	// Why is a clause, such as "the volume is still attached to a node".
	Why string
}

// ObstacleKind says what keeps the volume. The first three can end; the last two are other users of it.
type ObstacleKind int

// The kinds of obstacle.
const (
	Held ObstacleKind = iota
	Attached
	Claimed
	OtherPV
	OtherIntent
)

// Obstacle is the check before every DeleteVolume, whatever made the volume due.
// It returns nil if there is none.
func (f Facts) Obstacle() *Obstacle {
	for _, other := range f.OtherIntents {
		if other.Unreadable != "" {
			return &Obstacle{Held, other.Unreadable}
		}
	}
	own := f.PV()
	switch {
	case f.Intent.Spec.Hold:
		return &Obstacle{Held, "an operator holds the volume; to let it go, run: kubectl volumeledger release " + f.Intent.Name}
	case f.Attached && !f.namedPVIsAnotherVolume():
		return &Obstacle{Attached, "the volume is still attached to a node, and is kept until its VolumeAttachment is gone"}
	case f.claimHasIt():
		claim := pvspec.Last(&f.Intent.Spec).Claim
		return &Obstacle{Claimed, fmt.Sprintf("claim %s/%s still names the volume, or waits for it; delete the claim first", claim.Namespace, claim.Name)}
	case f.MentionedBy != "":
		return &Obstacle{OtherPV, "PersistentVolume " + f.MentionedBy + " has the volume's name or ID, and may lead to its data"}
	}
	ordered := own != nil && OrderCovers(f.Intent, *own)
	for _, pv := range f.PVs {
		// PVs that are Released under Delete do not keep each other's volume. An order is for one PV alone.
		dueToo := own != nil && own.Reclaimable() && pv.ReleasedUnderDelete()
		if ordered {
			dueToo = pv.UID == own.UID
		}
		if !dueToo {
			return &Obstacle{OtherPV, "PersistentVolume " + pv.Name + " has the volume"}
		}
	}
	for _, other := range f.OtherIntents {
		// Every PV is due, or the loop above would have returned. So is an intent that follows one.
		follows := slices.ContainsFunc(f.PVs, func(pv PV) bool { return Follows(other, pv) })
		dueToo := Ordered(other, v1alpha1.ActionDelete) || follows && other.Spec.HeldAs != v1alpha1.ReasonSharedData && !Ordered(other, v1alpha1.ActionRestore)
		if other.Spec.Hold || Tracked(other) && !dueToo {
			return &Obstacle{OtherIntent, "intent " + other.Name + " has the volume"}
		}
	}
	return nil
}

func (f Facts) claimHasIt() bool {
	spec := &f.Intent.Spec
	switch {
	case f.Claim == nil || f.namedPVIsAnotherVolume():
		return false
	case !f.Stage().HadPV():
		return f.ClaimState() == ClaimBound || f.ClaimState() == ClaimWaiting && !Unusable(spec)
	case f.Claim.VolumeName != spec.Published.Name:
		return false
	case f.PV() != nil:
		// A later claim of the name cannot bind to a Released PV, and must not keep it for ever.
		return f.Claim.UID == pvspec.Last(spec).Claim.UID
	default:
		return true
	}
}
