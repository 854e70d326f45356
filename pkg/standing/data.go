package standing

import (
	"fmt"
	"slices"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Data answers whether deleting a volume can lose data.
type Data struct {
	Verdict DataVerdict `json:"verdict"`
	// Why is a clause, such as "it has a PersistentVolume".
	Why string `json:"why"`
}

// DataVerdict is that answer in a word.
type DataVerdict string

// The verdicts on data.
const (
	DataYes     DataVerdict = "Yes"
	DataUnknown DataVerdict = "Unknown"
	DataNo      DataVerdict = "No"
)

// data says No only where the ledger has seen the volume's whole life.
func (f Facts) data(s State) Data {
	spec := &f.Intent.Spec
	_, known := reasons[s.Reason]
	switch doubt := f.DataHold(); {
	case f.CurrentPV() != nil || len(f.PVs) > 0:
		return Data{DataYes, "it has a PersistentVolume"}
	case f.Stage().HadPV() || f.ClaimNamesLostPV() || f.HeldFor(v1alpha1.ReasonPersistentVolumeLost):
		return Data{DataYes, "it has had a PersistentVolume"}
	case f.Intent.Unreadable != "":
		return Data{DataUnknown, "its intent cannot be read"}
	case doubt != "":
		return Data{DataUnknown, "it is held as " + string(doubt)}
	case spec.DataSharing != v1alpha1.DataSharingNever:
		return Data{DataUnknown, "it was not shown to have data of its own"}
	case s.Reason == v1alpha1.ReasonClaimGone:
		return Data{DataUnknown, "no sidecar has yet ruled out that another provisioner served the claim"}
	case OpenOrder(f.Intent) != nil:
		return Data{DataUnknown, "an open order overrides any hold, so the status no longer says"}
	case spec.Source != nil:
		return Data{DataUnknown, fmt.Sprintf("it was never used, but is a copy of %s %s/%s, and may be the last", spec.Source.Kind, spec.Source.Namespace, spec.Source.Name)}
	case s.Reason != "" && !known:
		return Data{DataUnknown, "this release is too old to know the reason " + string(s.Reason)}
	default:
		return Data{DataNo, "it never had a PersistentVolume, so no pod has written to it"}
	}
}

// storedHolds has more than the status shows, since a volume can be held on several grounds at once.
func (f Facts) storedHolds() []v1alpha1.Reason {
	holds := []v1alpha1.Reason{heldByOrigin[f.Intent.Spec.Origin], f.Intent.Spec.HeldAs}
	if reason := f.Intent.Status.Reason; reason.Held() {
		holds = append(holds, reason)
	}
	return holds
}

// HeldFor reports whether the intent has a hold stored, whichever reason it shows.
func (f Facts) HeldFor(hold v1alpha1.Reason) bool { return slices.Contains(f.storedHolds(), hold) }

// DataHold returns a stored hold that is about the volume's data, if there is one.
func (f Facts) DataHold() v1alpha1.Reason {
	for _, hold := range f.storedHolds() {
		if MayHoldData(hold) {
			return hold
		}
	}
	return ""
}

// ClaimNamesLostPV reports a claim that is still bound to the volume's PV, which is gone.
// A superseded request shares its name with the one that replaced it, and so has no PV.
func (f Facts) ClaimNamesLostPV() bool {
	return (f.Stage().HadPV() || f.Stage().Open()) && f.NamedPV == nil && f.Claim != nil && f.Claim.VolumeName == PVName(f.Intent)
}
