package inventory

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Verdict says whether anything needs a disk. The names are API.
type Verdict string

const (
	InUse         Verdict = "InUse"
	Idle          Verdict = "Idle"
	NotKubernetes Verdict = "NotKubernetes"
	OtherCluster  Verdict = "OtherCluster"
	Released      Verdict = "Released"
	Recorded      Verdict = "Recorded"
	TooNew        Verdict = "TooNew"
	Unmatched     Verdict = "Unmatched"
)

// Verdicts lists the verdicts in the order of a report, waste first.
func Verdicts() []Verdict {
	return []Verdict{Unmatched, Released, Recorded, Idle, TooNew, OtherCluster, InUse, NotKubernetes}
}

// IsWaste reports whether a disk is billed and, as far as was checked, not used.
func (v Verdict) IsWaste() bool { return v == Unmatched || v == Released || v == Recorded || v == Idle }

// Meaning explains the verdict in a few words.
func (v Verdict) Meaning() string {
	return map[Verdict]string{
		Unmatched:     "made for a claim; no checked cluster names it",
		Released:      "has a PV and no claim",
		Recorded:      "has an intent and no PV",
		Idle:          "has a claim that nothing uses now",
		TooNew:        "its PV may not have been created yet",
		OtherCluster:  "attached elsewhere, or of a cluster that was not checked",
		InUse:         "has a claim, and is not known to be idle",
		NotKubernetes: "not made for a claim",
	}[v]
}

type clusterTag struct {
	backend *backend
	name    string
}

// evidence is what a verdict needs beyond the volume itself.
type evidence struct {
	// newAfter is the time after which a new disk's PV may be missing from the lists.
	newAfter time.Time
	// runningClusters are the clusters that were not given, and that have a claim's disk attached.
	runningClusters map[clusterTag]bool
}

func gatherEvidence(volumes []*joined, newAfter time.Time) evidence {
	e := evidence{newAfter: newAfter, runningClusters: map[clusterTag]bool{}}
	for _, v := range volumes {
		if d := v.disk; v.unowned() && d.isAttached() && d.madeForClaim && d.purpose == "" {
			for _, name := range d.clusters {
				e.runningClusters[clusterTag{d.backend, name}] = true
			}
		}
	}
	return e
}

// verdictOf returns the first verdict that fits, and why. A volume that no PV or intent names always has a disk.
func (e evidence) verdictOf(v *joined) (Verdict, string) {
	switch d := v.disk; {
	case v.use == used && v.ref.phase == corev1.VolumeBound:
		return InUse, "a pod uses its claim"
	case v.use == used:
		return InUse, "its PV may have a claim"
	case v.use == boundPodsUnknown && !d.isDetached():
		return InUse, "its PV is Bound"
	case v.use == boundPodsUnknown:
		return Idle, "its PV is Bound, and it is detached"
	case v.use == boundWithoutPod:
		return Idle, "no pod uses its claim"
	case d != nil && d.purpose != "":
		return NotKubernetes, "it is " + d.purpose
	case d != nil && v.unowned() && !d.madeForClaim:
		return NotKubernetes, "nothing shows that a claim made it"
	case d.isAttached():
		return OtherCluster, "it is attached, and no checked cluster has it Bound"
	case d != nil && d.bound && v.use != released:
		return OtherCluster, "the listing shows a Bound PV, which no checked cluster has"
	case d != nil && v.unowned() && slices.ContainsFunc(d.clusters, func(name string) bool { return e.runningClusters[clusterTag{d.backend, name}] }):
		return OtherCluster, "its cluster has another disk attached that no checked cluster names"
	case v.use == released && v.ref.reserved:
		return Released, "its PV is reserved for a claim that has not taken it"
	case v.use == released:
		return Released, fmt.Sprintf("its PV is %s", v.ref.phase)
	case v.use == recorded && v.ref.Awaited && v.ref.Created.After(e.newAfter):
		return TooNew, "it is being provisioned"
	case v.use == recorded && v.ref.Awaited:
		return Recorded, "its claim still waits for a PV"
	case v.use == recorded && v.ref.Untracked:
		return Recorded, "the audit found it, and it may be another cluster's"
	case v.use == recorded && d == nil && v.ref.MayNotExist:
		return Recorded, "only an intent names it, and it may not exist"
	case v.use == recorded:
		return Recorded, "only an intent names it"
	case d.creating || d.created.After(e.newAfter):
		return TooNew, "it was made after the PVs were listed, or shortly before"
	default:
		return Unmatched, "a claim made it, and no checked cluster names it"
	}
}
