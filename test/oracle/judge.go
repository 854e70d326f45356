package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// Verdict has a sentence for each volume or object that it counts.
type Verdict struct {
	// Lost volumes had data or a PV, and were destroyed or wiped with no order and no Released PV whose delay
	// was over. Any volume that was deleted during a pause counts too.
	Lost []string
	// Leaked volumes exist, and neither a PV nor an intent shows them.
	Leaked []string
	// Stuck objects still wait for the sidecar.
	Stuck []string
	// Breaches are of the other rules, such as no call without a record.
	Breaches []string
	// Held volumes wait for an operator. They are no failure; one without a cause is also a breach.
	Held map[ledgerv1.Reason]int
	// Late calls came from a leader as it woke from a pause. They are a stated limit, and no failure.
	Late []string
}

// Judge applies every check.
func Judge(e Evidence) Verdict {
	j := newJudge(e)
	j.losses()
	j.leaks()
	j.stuckClaims()
	j.stuckPVs()
	j.finalizers()
	j.secrets()
	if !e.NoLedger {
		j.pauses()
		j.stuckIntents()
		j.holds()
		j.creations()
		j.deletions()
		j.records()
		j.standIns()
		j.overlaps()
		j.quiet()
	}
	return j.Verdict
}

// Err is nil if every promise was kept, and otherwise names the first failures of each kind.
func (v Verdict) Err() error {
	const shown = 15
	var text strings.Builder
	for _, kind := range []struct {
		name     string
		findings []string
	}{{"lost", v.Lost}, {"leaked", v.Leaked}, {"stuck", v.Stuck}, {"breach", v.Breaches}} {
		for _, finding := range kind.findings[:min(len(kind.findings), shown)] {
			fmt.Fprintf(&text, "\n  %s: %s", kind.name, finding)
		}
	}
	return harness.Expect(text.Len() == 0, "%s%s", v, text.String())
}

// Add counts another run in.
func (v *Verdict) Add(other Verdict) {
	v.Lost = append(v.Lost, other.Lost...)
	v.Leaked = append(v.Leaked, other.Leaked...)
	v.Stuck = append(v.Stuck, other.Stuck...)
	v.Breaches = append(v.Breaches, other.Breaches...)
	v.Late = append(v.Late, other.Late...)
	if v.Held == nil {
		v.Held = map[ledgerv1.Reason]int{}
	}
	for reason, count := range other.Held {
		v.Held[reason] += count
	}
}

// HeldByReason is such as "2 RetainPolicy, 1 Stale", or "0".
func (v Verdict) HeldByReason() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(v.Held)) {
		parts = append(parts, fmt.Sprintf("%d %s", v.Held[reason], reason))
	}
	if parts == nil {
		return "0"
	}
	return strings.Join(parts, ", ")
}

func (v Verdict) String() string {
	return fmt.Sprintf("%d leaked, %d lost, %d stuck, %d other breaches; held: %s", len(v.Leaked), len(v.Lost), len(v.Stuck), len(v.Breaches), v.HeldByReason())
}

type (
	claimLife  = Life[*corev1.PersistentVolumeClaim]
	classLife  = Life[*storagev1.StorageClass]
	pvLife     = Life[*corev1.PersistentVolume]
	intentLife = Life[*harness.Intent]
)

// judge is the evidence with its indexes, and the verdict so far.
type judge struct {
	Evidence
	Verdict

	stored          map[string]bool
	destroyed       map[string]bool
	standInPVs      []pvLife
	handMadePVs     []pvLife
	dataByVolume    map[string][]Data
	writesByName    map[string][]proxy.Request
	callsByName     map[string][]sampledriver.Call
	callsByProcess  map[uint64][]sampledriver.Call
	claimsByVolume  map[string][]claimLife
	classesByName   map[string][]classLife
	pvsByHandle     map[string][]pvLife
	pvsByName       map[string][]pvLife
	intentsByHandle map[string][]intentLife
	intentsByVolume map[string][]intentLife
}

func newJudge(e Evidence) *judge {
	// A stand-in is the sidecar's means of deleting a volume, and no sign that anyone uses it.
	pvs := groupBy(e.PVs, func(l pvLife) bool { return l.last().Labels[ledgerv1.StandInLabel] != "" })
	e.PVs = pvs[false]
	j := &judge{
		Evidence:        e,
		Verdict:         Verdict{Held: map[ledgerv1.Reason]int{}},
		stored:          map[string]bool{},
		destroyed:       map[string]bool{},
		standInPVs:      pvs[true],
		handMadePVs:     slices.DeleteFunc(slices.Clone(e.PVs), func(l pvLife) bool { return provisioned(l.last()) }),
		dataByVolume:    groupBy(e.Data, func(d Data) string { return d.VolumeID }),
		writesByName:    groupBy(e.Writes, func(w proxy.Request) string { return w.Name }),
		callsByName:     groupBy(e.Calls, func(c sampledriver.Call) string { return c.Name }),
		callsByProcess:  groupBy(e.Calls, func(c sampledriver.Call) uint64 { return c.Connection }),
		claimsByVolume:  groupBy(e.Claims, func(l claimLife) string { return harness.VolumeName(l.last()) }),
		classesByName:   groupBy(e.Classes, func(l classLife) string { return l.last().Name }),
		pvsByHandle:     groupBy(e.PVs, func(l pvLife) string { return handleOf(l.last()) }),
		pvsByName:       groupBy(e.PVs, func(l pvLife) string { return l.last().Name }),
		intentsByHandle: groupBy(e.Intents, func(l intentLife) string { return l.last().Spec.VolumeHandle }),
		intentsByVolume: groupBy(e.Intents, func(l intentLife) string { return l.last().Spec.VolumeName }),
	}
	for _, volume := range e.Volumes {
		j.stored[volume.ID] = true
	}
	for _, call := range e.Calls {
		for _, volume := range call.Destroyed {
			j.destroyed[volume.ID] = true
		}
	}
	// An intent with no handle has nothing to do with a PV that has none.
	delete(j.pvsByHandle, "")
	return j
}

// handleOf is empty for a PV that is not a CSI one.
func handleOf(pv *corev1.PersistentVolume) string {
	if pv.Spec.CSI == nil {
		return ""
	}
	return pv.Spec.CSI.VolumeHandle
}

func provisioned(pv *corev1.PersistentVolume) bool {
	return pv.Annotations[harness.ProvisionedByAnnotation] != ""
}

func retains(pv *corev1.PersistentVolume) bool {
	return pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete
}

// typed reports whether someone ran a command of the plugin on the intent that has a volume's name.
func (j *judge) typed(command, name string) bool { return slices.Contains(j.Commands[name], command) }

// about adds its claim to the name of a volume, PV or intent.
func (j *judge) about(name string) string {
	if claims := j.claimsByVolume[name]; claims != nil {
		return fmt.Sprintf("%s (claim %s)", name, claims[0].last().Name)
	}
	return name
}

func note(findings *[]string, format string, args ...any) {
	*findings = append(*findings, fmt.Sprintf(format, args...))
}
