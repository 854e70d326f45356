package standing

import "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"

// Stage is how far an intent's volume has come, going by the stored intent alone. The spec
// keeps that in several fields, so that the API server can guard each against being undone.
// StageOf is the only code that combines them.
//
// A claim's request goes Requested, perhaps InDoubt, Created, Published, and at last
// DeletingPublished. An orphan goes from Created to DeletingCreated.
type Stage string

// The stages of a claim's request that has had no PV.
const (
	// StageRequested is recorded, and no call is known to have made a volume.
	StageRequested Stage = "Requested"
	// StageInDoubt has had a call that may have made a volume without returning its handle.
	StageInDoubt Stage = "InDoubt"
	// StageCreated has a volume, and knows its handle.
	StageCreated Stage = "Created"
	// StageUnusable has a volume that cannot serve the claim.
	StageUnusable Stage = "Unusable"
)

// The stages of an intent for which CreateVolume is not called, now or later.
const (
	// StageSuperseded is the copy of a request that was replaced before its handle was known.
	StageSuperseded Stage = "Superseded"
	// StageFound is such a copy with its handle, or a volume that the audit found.
	StageFound Stage = "Found"
	// StagePublished has or has had a PV, so its volume may contain data.
	StagePublished Stage = "Published"
)

// The stages in which DeleteVolume may have been sent. Each is named for the stage before it.
const (
	// StageDeletingCreated follows StageUnusable too.
	StageDeletingCreated   Stage = "DeletingCreated"
	StageDeletingFound     Stage = "DeletingFound"
	StageDeletingPublished Stage = "DeletingPublished"
)

// StageOf works out an intent's stage. The CRD allows neither published nor discarded without a handle.
func StageOf(intent *Intent) Stage {
	spec := &intent.Spec
	request := NamedAfterVolume(intent) && spec.Origin == v1alpha1.OriginProvisioned
	switch {
	case spec.Published != nil && spec.Discarded:
		return StageDeletingPublished
	case spec.Published != nil:
		return StagePublished
	case !request && spec.Discarded:
		return StageDeletingFound
	case !request && spec.VolumeHandle != "":
		return StageFound
	case !request:
		return StageSuperseded
	case spec.Discarded:
		return StageDeletingCreated
	case spec.VolumeHandle != "" && Unusable(spec):
		return StageUnusable
	case spec.VolumeHandle != "":
		return StageCreated
	case spec.InDoubt:
		return StageInDoubt
	default:
		return StageRequested
	}
}

// Stage is that of the facts' intent.
func (f Facts) Stage() Stage { return StageOf(f.Intent) }

// AwaitsHandle reports a claim's request for which CreateVolume may still be called.
func (s Stage) AwaitsHandle() bool { return s == StageRequested || s == StageInDoubt }

// Open reports a claim's request that has had no PV.
func (s Stage) Open() bool {
	return s.AwaitsHandle() || s == StageCreated || s == StageUnusable || s == StageDeletingCreated
}

// HasHandle reports whether the driver's ID of the volume is stored.
func (s Stage) HasHandle() bool { return !s.AwaitsHandle() && s != StageSuperseded }

// HadPV reports whether the volume has or has had a PV.
func (s Stage) HadPV() bool { return s == StagePublished || s == StageDeletingPublished }

// Deleting reports whether DeleteVolume may have been sent. Nothing restores such a volume.
func (s Stage) Deleting() bool {
	return s == StageDeletingCreated || s == StageDeletingFound || s == StageDeletingPublished
}
